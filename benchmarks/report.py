"""The results as Markdown and as JSON."""

import os
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from adapters import ADAPTERS
from cases import OURS, Suite
from gpu import card_names
from measure import Result
from runner import Options, Outcome

MB = 1_000_000
HISTOGRAM_CELL_BYTES = 24  # gradient, hessian and count, as int64
ABSENT = "–"

Figure = Callable[[Result], float | None]

# Each table's title, its figure, and the significant digits shown.
FIGURES: Sequence[tuple[str, Figure, int]] = (
    ("Fit, seconds", lambda result: result.fit_seconds, 3),
    ("Prediction of one batch, milliseconds", lambda result: 1000 * result.predict_seconds, 3),
    ("Peak memory beyond the input, MB", lambda result: megabytes(result.peak_bytes), 3),
    ("Held-out loss", lambda result: result.loss, 4),
)
GPU_FIGURES: Sequence[tuple[str, Figure, int]] = (
    ("First fit of a process, seconds", lambda result: result.first_fit_seconds, 3),
    ("Peak device memory, context included, MB", lambda result: megabytes(result.device_bytes), 3),
)


def megabytes(count: float | None) -> float | None:
    return None if count is None else count / MB


def figure(value: float | None, digits: int = 3) -> str:
    if value is None:
        return ABSENT
    return f"{value:,.0f}" if value >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def times(ratio: float | None) -> str:
    return ABSENT if ratio is None else f"{ratio:.2f}×"


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    """The processor, its widest vector instructions, the usable cores and the memory."""
    processor = Path("/proc/cpuinfo").read_text()
    names = re.findall(r"model name\s*: (.*)", processor) or [platform.machine()]
    vectors = [name for name in ("avx512f", "avx2") if name in processor.split()][:1]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = len(os.sched_getaffinity(0))
    return ", ".join([names[0], *vectors, f"{cores} cores", f"{memory:.0f} GiB", *card_names()])


def method(options: Options) -> str:
    return (
        f"{machine()}; Python {platform.python_version()}. Each library runs in its own process"
        f" and is timed from the raw data to the model: the best of {options.repeats}, and of"
        f" more where a fit takes under {options.patience / 2:g} s. Row scale {options.scale:g}."
    )


def memory_budget(outcome: Outcome) -> float:
    """2.2 bytes a cell, 40 a row, 32 MB, and the histograms of the last level that is split."""
    data, settings = outcome.data, outcome.case.settings
    cells = settings.most_leaves // 2 * data.columns * (settings.bins + 1)
    return (2.2 * data.columns + 40) * data.rows + 32 * MB + cells * HISTOGRAM_CELL_BYTES


def libraries_of(outcomes: Sequence[Outcome]) -> list[str]:
    return [name for name in ADAPTERS if any(name in outcome.runs for outcome in outcomes)]


def cases_table(outcomes: Sequence[Outcome]) -> str:
    rows = []
    for outcome in outcomes:
        data, settings = outcome.data, outcome.case.settings
        counts = (settings.trees, settings.depth, outcome.threads, data.batch_rows)
        shape = f"{data.rows:,} × {data.columns:,}"
        rows.append([outcome.case.name, shape, settings.objective, *(f"{n:,}" for n in counts)])
    header = ["case", "table", "objective", "trees", "depth", "threads", "batch rows"]
    return table("Cases", header, rows)


def figure_table(outcomes: Sequence[Outcome], title: str, read: Figure, digits: int) -> str:
    """A row a case and a column a library, with the least figure of each row in bold."""
    libraries, rows = libraries_of(outcomes), []
    for outcome in outcomes:
        values = {library: read(result) for library, result in outcome.best().items()}
        known = {library: value for library, value in values.items() if value is not None}
        cells = {library: figure(values.get(library), digits) for library in libraries}
        if len(known) > 1:
            winner = min(known, key=known.__getitem__)
            cells[winner] = f"**{cells[winner]}**"
        rows.append([outcome.case.name, *cells.values()])
    return table(title, ["case", *libraries], rows)


def standing(outcome: Outcome) -> dict[str, Any]:
    """The case's first library against the rest. A lead above 1 means that it is faster."""
    others, subject = outcome.best(), outcome.case.libraries[0]
    ours = others.pop(subject, None)
    facts: dict[str, Any] = {}
    if ours and others:
        fastest = min(others, key=lambda library: others[library].fit_seconds)
        facts["fastest_other"] = fastest
        facts["fit_lead"] = others[fastest].fit_seconds / ours.fit_seconds
        quickest = min(result.predict_seconds for result in others.values())
        facts["predict_lead"] = quickest / ours.predict_seconds
        facts["loss_over_fastest"] = ours.loss / others[fastest].loss - 1.0
    for peer in ("xgboost", "lightgbm"):
        if ours and peer in others:
            facts[f"loss_over_{peer}"] = ours.loss / others[peer].loss - 1.0
    settings = outcome.case.settings
    has_budget = subject == OURS and not settings.exact and settings.objective != "softmax"
    if ours and ours.peak_bytes is not None and has_budget:
        facts["memory_budget_bytes"] = memory_budget(outcome)
        facts["share_of_budget"] = ours.peak_bytes / memory_budget(outcome)
    return facts


