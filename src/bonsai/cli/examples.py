"""Labelled rows from a file: which column plays which part, and what the target asks for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bonsai.cli.messages import listed, say
from bonsai.fast import Model
from bonsai.fast.cpu.threads import allowed_threads
from bonsai.fast.data import Loaded
from bonsai.fast.room import Room, free_memory
from bonsai.fast.table import Table
from bonsai.fast.targets import named
from bonsai.files.chain import Chain
from bonsai.files.columns import TRUTH
from bonsai.files.features import features_in
from bonsai.files.libsvm import LibSvm
from bonsai.files.numbers import count, matches
from bonsai.files.queries import query_ids
from bonsai.files.reader import DataFile
from bonsai.files.source import Dialect, is_text
from bonsai.reference.classes import CLASSIFIERS
from bonsai.reference.data import EvalSet
from bonsai.reference.forest import Category, Column, Kind
from bonsai.reference.params import parse_params

MOST_NUMBERED_CLASSES: Final = 30
LEAST_ROWS_A_CLASS: Final = 10  # on average; with fewer, small whole numbers are just numbers


class Roles(NamedTuple):
    """The columns that are no features."""

    target: Sequence[str]
    weight: str | None
    offset: str | None
    ignore: Sequence[str]
    group: str | None = None

    def groups(self, file: DataFile) -> list[str]:
        """The heading of the queries, if there is one."""
        return [file.find(self.group, "for --group")] if self.group else []

    def of_model(self, model: Model) -> "Roles":
        """With the model's own targets, in its order, unless the user names other columns."""
        if not self.target or sorted(self.target) == sorted(model.target_names):
            return self._replace(target=model.target_names)
        return self

    def headings(self, file: DataFile) -> dict[str, str]:
        """The heading for each column that `train` takes, under the name that its errors use."""
        targets = {f"column {place} of y": name for place, name in enumerate(self.target)}
        if len(targets) < 2:
            targets = {"y": self.target[0] if self.target else "target"}
        wanted = {
            **{role: (name, "for --target") for role, name in targets.items()},
            "sample_weight": (self.weight, "for --weight"),
            "offset": (self.offset, "for --offset"),
        }
        found = {role: file.find(name, why) for role, (name, why) in wanted.items() if name}
        taken = [*found.values(), *self.groups(file)]
        if len(set(taken)) < len(taken):
            raise ValueError("--target, --weight, --offset and --group must name different columns")
        return found


class Labelled(NamedTuple):
    """A file's rows as `train` takes them."""

    file: DataFile
    headings: dict[str, str]
    rows: EvalSet

    def with_queries(self, roles: Roles, objective: str) -> "Labelled":
        """The rows with their queries, if they are to be ranked."""
        if objective != "lambdarank":
            if roles.group:
                raise ValueError(f"--group is for ranking, and has no effect on {objective}")
            return self
        return self._replace(rows=self.rows._replace(group=query_ids(self.file, roles.group)))

    def located(self, problem: ValueError) -> ValueError:
        """A complaint about a row of `y`, `sample_weight` or `offset`, in the file's terms."""
        found = re.fullmatch(
            r"(\w+|column \d+ of y) (holds .*?),? in row (\d+)([,;] .*)", str(problem)
        )
        if not found or found[1] not in self.headings:
            message = str(problem).replace("without an eval_set", "without --valid")
            target = repr(self.headings["y"]) if "y" in self.headings else "--target"
            return ValueError(re.sub(r"^y\b", lambda _: target, message))
        return self.file.mistake(int(found[3]), self.headings[found[1]], found[2] + found[4])


@contextmanager
def blaming(main: Labelled, valid: Sequence[Labelled] = ()) -> Iterator[None]:
    """Let the learner's errors name files, lines and columns."""
    try:
        yield
    except ValueError as problem:
        if valid and (found := re.fullmatch(r"eval_set (\d+): (.*)", str(problem))):
            raise valid[int(found[1])].located(ValueError(found[2])) from None
        raise main.located(problem) from None


def open_file(
    path: Path, dialect: dict[str, Any], threads: int | None, columns: Sequence[Column] = ()
) -> DataFile:
    """A data file, read with no more threads than the learner has."""
    pa.set_cpu_count(threads or allowed_threads())
    return DataFile(path, Dialect(**dialect), columns)


