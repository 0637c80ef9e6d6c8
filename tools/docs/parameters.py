"""Writes the tables of `docs/parameters.md` from `reference/params.py`. `make docs` runs it."""

import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path

from bonsai.cli.describe import range_of
from bonsai.reference.params import FIELDS, Params

PAGE = Path(__file__).resolve().parents[2] / "docs/parameters.md"
HEAD = "| Key | Default | Values | Meaning |\n|---|---|---|---|\n"
TABLE = re.compile(r"^(<!-- (\w+)\.\*.*-->\n\n)(?:\|.*\n)*", re.MULTILINE)


def meanings() -> dict[str, str]:
    """The docstring under each field of `Params`, which Python itself does not keep."""
    found = {}
    (definition,) = ast.parse(inspect.getsource(Params)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


def row(key: str, meanings: dict[str, str]) -> str:
    name, default = FIELDS[key].name, FIELDS[key].default
    if name not in meanings:
        raise ValueError(f"Params.{name} needs a docstring that says what it means")
    shown = ", ".join(map(str, default)) if isinstance(default, tuple) else default
    return f"| `{key}` | `{shown}` | {range_of(key)} | {meanings[name]} |\n"


def with_tables(page: str) -> str:
    """The page, with a fresh table under each comment that names a section, as `tree.*` does."""
    known = meanings()

    def table(old: re.Match[str]) -> str:
        rows = (row(key, known) for key in FIELDS if key.startswith(f"{old[2]}."))
        return old[1] + HEAD + "".join(rows)

    return TABLE.sub(table, page)


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text("utf-8")), "utf-8")