def has_categories_or_classes(outcome: Outcome) -> bool:
    return outcome.data.category_columns > 0 or outcome.case.settings.objective == "softmax"


def geometric_means(standings: Sequence[dict[str, Any]]) -> dict[str, float]:
    """Of the leads, and of the losses, which are stated as their ratios less 1."""
    shifts = {"fit_lead": 0, "predict_lead": 0}
    shifts |= {f"loss_over_{peer}": 1 for peer in ("fastest", "xgboost", "lightgbm")}
    return {
        key: geometric_mean(ratios) - shift
        for key, shift in shifts.items()
        if (ratios := [facts[key] + shift for facts in standings if key in facts])
    }


def summary_table(outcomes: Sequence[Outcome]) -> Iterator[str]:
    standings = {outcome.case.name: standing(outcome) for outcome in outcomes}
    chosen = [standings[o.case.name] for o in outcomes if has_categories_or_classes(o)]
    standings["geometric mean"] = geometric_means(list(standings.values()))
    if 0 < len(chosen) < len(outcomes):
        standings["of those with categories or several classes"] = geometric_means(chosen)
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "fastest_other": ("fastest other fit", str),
        "fit_lead": ("lead in fit", times),
        "predict_lead": ("lead in prediction", times),
        "loss_over_fastest": ("loss against the fastest's", "{:+.2%}".format),
        "loss_over_xgboost": ("loss against XGBoost's", "{:+.2%}".format),
        "loss_over_lightgbm": ("loss against LightGBM's", "{:+.2%}".format),
        "memory_budget_bytes": ("memory budget, MB", lambda count: figure(megabytes(count))),
        "share_of_budget": ("budget used", "{:.0%}".format),
    }
    keys = [key for key in columns if any(key in facts for facts in standings.values())]
    rows = [
        [name, *(columns[key][1](facts[key]) if key in facts else ABSENT for key in keys)]
        for name, facts in standings.items()
        if facts
    ]
    if rows:
        title = f"Where {outcomes[0].case.libraries[0]} stands"
        yield table(title, ["case", *(columns[key][0] for key in keys)], rows)


def contrasts_table(suite: Suite, outcomes: Sequence[Outcome]) -> Iterator[str]:
    best = {outcome.case.name: outcome.best() for outcome in outcomes}
    libraries, rows = libraries_of(outcomes), []
    for contrast in suite.contrasts:
        above, below = best.get(contrast.numerator, {}), best.get(contrast.denominator, {})
        ratios = {
            library: above[library].fit_seconds / below[library].fit_seconds
            for library in above.keys() & below.keys()
        }
        if ratios:
            pair = f"{contrast.numerator} / {contrast.denominator}"
            rows.append([pair, contrast.meaning, *(times(ratios.get(name)) for name in libraries)])
    if rows:
        yield table("Ratios of fit times", ["cases", "meaning", *libraries], rows)


def notes(outcomes: Sequence[Outcome]) -> Iterator[str]:
    versions = {}
    for outcome in outcomes:
        name, settings = outcome.case.name, outcome.case.settings
        for library, result in outcome.best().items():
            adapter = ADAPTERS[library]
            versions[adapter.distribution] = result.version
            needs = settings.needs() | ({"categories"} if outcome.data.category_columns else set())
            for need in sorted(needs & adapter.caveats.keys()):
                yield f"- {name}: {library} {adapter.caveats[need]}."
            if result.depth < settings.depth and not settings.leaves:
                yield f"- {name}: the first tree of {library} reached only depth {result.depth}."
        if own := outcome.case.own_settings:
            changes = (
                f"{key} {x}" for key, x in asdict(own).items() if x != getattr(settings, key)
            )
            yield f"- {name}: {outcome.case.libraries[0]} has {', '.join(changes)}."
        for library, failure in outcome.failures.items():
            yield f"- {name}: **{library} failed** with {failure}"
    if versions:
        yield f"- Versions: {', '.join(' '.join(pair) for pair in versions.items())}."


def markdown(suite: Suite, outcomes: Sequence[Outcome]) -> str:
    on_gpu = any(case.settings.gpu for case in suite.cases)
    figures = [*FIGURES, *GPU_FIGURES] if on_gpu else FIGURES
    if suite.worst_first:
        outcomes = sorted(outcomes, key=lambda outcome: standing(outcome).get("fit_lead", 0.0))
    parts = [
        f"## {suite.name}",
        f"Target: {suite.target}.",
        cases_table(outcomes),
        *(figure_table(outcomes, *columns) for columns in figures),
        *contrasts_table(suite, outcomes),
        *summary_table(outcomes),
        "\n".join(notes(outcomes)),
    ]
    return "\n\n".join(parts)


def record(suite: Suite, outcome: Outcome) -> dict[str, Any]:
    """One case for JSON, with every repeat."""
    return {
        "suite": suite.name,
        "case": outcome.case.name,
        "rows": outcome.data.rows,
        "columns": outcome.data.columns,
        "batch_rows": outcome.data.batch_rows,
        "threads": outcome.threads,
        "settings": asdict(outcome.case.settings),
        "best": {library: asdict(result) for library, result in outcome.best().items()},
        "runs": {library: list(map(asdict, runs)) for library, runs in outcome.runs.items()},
        "failures": outcome.failures,
        "standing": standing(outcome),
    }
