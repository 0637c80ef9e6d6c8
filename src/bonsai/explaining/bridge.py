"""`bonsai.to_shap`."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsai.explaining.sample import Sample
from bonsai.explaining.subject import model_of, output_keys
from bonsai.explaining.words import category_text, cell_text


def to_shap(model: Any, X: Any, *, n_threads: int | None = None) -> Any:
    """The SHAP values of `X` as a `shap.Explanation`, for that package's plots.

    Its shape is rows × columns, and × outputs if there are several. `data` holds numbers, and
    `display_data` the categories and dates that some of those stand for.
    """
    try:
        shap = import_module("shap")
    except ImportError as problem:
        raise ImportError(f"to_shap needs the shap package: pip install shap ({problem})") from None
    sample = Sample.of(model_of(model), X)
    totals = sample.contributions(n_threads).transpose(0, 2, 1)
    is_single = totals.shape[2] == 1
    totals = totals[:, :, 0] if is_single else totals
    return shap.Explanation(
        totals[:, :-1],
        base_values=totals[:, -1],
        data=sample.cells,
        display_data=displayed(sample),
        feature_names=sample.model.feature_names,
        output_names=None if is_single else list(map(str, output_keys(sample.model))),
    )


def displayed(sample: Sample) -> NDArray[np.object_] | None:
    """The cells with text for all that is no plain number, or None if all are."""
    columns = sample.model.forest.columns
    if all(column.kind == "number" for column in columns):
        return None
    shown = sample.cells.astype(object)
    for place, values in sample.categories().items():
        shown[:, place] = list(map(category_text, values))
    for place, column in enumerate(columns):
        if column.kind in ("time", "duration"):
            shown[:, place] = [cell_text(column, value) for value in shown[:, place]]
    return shown
