"""`bonsai.to_shap`, with the real `shap` package."""

import sys

import numpy as np
import pytest
import shap
from matplotlib import pyplot

import bonsai
from bonsai.reference.forest import Node

from .support import FEW, houses, labels_for, table


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_the_values_are_those_of_shaps_own_tree_explainer():
    X, y = table(300, 5)
    X = X.astype(np.float32).astype(np.float64)  # shap rounds its input so
    model = bonsai.train(FEW | {"tree.max_depth": 8}, X, y)

    def as_shap_takes_it(tree):
        nodes = Node(*map(np.array, zip(*tree.nodes, strict=True)))
        return {
            "children_left": nodes.left,
            "children_right": nodes.right,
            "children_default": np.where(nodes.missing_left, nodes.left, nodes.right),
            "features": nodes.feature,
            "thresholds": nodes.threshold,
            "values": tree.rate * nodes.value[:, None],
            "node_sample_weight": nodes.cover.astype(float),
        }

    trees = list(map(as_shap_takes_it, model.forest.trees))
    X[::7, 0] = np.nan
    expected = shap.TreeExplainer({"trees": trees}).shap_values(X, check_additivity=False)
    assert bonsai.to_shap(model, X).values == pytest.approx(expected, abs=1e-12)


def test_a_frame_goes_into_shaps_plots_with_its_own_names_and_values():
    X, y = houses()
    X = X.set_axis(["size", "zone", "built", "waited", "noise"], axis=1)
    estimator = bonsai.BonsaiRegressor(n_iters=20).fit(X, y)
    X.loc[0, "zone"] = "unseen"
    explanation = bonsai.to_shap(estimator, X[X.columns[::-1]])
    scores = explanation.base_values + explanation.values.sum(axis=1)
    assert scores == pytest.approx(estimator.predict(X))

    shap.plots.waterfall(explanation[0], show=False)
    labels = " ".join(tick_labels(pyplot.gcf().axes[0].yaxis))
    assert "unseen = zone" in labels
    assert f"{X['built'][0]:%Y-%m-%d} = built" in labels.replace("−", "-")
    for draw in (shap.plots.beeswarm, shap.plots.bar):
        pyplot.figure()
        draw(explanation, show=False)
        assert set(tick_labels(pyplot.gcf().axes[0].yaxis)) == set(X)
    shap.plots.scatter(explanation[:, "zone"], show=False)
    assert set(tick_labels(pyplot.gcf().axes[0].xaxis)) >= set(X["zone"][1:])


@pytest.mark.parametrize("n_rows", [1, 3, 60], ids=["one row", "all three sizes alike", "many"])
def test_a_class_is_picked_by_its_label(n_rows):
    X, y = table()
    labels = np.array(["a", "b", "c"])[labels_for("softmax", y)]
    model = bonsai.train(FEW | {"objective.name": "softmax"}, X, labels)
    explanation, totals = bonsai.to_shap(model, X[:n_rows]), model.pred_contribs(X[:n_rows])
    assert explanation.shape == (n_rows, 3, 3)
    assert np.array_equal(explanation[:, :, "b"].values, totals[:, 1, :-1])
    assert np.array_equal(explanation[:, "f0", 2].values, totals[:, 2, 0])
    assert explanation[0, :, 2].base_values == totals[0, 2, -1]
    assert shap.plots.waterfall(explanation[0, :, 2], show=False).figure.axes[0].patches


def test_without_the_package_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match="pip install shap"):
        bonsai.to_shap(None, None)
