"""One tree, with its root on the left. A branch is as thick as its share of the rows."""

import math
from dataclasses import dataclass, field
from typing import Any, Final

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path

from bonsai.explaining.subject import model_of, output_place, output_title, whole_number
from bonsai.explaining.words import cell_text, number, shortened, upper_bound
from bonsai.plot import style
from bonsai.reference.contributions import blind_means, forks_of
from bonsai.reference.forest import Category, Column, Node, Tree

DOWN_TO_UP: Final = LinearSegmentedColormap.from_list("leaves", ["#8fb8dc", "#f5f5f3", "#eda487"])
LEVEL_INCHES: Final = 2.45  # with text at its full size
LINE_INCHES: Final = 0.52
SPLIT_WIDTH: Final = 0.68  # of a level
END_WIDTH: Final = 0.44
BOX_HEIGHT: Final = 0.8  # of a line
LETTERS: Final = 22  # that fit a split's box
MOST_LINES: Final = 256


def tree(
    model: Any,
    index: int = 0,
    *,
    output: Category | None = None,
    max_depth: int = 4,
    ax: Axes | None = None,
) -> Axes:
    """A tree down to `max_depth`. A leaf shows what it adds to the raw score, shrinkage included.

    A dashed box stands for a deeper branch, and shows the mean of its leaves.
    `index` counts all trees as `dump` does, or with `output` only those that add to it.
    """
    model = model_of(model)
    place = None if output is None else output_place(model, output)
    trees = model.forest.trees
    numbers = [i for i, one in enumerate(trees) if place is None or place in one.outputs]
    if not numbers:
        raise ValueError("the model has no trees")
    index = numbers[whole_number("index", index, 0, len(numbers) - 1)]
    place = trees[index].output if place is None else place
    layout = Layout(trees[index], whole_number("max_depth", max_depth, 1))
    layout.settle(0, 0)

    ax = style.canvas(ax, 0.6 + LINE_INCHES * layout.n_lines, max(4, LEVEL_INCHES * layout.width))
    Drawing(ax, layout, model.forest.columns, place).draw()
    style.entitle(ax, style.joined(f"Tree {index}", output_title(model, place)))
    return ax


@dataclass
class Layout:
    """Where the nodes lie. An *end* is a leaf, or a split at the depth where the picture stops."""

    tree: Tree
    max_depth: int
    spots: dict[int, tuple[int, float]] = field(default_factory=dict)  # each one's level and line
    n_lines: int = 0

    def is_end(self, index: int, depth: int) -> bool:
        return self.tree.nodes[index].is_leaf or depth == self.max_depth

    def settle(self, index: int, depth: int) -> float:
        """An end takes the next line, and a split lies midway between its children."""
        node = self.tree.nodes[index]
        if not self.is_end(index, depth):
            line = (self.settle(node.left, depth + 1) + self.settle(node.right, depth + 1)) / 2
        elif self.n_lines < MOST_LINES:
            line, self.n_lines = self.n_lines, self.n_lines + 1
        else:
            raise ValueError(f"a picture holds {MOST_LINES} leaves; lower max_depth, or use dump()")
        self.spots[index] = depth, line
        return line

    @property
    def width(self) -> float:
        return max(depth for depth, _ in self.spots.values()) + END_WIDTH


