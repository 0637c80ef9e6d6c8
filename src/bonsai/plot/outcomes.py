"""Predictions beside their labels: errors, calibration and confusion."""

from typing import Any, Final, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from bonsai.explaining.sample import filled_table
from bonsai.explaining.subject import model_of, output_place, output_title
from bonsai.explaining.words import number
from bonsai.fast import Model
from bonsai.fast.data import Floats, Loaded, read_labels, read_vector, without_frame
from bonsai.fast.dataset import labelled
from bonsai.plot import style
from bonsai.reference import data
from bonsai.reference.classes import numbered
from bonsai.reference.forest import Category

GREENS: Final = LinearSegmentedColormap.from_list("greens", ["#f4f7f5", style.GREEN])
MOST_DOTS: Final = 5000
MOST_CLASSES: Final = 10
N_GROUPS: Final = 10
TAIL: Final = 0.005  # of the errors at either end, which would stretch the axis


class Outcomes(NamedTuple):
    """The rows that count. They have a label for each target, and a prediction for each output."""

    labels: Floats
    predicted: Floats
    weights: Floats


def outcomes_of(model: Model, given: data.EvalSet, has_classes: bool) -> Outcomes:
    if bool(model.classes) != has_classes:
        fitting = "calibration or confusion" if model.classes else "predictions or errors"
        raise ValueError(f"a model of {model.forest.objective.name} is drawn by {fitting}")
    given = labelled(given, "a picture of outcomes")
    table = filled_table(model, given.X)
    predicted = model.predict(Loaded(table), offset=given.offset).reshape(table.n_rows, -1)
    if has_classes and predicted.shape[1] == 1:
        predicted = np.hstack([1.0 - predicted, predicted])
    y, objective = numbered(without_frame(given.y, "y"), model.forest.objective)
    labels, weights = read_labels(y, objective, table.n_rows).T, np.ones(table.n_rows)
    if given.sample_weight is not None:
        weights = read_vector(given.sample_weight, data.WEIGHTS, table.n_rows)
    kept = np.flatnonzero(weights)
    data.check_rows_remain(table.n_rows, len(kept))
    return Outcomes(labels[kept], predicted[kept], weights[kept])


