"""The options that several commands share."""

import codecs
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final, TypeVar

import click

from bonsai.reference.parsing import suggestion

F = TypeVar("F", bound=Callable[..., Any])
INPUT: Final = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT: Final = click.Path(dir_okay=False, readable=False, path_type=Path)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def column(name: str, help: str, multiple: bool = False) -> Callable[[F], F]:
    repeat = " Repeat it for several." if multiple else ""
    return click.option(name, metavar="COLUMN", multiple=multiple, help=help + repeat)


def check_separator(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", r"\t") else value
    if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n'):
        raise click.BadParameter("it must be one ASCII character, or the word tab")
    return value


def check_encoding(_: click.Context, __: click.Parameter, value: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), value)
    except LookupError:
        raise click.BadParameter(f"{value!r} is no text encoding; try cp1252 or utf-16") from None
    return codecs.lookup(value).name


def load_config(context: click.Context, _: click.Parameter, path: Path | None) -> Any:
    """Read a config before the other options, whose defaults it may hold."""
    from bonsai.cli.config import Config, read_config

    config = read_config(path) if path else Config({}, {})
    known = {option.name: option for option in context.command.params if option.name != "config"}
    context.default_map = {}
    for key, value in config.options.items():
        if key not in known:
            raise ValueError(
                f"{path}: [fit] has no option {key!r}{suggestion(key, map(str, known))}"
            )
        items = [str(item) for item in (value if isinstance(value, list) else [value])]
        if not known[key].multiple and len(items) != 1:
            raise ValueError(f"{path}: {key} in [fit] takes one value, not {value!r}")
        context.default_map[key] = items if known[key].multiple else items[0]
    return config


model = click.option("--model", type=INPUT, required=True, help="The model file.")
data = click.option("--data", type=INPUT, required=True, help="CSV, TSV, Parquet or LibSVM.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
threads = click.option("--threads", type=click.IntRange(1, 1024), help="[default: all allowed]")
backend = click.option("--backend", default="auto", help="auto, cpu, cuda, mypyc or reference.")
offset = column("--offset", "A number to add to each row's raw score.")
ignore = column("--ignore", "A column that is no feature.", multiple=True)

roles = together(
    column("--target", "The label, by default `target`.", multiple=True),
    column("--weight", "Each row's weight."),
    offset,
    ignore,
    column("--group", "Each row's query, for ranking.  [default: LibSVM's qid]"),
)
settings = together(
    click.option(
        "-c", "--config", type=INPUT, is_eager=True, callback=load_config, help="A TOML config."
    ),
    click.option(
        "--set",
        "settings",
        metavar="KEY=VALUE",
        multiple=True,
        help="A parameter, over the config's. `bonsai params` lists them.",
    ),
)
dialect = together(
    click.option("--separator", metavar="CHAR", callback=check_separator, help="Between cells."),
    click.option(
        "--header-line",
        type=click.IntRange(0),
        metavar="N",
        help="The line of the column names. 0 says there is none, and names them f0, f1, ...",
    ),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Day or month first."),
    click.option(
        "--missing", metavar="WORD", multiple=True, help="A word for missing. Repeatable."
    ),
    click.option("--not-missing", metavar="WORD", multiple=True, help="A value, such as NA."),
    click.option("--encoding", default="utf-8", callback=check_encoding, help="[default: utf-8]"),
)
