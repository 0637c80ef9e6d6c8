"""SHAP values: those of many rows, and the way to one row's score."""

from typing import Any, Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize

from bonsai.explaining.sample import Sample, filled_table
from bonsai.explaining.subject import model_of, output_place, output_title, whole_number
from bonsai.explaining.words import category_text, cell_text, number, shortened
from bonsai.fast import Model
from bonsai.fast.data import Floats, Loaded
from bonsai.plot import style
from bonsai.reference.forest import Category

LOW_TO_HIGH: Final = LinearSegmentedColormap.from_list(
    "low to high", [style.DOWN, "#a77fb5", style.UP]
).with_extremes(bad=style.FAINT)
SWARM_BINS: Final = 80


def shap_summary(
    model: Any,
    X: Any,
    *,
    output: Category | None = None,
    top: int = 15,
    max_rows: int = 2000,
    n_threads: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """For the `top` columns, a dot for each row at its SHAP value, coloured by the column's value.

    With several outputs and none chosen, bars show each one's mean absolute value instead.
    """
    model, top = model_of(model), whole_number("top", top, 1)
    place = None if output is None else output_place(model, output)
    sample = Sample.drawn(model, X, whole_number("max_rows", max_rows, 1))
    return summary_of(sample, sample.contributions(n_threads)[:, :, :-1], place, top, ax)


def summary_of(
    sample: Sample, values: Floats, place: int | None, top: int, ax: Axes | None
) -> Axes:
    """`shap_summary` of values that are at hand: rows × outputs × columns."""
    model = sample.model
    if place is None and values.shape[1] > 1:
        return stacked_sizes(model, np.abs(values).mean(axis=0), top, ax)
    return swarms(sample, values[:, place or 0], output_title(model, place or 0), top, ax)


def swarms(sample: Sample, values: Floats, subtitle: str, top: int, ax: Axes | None) -> Axes:
    shown, rest = style.leading(np.abs(values).mean(axis=0), top)
    labels = style.distinct_labels(sample.model.feature_names, shown) + style.others(rest)
    ax = style.canvas(ax, style.height_of(len(labels)))
    ax.axvline(0, color=style.MUTED, linewidth=0.8, zorder=1)
    lines = [values[:, place] for place in shown] + [values[:, rest].sum(axis=1)]
    span = float(np.min(lines)), float(np.max(lines))
    colours = [colours_of(sample, place) for place in shown] + [style.FAINT]
    size = np.clip(400 / np.sqrt(len(values)), 7, 24)
    for line in range(len(labels)):
        heights = line + swarm_offsets(lines[line], span)
        ax.scatter(lines[line], heights, size, color=colours[line], lw=0, rasterized=True)
    style.list_lines(ax, labels)
    style.numbered_axis(ax.xaxis)
    explain_colours(ax)
    x = f"effect on the {score_name(sample.model)}"
    return style.finished(ax, style.joined("SHAP values", subtitle), x)


def colours_of(sample: Sample, place: int) -> Any:
    """By rank among the rows, so that no outlier takes the whole scale. Categories have none."""
    cells = sample.cells[:, place]
    if sample.model.forest.columns[place].kind == "category":
        return np.where(np.isnan(cells), style.FAINT, style.GREEN)
    present = np.sort(cells[~np.isnan(cells)])
    ranks = np.searchsorted(present, cells, "left") + np.searchsorted(present, cells, "right")
    ranks = np.ma.masked_array(ranks, np.isnan(cells))
    return LOW_TO_HIGH(Normalize()(ranks))


def swarm_offsets(values: Floats, span: tuple[float, float]) -> Floats:
    """Spread the dots of a line up and down, the further the more of them lie together."""
    bins = np.digitize(values, np.linspace(*span, SWARM_BINS))
    crowds = np.bincount(bins)[bins] - 1
    widths = 0.38 * (crowds / crowds.max(initial=8)) ** 0.7
    offsets: Floats = widths * np.random.default_rng(0).uniform(-1, 1, len(values))
    return offsets


def explain_colours(ax: Axes) -> None:
    bar = ax.figure.colorbar(
        ScalarMappable(cmap=LOW_TO_HIGH), cax=ax.inset_axes((1.02, 0.15, 0.014, 0.7))
    )
    bar.set_ticks([0, 1], labels=["low", "high"], color=style.MUTED, fontsize=8.5)
    bar.set_label("value", color=style.MUTED, fontsize=8.5, labelpad=-16)
    bar.ax.tick_params(length=0)
    bar.ax.set_frame_on(False)


def stacked_sizes(model: Model, sizes: Floats, top: int, ax: Axes | None) -> Axes:
    """`sizes` is outputs × columns."""
    shown, rest = style.leading(sizes.sum(axis=0), top)
    labels = style.distinct_labels(model.feature_names, shown) + style.others(rest)
    sizes = np.column_stack([sizes[:, shown], sizes[:, rest].sum(axis=1)])[:, : len(labels)]
    named, unnamed = style.leading(sizes.sum(axis=1), len(style.PALETTE) - 1)
    parts = [(sizes[place], style.PALETTE[i]) for i, place in enumerate(np.sort(named))]
    parts += [(sizes[unnamed].sum(axis=0), style.FAINT)] if len(unnamed) else []
    names = [output_title(model, place) for place in np.sort(named)]

    ax = style.canvas(ax, style.height_of(max(len(labels), len(parts) - 2)))
    bars, left = [], np.zeros(len(labels))
    for widths, colour in parts:
        bars.append(ax.barh(range(len(labels)), widths, height=0.66, left=left, color=colour))
        left = left + widths
    style.list_lines(ax, labels)
    style.numbered_axis(ax.xaxis)
    style.legend(ax, bars, names + style.others(unnamed, "outputs"), beside=True)
    return style.finished(ax, "SHAP values", "mean size of the effect on the raw score", grid="x")


def waterfall(
    model: Any,
    X: Any,
    row: int = 0,
    *,
    output: Category | None = None,
    top: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """From the expected raw score to that of the row at one position of `X`, column by column.

    Unless `output` says otherwise, it explains the likeliest class, or else the first output.
    """
    model = model_of(model)
    table = filled_table(model, X)
    row = whole_number("row", row, 0, table.n_rows - 1)
    sample = Sample.of(model, Loaded(table), np.array([row]))
    totals = sample.contributions(None)[0]
    place = int(totals.sum(axis=1).argmax()) if model.classes else 0
    place = place if output is None else output_place(model, output)
    values, expected = totals[place, :-1], totals[place, -1]
    shown, rest = style.leading(np.abs(values), whole_number("top", top, 1))
    names, texts = style.distinct_labels(model.feature_names, shown), row_texts(sample, shown)
    labels = [f"{name} = {text}" for name, text in zip(names, texts, strict=True)]
    labels += style.others(rest)

    ax = style.canvas(ax, style.height_of(len(labels) + 2), 8.5)
    draw_steps(ax, expected, np.array([*values[shown], values[rest].sum()][: len(labels)]))
    style.list_lines(ax, ["expected", *labels, "this row"])
    for label in ax.get_yticklabels()[:: len(labels) + 1]:
        label.set_fontweight("bold")
    style.numbered_axis(ax.xaxis)
    title = style.joined(f"Row {row}", output_title(model, place))
    return style.finished(ax, title, score_name(model), grid="x")


def row_texts(sample: Sample, places: Any) -> list[str]:
    """Some values of a sample's first row."""
    own, columns = sample.categories(), sample.model.forest.columns
    texts = (
        category_text(own[i][0]) if i in own else cell_text(columns[i], sample.cells[0, i])
        for i in places
    )
    return [shortened(text, 20) for text in texts]


def draw_steps(ax: Axes, start: float, steps: Floats) -> None:
    """A dot on line 0, a bar on each further line that begins where the last ended, and a dot."""
    ends, lines = start + np.cumsum([0.0, *steps]), range(len(steps) + 1)
    colours = np.where(steps > 0, style.UP, style.DOWN).tolist()
    ax.use_sticky_edges = False
    ax.barh(lines[1:], steps, height=0.62, left=ends[:-1], color=colours)
    ax.vlines(ends, lines, np.add(lines, 1), color=style.MUTED, linewidth=0.8, zorder=0.9)
    for line, step, colour in zip(lines[1:], steps, colours, strict=True):
        text = number(step, sign="+") if step else "0"
        style.note(
            ax, text, ends[line], line, right=step >= 0, color=colour if step else style.MUTED
        )
    for line, score in ((0, ends[0]), (len(ends), ends[-1])):
        ax.plot(score, line, "o", color=style.MUTED, markersize=6)
        style.note(ax, number(score, 4), score, line, fontweight="bold", xytext=(7, 0))
    ax.margins(x=0.16)


def score_name(model: Model) -> str:
    return "log odds" if model.forest.objective.name == "logloss" else "raw score"