def open_training_data(
    path: Path, dialect: dict[str, Any], threads: int | None, room: Room
) -> DataFile:
    """A file to read whole. A folder, or a file that might not fit, is a `Chain` instead."""
    memory = free_memory() / 2 if room.memory is None else room.memory
    if not path.is_dir():
        file = open_file(path, dialect, threads)
        if file.source.memory_to_read() <= memory:
            return file
    pa.set_cpu_count(threads or allowed_threads())
    say(f"reading {path} in pieces, a few times over")
    return Chain([path], Dialect(**dialect), room, None)


def number_column(name: str) -> Column:
    return Column(name, "float64")


def as_vector(values: pa.ChunkedArray) -> Any:
    """Words as a list, and numbers as an array."""
    if is_text(values):
        distinct = pc.unique(values := values.cast(pa.string()))
        return distinct.to_numpy(zero_copy_only=False)[pc.index_in(values, distinct)].tolist()
    if pa.types.is_temporal(values.type) or pa.types.is_nested(values.type):
        raise ValueError(f"a target, weight or offset cannot hold values of type {values.type}")
    return values.cast(pa.float64(), safe=False).to_numpy()


def targets_in(headings: dict[str, str]) -> dict[str, str]:
    return {role: name for role, name in headings.items() if role.endswith("y")}


def labelled(file: DataFile, headings: dict[str, str], X: Any, rest: pa.Table) -> Labelled:
    file.check_filled(rest, headings.values())
    vectors = {role: as_vector(rest[name]) for role, name in headings.items()}
    if "y" not in vectors:
        vectors["y"] = np.column_stack([vectors.pop(role) for role in targets_in(headings)])
    return Labelled(file, headings, EvalSet(X, **vectors))


def for_training(
    file: DataFile, roles: Roles, categorical: Sequence[str], given: dict[str, Any]
) -> tuple[Labelled, dict[str, Any]]:
    """The training rows, and the parameters with all that the file decides."""
    checked = parse_params(given)
    headings = roles.headings(file)
    others = {*headings.values(), *(file.find(name, "to --ignore") for name in roles.ignore)}
    features = file.features(others.union(roles.groups(file)))
    wished = [*categorical, *(by_name(x, features) for x in checked.categorical or ())]
    declared = [file.find(name, "to make categorical") for name in wished]

    held = [] if isinstance(file, Chain) or isinstance(file.source, LibSvm) else features
    stored = file.whole([*held, *headings.values()], declared)
    targets = list(targets_in(headings).values())
    free = targets if len(targets) == 1 else []  # several targets are numbers, and one may be text
    table = file.inferred(stored.select([*held, *free]), declared)
    rest = {name: table[name] for name in free}
    for name in headings.values():
        if name not in free:
            rest[name] = file.as_trained(stored, {name: number_column(name)})[name]
        elif is_truth(stored[name]) and given.get("objective.name", "logloss") in CLASSIFIERS:
            rest[name] = truth_labels(rest[name])
    if isinstance(file.source, LibSvm):
        X = file.source.sparse(features, has_names=True)
    elif isinstance(file, Chain):
        X = Loaded(features_in(file, features, declared))
    else:
        X = table.select(held)
    examples = labelled(file, headings, X, pa.table(rest))

    if "objective.name" not in given and (roles.group or file.source.has_query_ids):
        say("chose lambdarank, as the rows have queries; --set objective.name=... overrides it")
        given = given | {"objective.name": "lambdarank"}
    if free:
        params = given | objective_for(examples, rest[free[0]], given)
    else:
        params = {"objective.name": "mse"} | given
        examples = examples._replace(rows=examples.rows._replace(y=named(examples.rows.y, targets)))
    params.pop("data.categorical", None)
    if coded := [name for name in dict.fromkeys(declared) if name in features]:
        params["data.categorical"] = coded
    return examples.with_queries(roles, params["objective.name"]), params


def is_truth(stored: pa.ChunkedArray) -> bool:
    """Whether a target is `true` and `false`, which as classes keep those labels."""
    if not is_text(stored):
        return bool(pa.types.is_boolean(stored.type))
    words = pc.utf8_trim_whitespace(pc.unique(stored[:1000].cast(pa.string())))
    return count(matches(words, TRUTH)) == len(words)


