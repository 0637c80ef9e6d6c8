"""What the commands write: whole or not at all, never over an input, and with text as text."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from bonsai.cli.messages import printable
from bonsai.files.numbers import count, matches

FORMULA: Final = r"^(?:\s*[-=+@＝＋－＠]|[\t\r\n])"
NUMBER: Final = r"^[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?$"
CONTROL: Final = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
NEEDS_QUOTES: Final = r'[",;\t\n]'


def check_output(path: Path | None, others: Iterable[Path | None]) -> None:
    """Refuse, before any work, a file that cannot be written or that is one of the others."""
    if path is None:
        return
    target = Path(os.path.realpath(path))
    for other in filter(None, others):
        is_there = path.exists() and other.exists()
        if path.samefile(other) if is_there else target == Path(os.path.realpath(other)):
            raise ValueError(f"writing {path} would overwrite {other}; choose another name")
    if path.exists() and not path.is_file():
        return
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {target.parent}")
    if not os.access(target.parent, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")


@contextmanager
def writing(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    """A writer to standard output, or to a file that takes its place once all went well."""
    if path is None:
        yield sys.stdout.buffer.write
    elif path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as stream:
            yield stream.write
    else:
        target = Path(os.path.realpath(path))
        scratch = target.with_name(f".bonsai-{secrets.token_hex(8)}.tmp")
        try:
            with scratch.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, scratch)
                yield stream.write
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def csv_lines(columns: Sequence[pa.Array]) -> bytes:
    """Rows of CSV. A number has the fewest digits that give its bits back."""
    lines = pc.binary_join_element_wise(*map(as_cells, columns), ",")
    return "".join([f"{line}\n" for line in lines.to_pylist()]).encode()


def as_cells(values: pa.Array) -> pa.Array:
    """Values as a spreadsheet or a terminal will show them, and not obey them."""
    if pa.types.is_nested(values.type):
        raise ValueError(f"a column of type {values.type} cannot be written as CSV")
    texts = pc.fill_null(values.cast(pa.string()), "")
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return texts
    if count(matches(texts, CONTROL)):
        lines = (text.replace("\r\n", "\n").split("\n") for text in texts.to_pylist())
        shown = pa.array(["\n".join(map(printable, parts)) for parts in lines])
        texts = pc.if_else(matches(texts, CONTROL), shown, texts)
    is_formula = pc.and_not(matches(texts, FORMULA), matches(texts, NUMBER))
    texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(matches(texts, NEEDS_QUOTES), quoted, texts)
