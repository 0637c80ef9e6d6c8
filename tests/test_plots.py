"""`bonsai.plot`: each picture holds the model's own numbers, and the user's words as text."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import bonsai
from bonsai import plot
from bonsai.explaining.words import upper_bound
from bonsai.plot import style
from bonsai.reference.forest import Column

from .support import FEW, houses, run_python, table

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing", "error::RuntimeWarning")
X, Y = houses()
KINDS = np.array(["$low$", "<b>", "_high"])[np.digitize(Y, [2, 5])]
ROUNDS = {"booster.n_iters": 10, "booster.learning_rate": 0.3}
STUMP = {"booster.n_iters": 1, "tree.max_depth": 1, "tree.min_data_in_leaf": 1, "tree.lambda_l2": 0}


@pytest.fixture(scope="module")
def model():
    return bonsai.train(ROUNDS, X, Y, eval_set=(X, Y))


@pytest.fixture(scope="module")
def classifier():
    return bonsai.train(ROUNDS | {"objective.name": "softmax"}, X, KINDS)


@pytest.fixture
def ax():
    return Figure().subplots()


def lines_of(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def words(ax):
    return [text.get_text() for text in ax.texts]


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def rendered(ax):
    """Each run of text that is drawn. A formula would be drawn in pieces, and without its `$`."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return [one.text or "" for one in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


def test_matplotlib_loads_only_when_a_picture_is_asked_for():
    script = """
        import sys, bonsai
        bonsai.train({"booster.n_iters": 1}, [[0]], [0]).pred_contribs([[0]]), bonsai.to_shap
        print({"matplotlib", "shap", "jinja2"} & set(sys.modules))
        sys.modules["matplotlib"] = None
        try:
            bonsai.plot
        except ImportError as error:
            print(error)
    """
    assert run_python(script).startswith("set()\npictures need matplotlib: pip install")


def test_without_axes_a_picture_gets_a_figure_and_leaves_the_settings_alone(model):
    pyplot.close(pyplot.figure())  # the backend is a setting too
    before = matplotlib.rcParams.copy()
    ax = plot.importance(model)
    assert (ax.figure, matplotlib.rcParams) == (pyplot.gcf(), before)
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("importance", (), {"$x$", "<script>", "$\\frac$ & 北"}),
        ("tree", (), {"$x$", "<script>", "Tree 0 · class $low$"}),
        ("shap_summary", (X,), {"$x$", "class $low$", "class _high"}),
        ("waterfall", (X.assign(**{"$x$": 1.5, "<script>": "$new$"}),), {"<script> = $new$"}),
        ("partial_dependence", (X, "$x$"), {"$x$", "class $low$", "if missing"}),
        ("partial_dependence", (X, "<script>"), {"$a$", "_c", "</svg><img src=x>"}),
        ("confusion", (X, KINDS), {"$low$", "<b>", "_high"}),
    ],
)
def test_names_stay_text(classifier, ax, name, arguments, expected):
    assert getattr(plot, name)(classifier, *arguments, ax=ax) is ax
    texts = rendered(ax)
    assert set(texts) >= expected
    assert {"x", "a", "l"}.isdisjoint(text.strip() for text in texts)
    assert "" not in map(str.strip, texts)  # the element around a formula's pieces


def test_importances_are_shares_and_the_rest_is_lumped(model, ax):
    shares = np.sort(model.feature_importance("splits") / model.feature_importance("splits").sum())
    plot.importance(model, "splits", top=2, ax=ax)
    assert widths(ax) == pytest.approx([shares[-1], shares[-2], shares[:-2].sum()])
    assert lines_of(ax)[::2] == ["$x$", "3 other columns"]


