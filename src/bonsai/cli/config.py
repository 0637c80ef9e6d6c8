"""TOML configs, and `--set`."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final, NamedTuple

OPTIONS_TABLE: Final = "fit"


class Config(NamedTuple):
    """The parameters by their full keys, and defaults for the options of `bonsai fit`."""

    params: dict[str, Any]
    options: dict[str, Any]
    path: Path | None = None


def read_config(path: Path) -> Config:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as problem:
        raise ValueError(f"{path}: it is not valid TOML: {problem}") from None
    options = tables.pop(OPTIONS_TABLE, {})
    if not isinstance(options, dict):
        raise ValueError(f"{path}: {OPTIONS_TABLE} must be a table, [{OPTIONS_TABLE}]")
    params: dict[str, Any] = {}
    for section, table in tables.items():
        is_table = isinstance(table, dict) and "." not in section
        params |= {f"{section}.{k}": x for k, x in table.items()} if is_table else {section: table}
    return Config(params, {key.replace("-", "_"): x for key, x in options.items()}, path)


def overridden(params: dict[str, Any], settings: Iterable[str]) -> dict[str, Any]:
    """The parameters after each `key=value`. The values stay text, which `train` reads."""
    params = dict(params)
    for setting in settings:
        key, equals, value = map(str.strip, setting.partition("="))
        if not equals:
            raise ValueError(f"--set takes key=value, such as tree.max_depth=8, not {setting!r}")
        params[key] = value
    return params
