"""A forest as text for people."""

from collections.abc import Iterator

from bonsai.reference.forest import Forest, Tree


def dump(forest: Forest) -> str:
    """Every tree: a node a line, each followed by its left and then its right subtree."""
    lines = []
    for index, tree in enumerate(forest.trees):
        lines.append(f"tree {index}:")
        lines.extend(tree_lines(forest, tree))
    return "".join(f"{line}\n" for line in lines)


def tree_lines(forest: Forest, tree: Tree) -> Iterator[str]:
    """The nodes of one tree, indented by their depth."""
    depths = {0: 1}
    for index, node in enumerate(tree.nodes):
        indent = "  " * depths[index]
        if node.is_leaf:
            yield f"{indent}leaf={figure(node.value)} cover={node.cover}"
            continue
        depths[node.left] = depths[node.right] = depths[index] + 1
        question = f"{forest.columns[node.feature].name} <= {figure(node.threshold)}"
        side = "left" if node.missing_left else "right"
        yield f"{indent}{question} [nan->{side}] gain={figure(node.gain)} cover={node.cover}"


def figure(value: float) -> str:
    """Six decimals, with an exponent where they would hide a small number or pad a huge one."""
    return f"{value:.6f}" if value == 0.0 or 1e-4 <= abs(value) < 1e16 else f"{value:.6e}"