def truth_labels(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values if is_text(values) else values.cast(pa.bool_()).cast(pa.string())


def by_name(column: int | str, features: list[str]) -> str:
    """A feature's name, from its name or position."""
    is_position = column not in features and str(column).isdecimal()
    return features[int(column)] if is_position and int(column) < len(features) else str(column)


def objective_for(
    examples: Labelled, target: pa.ChunkedArray, given: dict[str, Any]
) -> dict[str, Any]:
    """The objective and the classes, where the user has left them open."""
    name, has_words = examples.headings["y"], is_text(target)
    target = target.cast(pa.string()) if has_words else pa.array(examples.rows.y)
    n_values = pc.count_distinct(target).as_py()
    values = sorted(pc.unique(target).to_pylist()) if n_values <= 10_000 else []
    if has_words and n_values > max(MOST_NUMBERED_CLASSES, len(target) / 2):
        raise ValueError(
            f"the target {name!r} holds {n_values:,} different texts in {len(target):,} rows, "
            f"such as {target[0].as_py()!r:.60}; it must hold numbers or class labels"
        )
    objective = given.get("objective.name")
    if objective is None:
        is_numbering = (
            2 < n_values <= min(MOST_NUMBERED_CLASSES, len(target) / LEAST_ROWS_A_CLASS)
            and values in (list(range(n_values)), list(range(1, n_values + 1)))
            and "offset" not in examples.headings
        )
        is_many = has_words or is_numbering
        objective = "logloss" if n_values == 2 else "softmax" if is_many else "mse"
        holds = "numbers" if objective == "mse" else f"the classes {listed(map(label, values))}"
        say(f"chose {objective}, as {name!r} holds {holds}; --set objective.name=... overrides it")

    has_classes = objective == "softmax" or (objective == "logloss" and n_values == 2)
    are_own = has_words or len(values) < 2 or values == list(range(n_values))
    if has_classes and not are_own and "objective.classes" not in given:
        return {"objective.name": objective, "objective.classes": values}
    return {"objective.name": objective}


def label(value: Category) -> Category:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def columns_like(examples: Labelled) -> tuple[tuple[Column, ...], list[Category]]:
    """What a validation file must match before there is a model: the columns, and the classes."""

    def column_like(name: str, values: pa.ChunkedArray) -> Column:
        if is_text(values) or pa.types.is_null(values.type):
            words = pc.unique(values.cast(pa.string())).drop_null().to_pylist()
            return Column(name, "float64", "category", tuple(words))
        kind: Kind = "time" if pa.types.is_temporal(values.type) else "number"
        return Column(name, "float64", "duration" if pa.types.is_duration(values.type) else kind)

    X, y = examples.rows.X, examples.rows.y
    classes = list(set(y)) if isinstance(y, list) else []
    if isinstance(X, Loaded):
        return tuple(streamed_column(X.table, i) for i in range(X.table.n_columns)), classes
    return tuple(map(column_like, X.column_names, X.columns)), classes


def streamed_column(table: Table, position: int) -> Column:
    """`column_like`, for a table that is sparse or is read in pieces."""
    field = table.fields[position]
    if any(isinstance(level, str) for level in field.levels):
        return Column(str(field.name), "float64", "category", tuple(table.tally(position)))
    return Column(str(field.name), "float64", "number" if field.is_coded else field.kind)


def for_measuring(
    file: DataFile, roles: Roles, columns: tuple[Column, ...], classes: Sequence[Category]
) -> Labelled:
    """Rows with their labels, read as those of training were."""
    headings = roles.headings(file)
    features = file.headings(columns, {*headings.values(), *roles.ignore, *roles.groups(file)})
    if taken := [name for name in targets_in(headings).values() if name in features]:
        raise ValueError(f"{taken[0]!r} is one of the model's features; pass its --target")
    rest = {name: number_column(name) for name in headings.values()}
    if "y" in headings and any(isinstance(value, str) for value in classes):
        rest[headings["y"]] = Column(headings["y"], "float64", "category", tuple(classes))
    return labelled(file, headings, *file.whole_for(features, rest))
