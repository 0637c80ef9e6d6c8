"""The guide's pictures. A function's arguments are variables of its chapter's examples."""

import inspect
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bonsai import plot
from bonsai.fast import Model, train
from bonsai.fast.data import Floats
from bonsai.plot.style import DOWN, FAINT, GREEN, INK, MUTED, PALETTE, UP, finished
from bonsai.reference import goss, sampling, summation
from bonsai.reference.binning import quantile_cuts
from bonsai.reference.forest import Tree
from bonsai.reference.gain import Bounds, Newton
from bonsai.reference.histogram import Sums
from bonsai.reference.objectives import LogLoss
from bonsai.reference.params import Params
from bonsai.reference.rows import Row


def as_svg(name: str, variables: dict[str, Any]) -> str:
    """The picture that the function of this name draws. The same code gives the same text."""
    draw, svg = globals()[name], io.StringIO()
    arguments = [variables[key] for key in list(inspect.signature(draw).parameters)[1:]]
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    with matplotlib.rc_context({"svg.hashsalt": name, "legend.frameon": False}):
        draw(figure, *arguments)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def eight_rows(figure: Figure, X: Floats, y: Floats, model: Model) -> None:
    left, ax = figure.subplots(1, 2)
    plot.tree(model, ax=left)
    grid = np.linspace(0, 4, 801)
    for n_iters, label, colour in (
        (0, "base score", FAINT),
        (1, "1 tree", UP),
        (20, "20 trees", GREEN),
    ):
        ax.plot(grid, model.predict(grid[:, None], n_iters=n_iters), color=colour, label=label)
    ax.plot(X, y, "o", color=INK)
    finished(ax, "The prediction", "x", "y").legend()


def four_deliveries(figure: Figure, X: Floats, y: Floats, model: Model) -> None:
    grid = np.linspace(0.5, 4.5, 801)
    for n_iters, ax in enumerate(figure.subplots(1, 3, sharey=True)):
        predicted = model.predict(X, n_iters=n_iters)
        ax.plot(grid, model.predict(grid[:, None], n_iters=n_iters), color=GREEN)
        ax.vlines(np.ravel(X), predicted, y, color=UP)
        ax.plot(X, y, "o", color=INK)
        title = f"{('No tree', 'One tree', 'Two trees')[n_iters]}: error "
        finished(
            ax, f"{title}{np.mean((predicted - y) ** 2):g}", "km", "" if n_iters else "minutes"
        )


def newton_step(figure: Figure) -> None:
    ax, rule, labels, start = figure.subplots(), LogLoss(), [1, 1, 1, 0], -0.5
    loss, slope, curvature = (
        sum(term(start, label) for label in labels)
        for term in (rule.loss, rule.gradient, rule.hessian)
    )
    moves, step = np.linspace(-1, 4, 200), -slope / curvature
    losses = [sum(rule.loss(start + move, label) for label in labels) for move in moves]
    ax.plot(moves, losses, color=GREEN, label="the loss")
    ax.plot(moves, loss + slope * moves + curvature * moves**2 / 2, color=UP, label="the parabola")
    ax.plot(0, loss, "o", color=INK, label="the present score")
    ax.plot(step, loss + slope * step / 2, "o", color=UP, label="the step −G / H")
    finished(ax, "A leaf with the labels 1, 1, 1, 0", "v", "log loss").legend(loc="upper center")


def three_binnings(figure: Figure) -> None:
    column = np.r_[np.zeros(300), np.random.default_rng(0).gamma(2, size=200)]
    rules = {
        "equal widths": np.linspace(0, column.max(), 9)[1:-1],
        "plain quantiles": np.unique(np.quantile(column, np.arange(1, 8) / 8)),
        "bonsai": np.array(quantile_cuts(column.tolist(), 8)),
    }
    above, below = figure.subplots(2, sharex=True)
    above.hist(column, 60, color=FAINT, log=True)
    for line, cuts in enumerate(rules.values()):
        below.vlines(cuts, line - 0.3, line + 0.3, color=(DOWN, UP, GREEN)[line], linewidth=2)
    below.set_yticks(range(3), list(rules))
    below.invert_yaxis()
    finished(above, "Where the cuts for eight bins fall", "", "rows").minorticks_off()
    finished(below, "", "value")


def scan(figure: Figure, X: Floats, y: Floats, gains: list[float]) -> None:
    left, right = figure.subplots(1, 2)
    names, gradients = [f"{x:g}" for x in X[:, 0]], y.mean() - y
    left.bar(names, gradients, color=[UP if g > 0 else DOWN for g in gradients])
    right.bar(names[:-1], gains, color=[GREEN if g == max(gains) else FAINT for g in gains])
    finished(left, "The histogram", "the bin of x", "G")
    finished(right, "The scan", "threshold", "gain")


