"""The page that `bonsai explain` writes: which pictures it has. `report.html` lays them out."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any, Final, NamedTuple

import jinja2
import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bonsai import __version__, plot
from bonsai.cli.messages import counted, printable
from bonsai.explaining.sample import Sample
from bonsai.explaining.words import number
from bonsai.fast import Model
from bonsai.fast.data import Loaded, read_table
from bonsai.plot.contributions import summary_of
from bonsai.plot.style import height_of
from bonsai.reference.data import EvalSet

HALF: Final = 6.0  # inches of the page's width
WHOLE: Final = 12.4
TOP: Final = 12  # columns in a ranking
N_DEPENDENCES: Final = 6
SVG: Final = {"svg.fonttype": "none", "svg.hashsalt": "bonsai"}  # text as text, and steady ids
NO_METADATA: Final = dict.fromkeys(("Creator", "Date", "Format", "Type"))


class Picture(NamedTuple):
    svg: Markup
    is_wide: bool


class Report:
    """A model, and rows to show it on. Their `y` is None if they have no labels."""

    def __init__(self, model: Model, given: EvalSet, most_rows: int, threads: int | None) -> None:
        self.model, self.threads = model, threads
        self.table = read_table(given.X, model.forest.columns)
        self.given = given._replace(X=Loaded(self.table))
        counts = None if given.sample_weight is None else np.flatnonzero(given.sample_weight)
        counting = self.table if counts is None else self.table.subset(counts)
        self.sample = Sample.drawn(model, Loaded(counting), most_rows)
        self.values = self.sample.contributions(threads)[:, :, :-1]

    def page(self, model_name: str, data_name: str, metrics: dict[str, float]) -> str:
        """The same model and rows give the same text."""
        source = files("bonsai.cli").joinpath("report.html").read_text("utf-8")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        forest = self.model.forest
        with matplotlib.style.context(["default", SVG]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
            return environment.from_string(source).render(
                version=__version__,
                model=printable(model_name),
                data=printable(data_name),
                objective=forest.objective.name,
                trees=counted(len(forest.trees), "tree"),
                columns=counted(len(forest.columns), "column"),
                rows=counted(self.table.n_rows, "row"),
                sampled=counted(len(self.values), "row"),
                has_classes=bool(self.model.classes),
                has_outputs=len(forest.base_scores) > 1,
                metrics={name: number(value, 4) for name, value in metrics.items()},
                outcomes=self.outcomes() if metrics else [],
                importances=self.importances(),
                dependences=self.dependences(),
                first_tree=self.first_tree() if forest.trees else [],
            )

    def outcomes(self) -> list[Picture]:
        of_classes, of_numbers = (plot.calibration, plot.confusion), (plot.predictions, plot.errors)
        X, y, weights, offset, group = self.given
        if group is not None:  # a ranking's scores are no estimates of the labels
            return []
        return [
            picture(
                partial(draw, self.model, X, y, sample_weight=weights, offset=offset), HALF, 4.4
            )
            for draw in (of_classes if self.model.classes else of_numbers)
        ]

    def importances(self) -> list[Picture]:
        height = height_of(min(len(self.model.feature_names), TOP + 1))
        return [
            picture(partial(plot.importance, self.model, top=TOP), HALF, height),
            picture(partial(summary_of, self.sample, self.values, None, TOP), HALF, height),
        ]

    def dependences(self) -> list[Picture]:
        """Of the columns with the largest SHAP values."""
        sizes = np.abs(self.values).sum(axis=(0, 1))
        leading = np.argsort(-sizes, kind="stable")[:N_DEPENDENCES]
        X = Loaded(self.sample.given)
        draw = partial(plot.partial_dependence, self.model, X, n_threads=self.threads)
        return [picture(partial(draw, place), HALF, 3.6) for place in leading if sizes[place]]

    def first_tree(self) -> list[Picture]:
        n_lines = min(16, self.model.forest.trees[0].n_nodes // 2 + 1)
        return [picture(partial(plot.tree, self.model), WHOLE, 0.7 + 0.54 * n_lines)]


def picture(draw: Callable[..., Axes], width: float, height: float) -> Picture:
    """Inline SVG. matplotlib escapes the text in it, so the template need not."""
    figure = Figure((width, height), layout="constrained")
    draw(ax=figure.subplots())
    text: Any = io.StringIO()
    figure.savefig(text, format="svg", dpi=200, metadata=NO_METADATA)
    return Picture(Markup(text.getvalue()[text.getvalue().index("<svg") :]), width > HALF)
