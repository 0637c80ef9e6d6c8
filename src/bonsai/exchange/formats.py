"""Which module reads a file, and which writes one."""

import os
import re
from importlib import import_module
from typing import Any, Final

from bonsai.exchange import from_lightgbm, from_xgboost
from bonsai.fast import Model
from bonsai.fast.model_file import decode as decode_our_own
from bonsai.reference import model_file
from bonsai.reference.forest import Forest
from bonsai.reference.model import BaseModel
from bonsai.reference.parsing import choice

FORMATS: Final = ("onnx", "xgboost", "lightgbm")
BLANK: Final = rb"(?:\xef\xbb\xbf)?\s*"  # what an editor may put first
READERS: Final = {
    BLANK + rb'\{\s*"(?:learner|version)"': from_xgboost.decode,
    BLANK + rb"tree\s": from_lightgbm.decode,
}
SAVE_XGBOOST: Final = "call XGBoost's save_model with a name that ends in .json"
LOOKALIKES: Final = {
    rb"\{L\0|binf": f"it is a binary model of XGBoost; {SAVE_XGBOOST}",
    rb'booster\[|\[\s*\{\s*"nodeid"': f"it is a dump, which lacks the base score; {SAVE_XGBOOST}",
    rb'\{\s*"name":\s*"tree"': "it is a dump of LightGBM; call LightGBM's save_model",
    rb"\x80[\x02-\x05]": "it is a pickle, which could run code; save the model with its own call",
    rb"\x08[\x03-\x1f]\x12": "it is ONNX, which bonsai writes but does not read",
    rb"\xff\xfe|\xfe\xff": "it is UTF-16; save it as UTF-8",
}


def export(model: Any, path: str | os.PathLike[str], format: str) -> None:
    """Write a model, or a fitted estimator's, as `onnx`, `xgboost` (JSON) or `lightgbm` (text).

    What the format cannot express is a `ValueError` that names it, and then nothing is written.
    """
    try:
        writer = import_module(f"bonsai.exchange.to_{choice(*FORMATS)(format)}")
    except ValueError as problem:
        raise ValueError(f"format is {format!r:.60}, but {problem}") from None
    fitted = getattr(model, "model_", model)
    if not isinstance(fitted, BaseModel):
        raise ValueError(f"model must be a model or a fitted estimator, not {type(model).__name__}")
    try:
        model_file.write_atomically(path, writer.encode(fitted.forest))
    except ValueError as problem:
        raise ValueError(f"cannot export the model as {format}: {problem}") from None


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file: bonsai's own, XGBoost's JSON or LightGBM's text, whatever its name."""
    return Model(model_file.read_forest(path, decode), {})


def decode(content: bytes) -> Forest:
    """The forest in a file of any format that we read. Its first bytes tell which."""
    for opening, reader in READERS.items():
        if re.match(opening, content):
            try:
                return reader(content)
            except KeyError as problem:
                raise ValueError(f"the field {problem!s:.60} is missing") from None
            except (TypeError, AttributeError, IndexError, OverflowError) as problem:
                raise ValueError(f"a field is malformed ({problem})") from None
    for opening, reason in LOOKALIKES.items():
        model_file.require(not re.match(opening, content), reason)
    return decode_our_own(content)
