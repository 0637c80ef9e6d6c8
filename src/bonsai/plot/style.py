"""The look that all pictures share. It is set on the axes, and never in matplotlib's settings."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Final, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bonsai.explaining.words import shortened
from bonsai.fast.data import Floats
from bonsai.fast.table import Rows

GREEN: Final = "#2e7d5b"
UP: Final = "#d4603a"  # raises the score, or is a high value
DOWN: Final = "#3274ad"
INK: Final = "#22292f"
MUTED: Final = "#6f7a82"
FAINT: Final = "#b9c1c6"
PALETTE: Final = (GREEN, UP, DOWN, "#dba126", "#8a62ab", "#4fb3bf", "#c95f8e", "#7d6248")
SUFFIXES: Final = ((1e3, "k"), (1e6, "M"), (1e9, "G"))  # from ten of each, so that a year has none

# For every text that holds a user's words, so that `$x$` is no formula.
LITERAL: Final[dict[str, Any]] = {"parse_math": False, "usetex": False}


def canvas(ax: Axes | None, height: float = 4.2, width: float = 7.5) -> Axes:
    """The user's axes, or those of a new figure of so many inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    return ax


def height_of(n_lines: int) -> float:
    """Inches for a picture that lists so many things."""
    return 1.3 + 0.33 * max(n_lines, 3)


def finished(ax: Axes, title: str, x: str, y: str = "", grid: Literal["x", "y"] = "y") -> Axes:
    """Name the picture and its axes, and strip it to one spine and a light grid."""
    entitle(ax, title)
    ax.set_xlabel(x, color=MUTED, labelpad=6, **LITERAL)
    ax.set_ylabel(y, color=MUTED, labelpad=6, **LITERAL)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(FAINT)
    ax.tick_params(color=FAINT, labelsize=9, left=False)
    ax.grid(False)
    ax.grid(True, axis=grid, color=FAINT, alpha=0.35, linewidth=0.7)
    ax.set_axisbelow(True)
    return ax


def entitle(ax: Axes, title: str) -> None:
    ax.set_title(title, loc="left", fontsize=11.5, fontweight="bold", pad=10, **LITERAL)


def joined(*parts: str) -> str:
    """The parts of a title that are there, each cut to fit."""
    return " · ".join(shortened(part, 36) for part in parts if part)


def numbered_axis(axis: Axis) -> None:
    """Few ticks, each with its whole number and no offset or power beside the axis."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick_text(axis, value)))


def percent_axis(axis: Axis) -> None:
    numbered_axis(axis)
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))


def tick_text(axis: Axis, value: float) -> str:
    low, high = axis.get_view_interval()
    span = abs(high - low)
    if abs(value) <= 1e-9 * span:
        return "0"
    digits = max(4, int(np.log10(abs(value) / span)) + 4)
    largest = max(abs(low), abs(high))
    size, suffix = next((unit for unit in SUFFIXES if 1 <= largest / unit[0] / 10 < 1e3), (1, ""))
    return f"{value / size:.{digits}g}{suffix}".replace("-", "−")


def list_lines(ax: Axes, labels: Sequence[str]) -> None:
    """Name the lines 0, 1, ... from the top down."""
    ax.set_yticks(range(len(labels)), labels, **LITERAL)
    ax.set_ylim(len(labels) - 0.4, -0.6)


def distinct_labels(
    names: Sequence[Any], places: Sequence[int] | Rows, most: int = 28
) -> list[str]:
    """Some of the names, shortened. Those that would then look alike get their positions."""
    labels = [shortened(str(names[place]), most) for place in places]
    counts = Counter(labels)
    return [x if counts[x] == 1 else f"{x} [{i}]" for x, i in zip(labels, places, strict=True)]


def leading(sizes: Floats, top: int) -> tuple[Rows, Rows]:
    """The positions of the largest sizes, and of the rest. One alone is not worth lumping."""
    order = np.argsort(-sizes, kind="stable")
    count = len(order) if len(order) == top + 1 else top
    return order[:count], order[count:]


def others(rest: Rows, noun: str = "columns") -> list[str]:
    """The label of the line that lumps the rest, if there is one."""
    return [f"{len(rest):,} other {noun}"] if len(rest) else []


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], beside: bool = False) -> None:
    """Its labels are put in afterwards, as matplotlib gives some a meaning, such as `_x`."""
    where: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
    box = ax.legend(
        handles, ["-"] * len(labels), frameon=False, fontsize=9, handlelength=1, **where
    )
    labels = distinct_labels(labels, range(len(labels)), 20)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)


def note(ax: Axes, text: str, x: float, y: float, right: bool = True, **style: Any) -> None:
    """Small text just beside a point."""
    placing: dict[str, Any] = {
        "xytext": (4 if right else -4, 0),
        "ha": "left" if right else "right",
    }
    defaults: dict[str, Any] = {
        "textcoords": "offset points",
        "va": "center",
        "fontsize": 8.5,
        "color": MUTED,
    }
    ax.annotate(text, (x, y), **(placing | defaults | LITERAL | style))
