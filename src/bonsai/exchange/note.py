"""What an exported file keeps for which its format has no place: true names, and class labels.

The note is one line of ASCII JSON, where the other library ignores it.
"""

import json
from dataclasses import replace
from typing import Final

from bonsai.exchange.draft import checked_columns, objective_of, parsed_json
from bonsai.reference.classes import CLASSIFIERS
from bonsai.reference.forest import Forest
from bonsai.reference.model_file import require

KEY: Final = "bonsai"


def note_of(forest: Forest) -> str:
    names = [column.name for column in forest.columns]
    return json.dumps({"feature_names": names, "classes": forest.objective.classes})


def with_note(forest: Forest, text: str | None) -> Forest:
    """The forest with what its file's note says, if there is one."""
    if text is None:
        return forest
    note, objective = parsed_json(text), forest.objective
    if note["classes"] and objective.name in CLASSIFIERS:
        objective = objective_of(objective.name, classes=note["classes"])
    names = note["feature_names"]
    is_apt = len(names) == len(forest.columns) and objective.n_outputs == len(forest.base_scores)
    require(is_apt, "the note that bonsai left in it is about another model")
    columns = [old._replace(name=name) for old, name in zip(forest.columns, names, strict=True)]
    return replace(forest, objective=objective, columns=checked_columns(columns))