class Drawing:
    """Boxes and branches, in text that shrinks until it fits the axes."""

    def __init__(self, ax: Axes, layout: Layout, columns: tuple[Column, ...], output: int) -> None:
        self.ax, self.layout, self.columns, self.tree = ax, layout, columns, layout.tree
        self.values = node_means(self.tree, output)
        self.largest = max(abs(self.values[index]) for index in layout.spots) or 1.0

        ax.set_axis_off()
        width, height = ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
        if ax.figure.get_layout_engine():
            width, height = 1.2 * width, 1.2 * height  # it will take back the unused margins
        roomy = LEVEL_INCHES * layout.width, LINE_INCHES * layout.n_lines
        self.scale = min(1.0, width / roomy[0], height / roomy[1])
        ax.set_xlim(-0.02, width / self.scale / LEVEL_INCHES + 0.02)
        spare = (height / self.scale / LINE_INCHES - layout.n_lines) / 2
        ax.set_ylim(layout.n_lines - 0.5 + spare, -0.5 - spare)

    def draw(self) -> None:
        for index, (depth, line) in self.layout.spots.items():
            node, value = self.tree.nodes[index], self.values[index]
            if self.layout.is_end(index, depth):
                head = number(value, sign="+") if node.is_leaf else f"≈ {number(value, sign='+')}"
                colour = DOWN_TO_UP(0.5 + value / self.largest / 2)
                edge = {} if node.is_leaf else {"linestyle": (0, (3, 2)), "edgecolor": style.MUTED}
                self.box(
                    depth, line, END_WIDTH, head, f"cover {number(node.weight)}", colour, **edge
                )
            else:
                name = shortened(self.columns[node.feature].name, LETTERS - 2)
                self.box(depth, line, SPLIT_WIDTH, name, self.question(node), "#eaf3ee")
                self.branch(depth, line, node.left, "yes", self.takes_missing(node, True))
                self.branch(depth, line, node.right, "no", self.takes_missing(node, False))

    def question(self, split: Node) -> str:
        column = self.columns[split.feature]
        if split.category_set >= 0:
            codes = sorted(self.tree.sets[split.category_set])
            return membership([cell_text(column, code) for code in codes])
        if split.threshold == math.inf and not split.missing_left:
            return "is present"
        return upper_bound(column, split.threshold)

    def takes_missing(self, split: Node, is_left: bool) -> bool:
        return is_left == (split.missing_left and split.category_set < 0)

    def box(
        self, x: float, y: float, width: float, head: str, foot: str, fill: Any, **edge: Any
    ) -> None:
        aspect = LEVEL_INCHES / LINE_INCHES
        shape = FancyBboxPatch(
            (x, y - BOX_HEIGHT / 2), width, BOX_HEIGHT, "round,pad=0,rounding_size=0.025"
        )
        shape.set(mutation_aspect=aspect, fc=fill, ec=style.FAINT, lw=0.8, clip_on=False)
        shape.set(**edge)
        self.ax.add_patch(shape)
        self.write(x + width / 2, y - 0.16, head, 8.5, fontweight="bold")
        self.write(x + width / 2, y + 0.19, foot, 8)

    def branch(self, depth: int, line: float, child: int, answer: str, has_missing: bool) -> None:
        start, end, middle = depth + SPLIT_WIDTH, depth + 1, depth + (1 + SPLIT_WIDTH) / 2
        to = self.layout.spots[child][1]
        corners = [(start, line), (middle, line), (middle, to), (end, to)]
        share = self.tree.nodes[child].weight / (self.tree.nodes[0].weight or 1)
        curve = PathPatch(Path(corners, [Path.MOVETO, *[Path.CURVE4] * 3]), fill=False, zorder=0.5)
        curve.set(ec=style.GREEN, alpha=0.4, lw=self.scale * (0.7 + 12 * share))
        self.ax.add_patch(curve)
        text, y = answer + ", missing" * has_missing, to + (-0.3 if to < line else 0.32)
        self.write(end - 0.015, y, text, 7, color=style.MUTED, ha="right")

    def write(self, x: float, y: float, text: str, size: float, **options: Any) -> None:
        options = {"ha": "center", "color": style.INK} | style.LITERAL | options
        self.ax.text(
            x, y, text, fontsize=size * self.scale, va="center", in_layout=False, **options
        )


def membership(members: list[str]) -> str:
    """As many of a set's categories as fit a box, and the number of the rest."""
    for count in range(min(len(members), LETTERS // 3), 0, -1):
        more = f" +{len(members) - count:,}" if count < len(members) else ""
        room = LETTERS - len(more) - 3 if count == 1 else LETTERS
        text = f"is {', '.join(shortened(member, room) for member in members[:count])}{more}"
        if len(text) <= LETTERS:
            return text
    return "is in no category"


def node_means(tree: Tree, output: int) -> list[float]:
    """What the leaves below each node add to a raw score, on average."""
    leaves = [tree.rate * value for value in tree.values[output - tree.output]]
    return blind_means(forks_of(tree), leaves)