def regressed(model: Any, given: data.EvalSet, output: Category | None) -> tuple[Outcomes, str]:
    """The outcomes of one output, by default the first, and its title."""
    model = model_of(model)
    found = outcomes_of(model, given, has_classes=False)
    place = 0 if output is None else output_place(model, output)
    labels = found.labels
    if labels.ndim == 2:
        labels = labels[:, place * labels.shape[1] // found.predicted.shape[1]]
    return Outcomes(labels, found.predicted[:, place], found.weights), output_title(model, place)


def predictions(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    output: Category | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A regression's labels against its predictions, for up to 5,000 rows."""
    found, subtitle = regressed(model, data.EvalSet(X, y, sample_weight, offset), output)
    rows = np.random.default_rng(0).permutation(len(found.labels))[:MOST_DOTS]
    ax = style.canvas(ax, 4.6, 5.4)
    alpha = float(np.clip(20 / np.sqrt(len(rows)), 0.25, 0.8))
    dots = found.predicted[rows], found.labels[rows]
    ax.scatter(*dots, 12, color=style.GREEN, alpha=alpha, lw=0, rasterized=True)
    ends = [dots[0].min(), dots[0].max()]
    ax.plot(ends, ends, color=style.UP, linewidth=1.2)
    style.numbered_axis(ax.xaxis)
    style.numbered_axis(ax.yaxis)
    return style.finished(ax, style.joined("Predictions", subtitle), "prediction", "label")


def errors(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    output: Category | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of prediction less label. Each outer bar also holds the 0.5% beyond it."""
    found, subtitle = regressed(model, data.EvalSet(X, y, sample_weight, offset), output)
    misses, shares = found.predicted - found.labels, found.weights / found.weights.sum()
    low, high = np.quantile(misses, [TAIL, 1.0 - TAIL], method="inverted_cdf", weights=shares)
    n_bins = int(np.clip(np.sqrt(len(misses)), 8, 40))
    edges = np.histogram_bin_edges([low, 0.0, high], n_bins)
    ax = style.canvas(ax, 4.6, 5.4)
    ax.hist(misses.clip(low, high), edges.tolist(), weights=shares, color=style.GREEN, rwidth=0.88)
    ax.axvline(0, color=style.UP, linewidth=1.2)
    style.numbered_axis(ax.xaxis)
    style.percent_axis(ax.yaxis)
    title = style.joined("Errors", subtitle)
    return style.finished(ax, title, "prediction − label", "share of the rows")


def calibration(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    output: Category | None = None,
    ax: Axes | None = None,
) -> Axes:
    """How often a class comes true, against its probability, in ten groups of rows.

    Under `softmax` it is each row's likeliest class, unless `output` names one.
    """
    model = model_of(model)
    labels, chances, weights = outcomes_of(model, data.EvalSet(X, y, sample_weight, offset), True)
    place = 0 if output is None else output_place(model, output)
    if len(model.forest.base_scores) == 1:
        said, truths, subtitle = chances[:, 1], labels, output_title(model, 0)
    elif output is None:
        said, truths = chances.max(axis=1), 1.0 * (chances.argmax(axis=1) == labels)
        subtitle = "likeliest class"
    else:
        said, truths, subtitle = (
            chances[:, place],
            1.0 * (labels == place),
            output_title(model, place),
        )

    cuts = np.linspace(0, 1, N_GROUPS + 1)[1:-1]
    groups = np.searchsorted(np.quantile(said, cuts, method="inverted_cdf", weights=weights), said)
    sums = np.array([np.bincount(groups, weights * x) for x in (1.0, said, truths)])
    sizes, said, truths = sums[:, sums[0] > 0]
    ax = style.canvas(ax, 4.6, 5.4)
    ax.plot(said / sizes, truths / sizes, "o-", color=style.GREEN, linewidth=2, mec="white", ms=7)
    ends = [0.0, float(np.max(np.maximum(said, truths) / sizes))]
    ax.plot(ends, ends, color=style.FAINT, linewidth=1, linestyle="--", zorder=1)
    style.percent_axis(ax.xaxis)
    style.percent_axis(ax.yaxis)
    title = style.joined("Calibration", subtitle)
    return style.finished(ax, title, "predicted probability", "came true")


def confusion(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows by their label and their likeliest class. Those past the ten commonest are lumped."""
    model = model_of(model)
    labels, chances, weights = outcomes_of(model, data.EvalSet(X, y, sample_weight, offset), True)
    truths = np.ceil(labels - 0.5).astype(np.intp)  # `logloss` takes shares as labels too
    sizes = np.bincount(truths, weights, chances.shape[1]).astype(np.float64)
    shown, rest = style.leading(sizes, MOST_CLASSES)
    lines = np.full(chances.shape[1], len(shown))
    lines[np.sort(shown)] = range(len(shown))
    names = style.distinct_labels(model.classes, np.sort(shown), 18) + style.others(rest, "classes")
    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (lines[truths], lines[chances.argmax(axis=1)]), weights)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    shares[len(shown) :, len(shown) :] = 0.0  # that cell mixes hits and misses
    return draw_matrix(style.canvas(ax, 4.6, 5.4), names, counts, shares)


def draw_matrix(ax: Axes, names: list[str], counts: Floats, shares: Floats) -> Axes:
    edges = np.arange(len(names) + 1) - 0.5
    size = min(11.0, 380 / len(names) / (len(number(counts.max())) + 1))
    ax.pcolormesh(edges, edges, shares, cmap=GREENS, vmin=0, vmax=1, ec="white", linewidth=1.5)
    for line, place in np.argwhere(counts).tolist():
        colour = "white" if shares[line, place] > 0.6 else style.INK
        text = number(counts[line, place])
        ax.text(place, line, text, ha="center", va="center", color=colour, fontsize=size)
    style.list_lines(ax, names)
    is_crowded = max(map(len, names)) * len(names) > 36
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, **style.LITERAL, **(slant if is_crowded else {}))
    style.finished(ax, "Confusion", "likeliest class", "label")
    ax.grid(False)
    ax.spines["bottom"].set_visible(False)
    ax.tick_params(bottom=False)
    return ax
