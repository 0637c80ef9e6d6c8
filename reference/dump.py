"""A forest as text for people."""

import json
from collections.abc import Iterator

from bonsai.reference.forest import Category, Forest, Objective, Tree


def dump(forest: Forest) -> str:
    """Every tree: a node a line, each followed by its left and then its right subtree."""
    lines = []
    for index, tree in enumerate(forest.trees):
        names = ", ".join(output_name(forest.objective, output) for output in tree.outputs)
        lines.append(
            f"tree {index}:" if len(forest.base_scores) == 1 else f"tree {index} ({names}):"
        )
        lines.extend(tree_lines(forest, tree))
    return "".join(f"{line}\n" for line in lines)


def output_name(objective: Objective, output: int) -> str:
    """What one of several raw scores stands for."""
    if objective.name == "softmax":
        return f"class {quoted(objective.classes[output])}"
    noun = "target" if objective.n_targets > 1 else "quantile"
    return f"{noun} {quoted(objective.output_keys[output])}"


def tree_lines(forest: Forest, tree: Tree) -> Iterator[str]:
    """The nodes of one tree, indented by their depth."""
    depths = {0: 1}
    for index, node in enumerate(tree.nodes):
        indent, cover = "  " * depths[index], node.cover or f"{node.weight:g}"
        if node.is_leaf:
            value = ", ".join(figure(values[index]) for values in tree.values)
            shown = f"[{value}]" if tree.packed_vectors else value
            yield f"{indent}leaf={shown} cover={cover}"
            continue
        depths[node.left] = depths[node.right] = depths[index] + 1
        column = forest.columns[node.feature]
        question = f"{plain(column.name)} <= {figure(node.threshold)}"
        if node.category_set >= 0:
            members = [
                quoted(column.categories[code]) for code in sorted(tree.sets[node.category_set])
            ]
            question = f"{plain(column.name)} in {{{', '.join(members)}}}"
        side = "left" if node.missing_left else "right"
        yield f"{indent}{question} [nan->{side}] gain={figure(node.gain)} cover={cover}"


def quoted(value: Category) -> str:
    """A value as JSON spells it, with nothing in it that could break a line or steer a terminal."""
    spelt = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in spelt)


def plain(name: str) -> str:
    """A column's name as it is, unless it needs quotes to be read back."""
    return name if name and name == name.strip() and name.isprintable() else quoted(name)


def figure(value: float) -> str:
    """Six decimals, with an exponent where they would hide a small number or pad a huge one."""
    return f"{value:.6f}" if value == 0.0 or 1e-4 <= abs(value) < 1e16 else f"{value:.6e}"
