"""What a fit leaves behind: the importances of its columns, and its learning curves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bonsai.cross_validation import CrossValidation
from bonsai.explaining.subject import model_of, whole_number
from bonsai.explaining.words import number, shortened
from bonsai.plot import style


def importance(model: Any, kind: str = "gain", *, top: int = 15, ax: Axes | None = None) -> Axes:
    """The `top` columns' shares of `feature_importance(kind)`, and that of all the others."""
    model = model_of(model)
    totals = model.feature_importance(kind)
    shares = totals / (totals.sum() or 1.0)
    shown, rest = style.leading(shares, whole_number("top", top, 1))
    labels = style.distinct_labels(model.feature_names, shown) + style.others(rest)
    widths = [*shares[shown], shares[rest].sum()][: len(labels)]

    ax = style.canvas(ax, style.height_of(len(labels)))
    colours = [style.GREEN] * len(shown) + [style.FAINT]
    ax.barh(range(len(labels)), widths, height=0.66, color=colours)
    for line, width in enumerate(widths):
        style.note(ax, f"{width:.1%}", width, line)
    style.list_lines(ax, labels)
    ax.set_xlim(0, 1.12 * (max(widths) or 1.0))
    style.percent_axis(ax.xaxis)
    return style.finished(ax, f"Importance by {kind}", "share of the total", grid="x")


def learning_curves(model: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A metric after each round, for every evaluation set. By default it is the first metric.

    Of the result of `bonsai.cv` it shows the folds' mean, in a band of one standard deviation.
    """
    is_cv = isinstance(model, CrossValidation)
    fit = model if is_cv else model_of(model)
    history = {"mean of the folds": model.mean} if is_cv else model_of(model).eval_history
    if not history:
        raise ValueError("the model has no curves: a fit needs an eval_set, and a file keeps none")
    judged = list(history.values())[-1]
    metric = next(iter(judged)) if metric is None else metric
    if metric not in judged:
        raise ValueError(f"metric is {metric!r:.60}, but the fit measured {', '.join(judged)}")

    ax = style.canvas(ax)
    curve, rounds = np.array(judged[metric]), np.arange(1, len(judged[metric]) + 1)
    lines, marker = [], "o" if len(rounds) == 1 else ""
    for place, curves in enumerate(history.values()):
        colour = style.PALETTE[(len(history) - 1 - place) % len(style.PALETTE)]
        lines += ax.plot(rounds, curves[metric], color=colour, linewidth=2, marker=marker)
    if is_cv:
        spread = np.array(model.std[metric])
        ax.fill_between(rounds, curve - spread, curve + spread, color=style.GREEN, alpha=0.15, lw=0)
    if stopped_at(fit.n_iters, next(iter(judged.values()))):
        mark_round(ax, fit.n_iters, curve[fit.n_iters - 1])
    style.legend(ax, lines, list(history))
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    style.numbered_axis(ax.yaxis)
    return style.finished(ax, "Learning curves", "round", shortened(metric))


def stopped_at(n_iters: int, judge: list[float]) -> bool:
    """Whether early stopping ended the model there. The curves lack an `init_model`'s rounds."""
    return 0 < n_iters < len(judge) and judge[n_iters - 1] in (min(judge), max(judge))


def mark_round(ax: Axes, n_iters: int, value: float) -> None:
    ax.axvline(n_iters, color=style.FAINT, linewidth=1, linestyle="--", zorder=1)
    ax.plot(n_iters, value, "o", color=style.GREEN, markeredgecolor="white", markersize=8)
    text, is_early = f"{number(value, 4)} at round {n_iters:,}", n_iters < sum(ax.get_xlim()) / 2
    style.note(ax, text, n_iters, 0.5, right=is_early, xycoords=ax.get_xaxis_transform())
