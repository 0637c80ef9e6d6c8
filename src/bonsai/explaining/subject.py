"""What a user asks to have explained: a model, one of its outputs, one of its columns."""

from typing import Any

from bonsai.fast import Model
from bonsai.reference.dump import output_name
from bonsai.reference.forest import Category
from bonsai.reference.parsing import suggestion, to_integer


def model_of(given: Any) -> Model:
    """A model, or that of a fitted estimator."""
    model = getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise ValueError(
            f"model is a {type(given).__name__}, but must be a bonsai.Model or a fitted estimator"
        )
    return model


def output_keys(model: Model) -> list[Category]:
    """What a user calls each output by: its class, its quantile, or its name or position."""
    objective, n_outputs = model.forest.objective, len(model.forest.base_scores)
    return model.classes[-n_outputs:] or objective.output_keys


def output_place(model: Model, output: Category) -> int:
    keys = output_keys(model)
    if output not in keys:
        raise ValueError(f"output is {output!r:.60}, but must be one of {keys!r:.200}")
    return keys.index(output)


def output_title(model: Model, place: int) -> str:
    """An output in words, or nothing where a regression has only one."""
    if model.classes:
        return f"class {output_keys(model)[place]}"
    return output_name(model.forest.objective, place) if len(model.forest.base_scores) > 1 else ""


def column_place(model: Model, column: int | str) -> int:
    """A column's position, from that or from its name."""
    names = model.feature_names
    if not isinstance(column, str):
        return whole_number("column", column, 0, len(names) - 1)
    if column not in names:
        raise ValueError(f"the model has no column {column!r:.60}{suggestion(column, names)}")
    return names.index(column)


def whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    """A checked argument."""
    whole = to_integer(value)
    if whole is None or whole < least or (most is not None and whole > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} is {value!r:.60}, but must be a whole number {allowed}")
    return whole