def three_growers(figure: Figure, models: dict[str, Model]) -> None:
    for ax, (name, model) in zip(figure.subplots(1, 3, sharey=True), models.items(), strict=True):
        draw_branch(ax, model.forest.trees[0], 0, 0)
        ax.set_title(name, fontweight="bold", pad=14)
        ax.set_axis_off()


def draw_branch(ax: Axes, tree: Tree, index: int, depth: int) -> tuple[float, float]:
    """A node and all beneath it, with each split in its feature's colour. Returns its spot."""
    node = tree.nodes[index]
    if node.is_leaf:
        spot = float(sum(earlier.is_leaf for earlier in tree.nodes[:index])), -depth
        ax.plot(*spot, "o", color=MUTED)
        return spot
    left, right = (draw_branch(ax, tree, child, depth + 1) for child in (node.left, node.right))
    spot = (left[0] + right[0]) / 2, -depth
    ax.plot(*zip(left, spot, right, strict=True), color=FAINT, zorder=1)
    box = {"boxstyle": "round", "color": PALETTE[node.feature]}
    text = f"f{node.feature} ≤\n{node.threshold:.2f}"
    ax.text(*spot, text, color="white", fontsize=7.5, ha="center", va="center", bbox=box)
    return spot


def two_samplers(figure: Figure) -> None:
    gradients, params = np.random.default_rng(0).laplace(size=300), Params(subsample=0.3)
    rows = [Row([], [], 1.0, 0.0) for _ in gradients]
    unit = summation.unit_of(gradients.tolist())
    for row, gradient in zip(rows, gradients.tolist(), strict=True):
        row.gradients = [summation.nearest_units(gradient, unit)]
    goss.sample_one_side(params, 0, rows, [])
    counts = {
        "bernoulli: any 30%": np.isin(range(300), sampling.sample_rows(params, 0, 300)) * 1.0,
        "goss: the top 20%, and 10% more": np.array([row.emphasis for row in rows]),
    }
    for ax, (title, count) in zip(figure.subplots(1, 2, sharey=True), counts.items(), strict=True):
        colours = [FAINT if n == 0 else GREEN if n == 1 else UP for n in count]
        ax.scatter(range(300), gradients, s=4 + 9 * count, c=colours, linewidths=0)
        finished(ax, title, "row (a dot's area shows how much it counts)", "gradient")


def held_back(figure: Figure, X: Floats, y: Floats, free: Floats, rising: Floats) -> None:
    left, right = figure.subplots(1, 2)
    rules = {"no penalty": (0, 0, 9), "λ = 4": (0, 4, 9), "α = 2": (2, 0, 9), "±0.5": (0, 0, 0.5)}
    sums = [Sums(gradient, 4) for gradient in range(-6, 7)]
    for (label, (l1, l2, most)), colour in zip(rules.items(), (FAINT, *PALETTE), strict=False):
        values = [Newton(1, 1, l1, l2).value(one, Bounds(-most, most)) for one in sums]
        left.plot([one.gradient for one in sums], values, color=colour, label=label)
    right.plot(X, y, ".", color=FAINT, markersize=3)
    right.plot(X, free, color=UP, label="free")
    right.plot(X, rising, color=GREEN, label="rising")
    finished(left, "A leaf with H = 4", "G", "value").legend()
    finished(right, "A monotone constraint", "x", "y").legend()


def toll(figure: Figure, stump: dict[str, Any]) -> None:
    ax, random, sizes = figure.subplots(), np.random.default_rng(0), np.arange(4, 204, 4)
    untolled, gains = stump | {"tree.category_penalty": 0}, []
    for size in sizes:
        X, y = random.integers(size, size=(8000, 1)), random.normal(size=8000)
        gains.append(train(untolled, X, y).feature_importance("gain")[0] / y.var())
    ax.plot(sizes, gains, "o", color=UP, markersize=4, label="the best split of pure noise")
    ax.plot(sizes, Params().category_penalty * (sizes - 2), color=GREEN, label="the toll")
    finished(ax, "Chance gains more with every category", "categories", "gain / noise").legend()


def waterfall(figure: Figure, model: Model, flats: Any) -> None:
    plot.waterfall(model, flats, ax=figure.subplots())


def orders(figure: Figure) -> None:
    random = np.random.default_rng(0)
    values = random.random(1000)
    unit = summation.unit_of(values.tolist())
    whole = np.array([summation.nearest_units(value, unit) for value in values.tolist()])
    axes = figure.subplots(1, 2, sharex=True)
    for ax, terms, title in zip(axes, (values, whole), ("Floats", "Whole units"), strict=True):
        sums = np.array([random.permutation(terms).cumsum()[-1] for _ in range(500)], float)
        steps = np.round((sums - np.median(sums)) / np.spacing(sums[0]))
        ax.bar(*np.unique(steps, return_counts=True), color=UP if terms is values else GREEN)
        finished(ax, title, "the sum less its median, in last bits", "orders")