def test_long_names_are_cut_stay_apart_and_leave_room_for_the_picture():
    values, y = table(60, 400)
    names = [f"{'very ' * 30}{place}\n{'long ' * 30}" for place in range(400)]
    model = bonsai.train(FEW, pd.DataFrame(values, columns=names), y)
    ax = plot.importance(model, ax=Figure(layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    assert len(set(lines_of(ax))) == 16
    assert ax.get_position().width > 0.5


def test_a_tree_shows_its_question_its_leaves_and_the_way_of_a_missing_value(ax):
    rows, y = [[1.5], [1.5], [1.5], [2.5], [np.nan]], [0, 0, 0, 10, 10]
    plot.tree(bonsai.train(STUMP | {"booster.learning_rate": 0.5}, rows, y), ax=ax)
    leaves = [f"−{0.5 * 4:g}", "cover 3", f"+{0.5 * (10 - 4):g}", "cover 2"]
    assert words(ax) == [*leaves, "f0", "≤ 1.5", "yes", "no, missing"]


@pytest.mark.parametrize(
    ("threshold", "question"),
    [
        (float(np.float32(1.4)), "≤ 1.4"),
        (3.14159999, "≤ 3.1416"),
        (2.9999998, "< 3"),
        (123457.5, "< 123,458"),
        (-np.inf, "≤ −inf"),
    ],
)
def test_a_rounded_threshold_keeps_round_values_on_their_side(threshold, question):
    assert upper_bound(Column("x", "float64"), threshold) == question


def test_a_tree_stops_at_a_depth_with_the_mean_of_what_lies_below(ax):
    settings = STUMP | {"booster.learning_rate": 1, "tree.max_depth": 2}
    model = bonsai.train(
        settings, [[0], [1], [1], [1], [2], [2], [2], [2]], [0, 4, 4, 4] + [21] * 4
    )
    assert words(plot.tree(model, max_depth=1, ax=ax))[:2] == [f"≈ −{12 - 12 / 4:g}", "cover 4"]


def test_a_tree_is_counted_among_those_of_its_output(classifier, ax):
    assert plot.tree(classifier, 2, output="<b>", ax=ax).get_title("left") == "Tree 7 · class <b>"


def test_learning_curves_mark_where_the_fit_stopped(ax):
    params = {"booster.learning_rate": 1, "booster.early_stopping_rounds": 3}
    sets = [(X[:200], Y[:200]), (X[200:], Y[200:])]
    model = bonsai.train(params | {"booster.metrics": "rmse,mae"}, *sets[0], eval_set=sets)
    curves = [one["mae"] for one in model.eval_history.values()]
    *drawn, _, dot = plot.learning_curves(model, "mae", ax=ax).lines
    assert [line.get_ydata().tolist() for line in drawn] == curves
    assert dot.get_xydata().tolist() == [[model.n_iters, curves[1][model.n_iters - 1]]]


def test_learning_curves_of_folds_are_their_mean(ax):
    found = bonsai.cv(FEW, X, Y, 2)
    assert plot.learning_curves(found, ax=ax).lines[0].get_ydata().tolist() == found.mean["rmse"]


@pytest.mark.parametrize(
    ("column", "as_cell"),
    [
        ("$x$", float),
        ("$\\frac$ & 北", np.float32),
        ("built", lambda x: pd.Timestamp(dates.num2date(x)).tz_localize(None)),
        ("waited", lambda x: pd.Timedelta(days=x)),
    ],
)
def test_partial_dependence_is_the_mean_prediction_with_a_column_set(model, ax, column, as_cell):
    points = plot.partial_dependence(model, X, column, ax=ax).lines[0].get_xydata()[::9]
    means = [model.predict(X.assign(**{column: as_cell(x)})).mean() for x in points[:, 0]]
    assert len(means) > 3
    assert points[:, 1] == pytest.approx(means)


def test_so_it_is_for_categories_a_class_and_a_missing_value(classifier, ax):
    rows = X.assign(**{"<script>": ["unseen", *X["<script>"][1:]]})
    plot.partial_dependence(classifier, rows, 1, output="_high", ax=ax)
    assert lines_of(ax)[::3] == ["$a$", "(missing or rare)"]
    means = [classifier.predict(X.assign(**{"<script>": x}))[:, 2].mean() for x in lines_of(ax)]
    assert ax.lines[0].get_xdata() == pytest.approx(means)


def test_the_summary_has_a_dot_at_every_shap_value(classifier, ax):
    plot.shap_summary(classifier, X, output="<b>", ax=ax)
    values = classifier.pred_contribs(X)[:, 1]
    assert len(ax.collections) == X.shape[1]
    for name, dots in zip(lines_of(ax), ax.collections, strict=True):
        assert np.array_equal(dots.get_offsets()[:, 0], values[:, list(X).index(name)])


def test_dots_are_blue_for_low_values_orange_for_high_ones_and_grey_for_missing_ones(ax):
    rows = [[0], [0], [0], [1e9], [np.nan]]
    dots = plot.shap_summary(bonsai.train(STUMP, rows, range(5)), rows, ax=ax).collections[0]
    assert list(map(to_hex, dots.get_facecolors())) == [*[style.DOWN] * 3, style.UP, style.FAINT]


def test_the_summary_of_several_classes_stacks_their_mean_sizes(classifier, ax):
    sizes = np.abs(classifier.pred_contribs(X)[:, :, :-1]).mean(axis=0)
    order = np.argsort(-sizes.sum(axis=0))
    assert widths(plot.shap_summary(classifier, X, ax=ax)) == pytest.approx(sizes[:, order].ravel())


def test_a_waterfall_leads_from_the_expected_score_to_that_of_the_likeliest_class(classifier, ax):
    row = int(np.argmax(Y))
    plot.waterfall(classifier, X, row, top=2, ax=ax)
    expected, score = (
        classifier.pred_contribs(X)[row, 2, -1],
        classifier.predict(X, raw=True)[row, 2],
    )
    assert ax.get_title("left") == f"Row {row} · class _high"
    assert [bar.get_x() for bar in ax.patches] == pytest.approx(
        np.cumsum([expected, *widths(ax)])[:3]
    )
    assert expected + sum(widths(ax)) == pytest.approx(score)
    assert lines_of(ax)[-2:] == ["3 other columns", "this row"]


def test_calibration_and_confusion_count_by_weight():
    rows, labels = (
        [[0], [0], [0], [0], [1], [1], [1], [1]],
        ["n", "n", "n", "y", "n", "y", "y", "y"],
    )
    model = bonsai.train(STUMP | {"objective.name": "logloss"}, rows, labels)
    given, (left, right) = {"sample_weight": [1, 1, 0, 2, 1, 3, 3, 3]}, Figure().subplots(1, 2)
    curve = plot.calibration(model, rows, labels, ax=left, **given).lines[0]
    assert curve.get_xdata() == pytest.approx(model.predict([[0], [1]]))
    assert curve.get_ydata() == pytest.approx([2 / 4, 9 / 10])
    assert words(plot.confusion(model, rows, labels, ax=right, **given)) == ["2", "1", "2", "9"]


def test_predictions_and_errors_are_those_of_one_target():
    targets, (left, right) = np.column_stack([Y, 100 - Y]), Figure().subplots(1, 2)
    model = bonsai.train(FEW, X, targets)
    pairs = np.column_stack([model.predict(X)[:, 1], targets[:, 1]])
    dots = plot.predictions(model, X, targets, output=1, ax=left).collections[0].get_offsets()
    assert sorted(dots.tolist()) == sorted(pairs.tolist())
    bars = plot.errors(model, X, targets + 50, output=1, ax=right).patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(1)
    assert sum(bar.get_height() * bar.get_center()[0] for bar in bars) == pytest.approx(-50, abs=2)


@pytest.mark.filterwarnings("ignore:no tree found a split")
@pytest.mark.parametrize("cell", [np.nan, -1.7e308, 7.0])
def test_one_row_and_no_split_can_be_drawn(cell):
    model, axes = bonsai.train(FEW, [[cell]], [3.0]), Figure().subplots(7)
    plot.importance(model, ax=axes[0])
    plot.tree(model, ax=axes[1])
    plot.shap_summary(model, [[cell]], ax=axes[2])
    plot.waterfall(model, [[cell]], ax=axes[3])
    plot.partial_dependence(model, [[cell]], 0, ax=axes[4])
    plot.errors(model, [[cell]], [3.0], ax=axes[5])
    plot.predictions(model, [[cell]], [3.0], ax=axes[6])
    assert {"0.0%", "cover 1", "this row"} <= set(rendered(axes[0]))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m: plot.importance(bonsai.BonsaiRegressor()), "or a fitted estimator"),
        (lambda m: plot.importance(m, top=0), "top is 0, but must be a whole number of at least 1"),
        (lambda m: plot.tree(m, 30), "index is 30, but must be a whole number from 0 to 29"),
        (lambda m: plot.learning_curves(m), "a fit needs an eval_set"),
        (lambda m: plot.partial_dependence(m, X, "bilt"), "no column 'bilt'.*'built'"),
        (lambda m: plot.shap_summary(m, X, output=0), "must be one of .*'<b>', '_high'"),
        (lambda m: plot.shap_summary(m, X[:0]), "X has no rows"),
        (lambda m: plot.waterfall(m, X, 300), "row is 300, but .* from 0 to 299"),
        (lambda m: plot.waterfall(m, X[["built"]]), "lacks the column"),
        (lambda m: plot.errors(m, X, KINDS), "drawn by calibration or confusion"),
        (lambda m: plot.confusion(m, X, KINDS[1:]), "299"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_empty_figure(classifier, draw, message):
    before = pyplot.get_fignums()
    with pytest.raises(ValueError, match=message):
        draw(classifier)
    assert pyplot.get_fignums() == before
