"""Partial dependence: the mean prediction, as one column is set to each of its values."""

from typing import Any, Final

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from bonsai.explaining.sample import Sample
from bonsai.explaining.subject import (
    column_place,
    model_of,
    output_place,
    output_title,
    whole_number,
)
from bonsai.explaining.words import CALENDAR, MISSING, shortened, unit_of
from bonsai.fast.data import Floats
from bonsai.plot import style
from bonsai.reference.forest import Category, Column

N_POINTS: Final = 60
FEW_POINTS: Final = 15  # so many get a marker each, and so many categories are listed
FAR: Final = 1e300  # an axis cannot span more, so such values are left out with the infinite
TAIL: Final = 0.01  # of the rows at either end, which would stretch the axis


def partial_dependence(
    model: Any,
    X: Any,
    column: int | str,
    *,
    output: Category | None = None,
    raw: bool = False,
    max_rows: int = 1000,
    n_threads: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean of `predict` over the rows of `X`, with `column` set to each value in turn.

    Of several outputs it shows the chosen one, or else all. Of many, the seven that vary most.
    """
    model = model_of(model)
    place = column_place(model, column)
    chosen = [] if output is None else [output_place(model, output)]
    sample = Sample.drawn(model, X, whole_number("max_rows", max_rows, 1))
    described, cells = model.forest.columns[place], sample.cells[:, place]
    grid = common_codes(cells) if described.kind == "category" else spread_values(cells)
    if np.isnan(cells).any() or len(grid) == 0:
        grid = np.append(grid, np.nan)
    means = sample.mean_predictions(place, grid, raw, n_threads)
    chosen = chosen or sorted(style.leading(np.ptp(means, axis=0), len(style.PALETTE) - 1)[0])

    quantity = "mean " + ("raw score" if raw else "probability" if model.classes else "prediction")
    names = [output_title(model, one) for one in chosen]
    title = style.joined(described.name or '""', *(names if len(names) == 1 else []))
    if described.kind == "category":
        ax = style.canvas(ax, style.height_of(len(grid)))
        handles = draw_categories(ax, described, grid, means[:, chosen])
        style.finished(ax, title, quantity)
    else:
        ax = style.canvas(ax)
        handles = draw_curves(ax, described, grid, means[:, chosen], cells)
        style.finished(ax, title, axis_name(described, grid), quantity)
    if len(chosen) > 1:
        style.legend(ax, handles, names, beside=True)
    return ax


def common_codes(cells: Floats) -> Floats:
    """The commonest first."""
    codes, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    return codes[np.argsort(-counts, kind="stable")[:FEW_POINTS]]


def spread_values(cells: Floats) -> Floats:
    """Values that the column holds: all if they are few, and else at even steps in rank."""
    finite = cells[np.abs(cells) < FAR]
    if len(distinct := np.unique(finite)) <= N_POINTS:
        return distinct
    ranks = np.linspace(TAIL, 1.0 - TAIL, N_POINTS // 2)
    among_rows, among_values = (np.quantile(x, ranks, method="nearest") for x in (finite, distinct))
    return np.union1d(among_rows, np.append(among_values, between(distinct, among_values)))


def between(distinct: Floats, ends: Floats) -> Floats:
    """Values at even steps in size, so that a long tail is not crossed by one straight line."""
    steps = np.linspace(ends[0], ends[-1], N_POINTS // 2)
    return distinct[np.searchsorted(distinct, steps)]


def draw_categories(ax: Axes, column: Column, codes: Floats, means: Floats) -> list[Any]:
    """A line for each category, ordered by the first output."""
    known = codes[~np.isnan(codes)].astype(np.intp)
    labels = style.distinct_labels(column.categories, known)
    labels += [f"({MISSING} or rare)"]
    order = np.lexsort((-means[:, 0], np.isnan(codes)))
    style.list_lines(ax, [labels[line] for line in order])
    style.numbered_axis(ax.xaxis)
    return [
        ax.plot(values[order], range(len(order)), "o", color=colour, markersize=7)[0]
        for values, colour in zip(means.T, style.PALETTE, strict=False)
    ]


def draw_curves(ax: Axes, column: Column, grid: Floats, means: Floats, cells: Floats) -> list[Any]:
    """A curve for each output, a dashed level for a missing value, and ticks where rows lie."""
    is_present = ~np.isnan(grid)
    present = grid[is_present]
    x, marker = on_axis(column, present, present), "o" if len(present) <= FEW_POINTS else ""
    curves = []
    for values, colour in zip(means.T, style.PALETTE, strict=False):
        curves += ax.plot(x, values[is_present], color=colour, linewidth=2, marker=marker)
        if not is_present.all():
            ax.axhline(values[-1], color=colour, linewidth=1, linestyle="--", alpha=0.7)
            ax.update_datalim([(0.0, values[-1])], updatex=False)
    if not is_present.all():
        placing: dict[str, Any] = {"xycoords": ax.get_yaxis_transform(), "xytext": (2, 6)}
        style.note(ax, f"if {MISSING}", 0.0, means[-1].max(), **placing)
    if len(present) > FEW_POINTS:
        within = cells[(present[0] <= cells) & (cells <= present[-1])]
        rug = on_axis(column, np.quantile(within, np.linspace(0, 1, 41), method="nearest"), present)
        ax.vlines(rug, 0, 0.025, color=style.MUTED, lw=0.8, transform=ax.get_xaxis_transform())
    ax.margins(x=0.03, y=0.1)
    style.numbered_axis(ax.yaxis)
    mark_values(ax, x)
    return curves


def on_axis(column: Column, values: Floats, grid: Floats) -> Any:
    """Seconds as dates, or in the unit that suits the grid."""
    if column.kind == "time" and ((CALENDAR[0] < grid) & (grid < CALENDAR[1])).all():
        return (values * 1e6).astype("datetime64[us]")
    return values / unit_of(np.abs(grid).max(initial=0))[1] if column.kind == "duration" else values


def mark_values(ax: Axes, x: Any) -> None:
    if x.dtype.kind == "M" and len(x):
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return
    style.numbered_axis(ax.xaxis)
    if len(x) <= 2:
        ax.set_xticks(x)


def axis_name(column: Column, grid: Floats) -> str:
    unit = unit_of(np.nanmax(np.abs(grid), initial=0))[0]
    return shortened(column.name, 40) + (f", in {unit}" if column.kind == "duration" else "")
