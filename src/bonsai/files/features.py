"""The features in a chain of files, as a table that reads them again for every pass."""

from collections.abc import Collection, Iterator
from typing import Any, Final

import pyarrow as pa

from bonsai.fast.data import read_table, without_frame
from bonsai.fast.streamed import Streamed
from bonsai.fast.survey import Survey, joined, survey_of
from bonsai.fast.table import Table
from bonsai.files.chain import Chain
from bonsai.files.vocabulary import vocabularies
from bonsai.reference.data import EvalSet
from bonsai.reference.forest import Column, Precision
from bonsai.reference.schema import Field
from bonsai.reference.table import check_shape

PLAIN_TYPES: Final[dict[str, Precision]] = {  # of Arrow; their values need no look
    "float": "float32",
    **dict.fromkeys(("double", "bool", "int8", "int16", "int32", "uint8", "uint16"), "float64"),
}


class TypedReader:
    """A `streamed.Reader` of files whose columns have types of their own."""

    def __init__(self, chain: Chain, names: list[str]) -> None:
        self.chain, self.names = chain, names

    def __call__(self, positions: list[int]) -> Iterator[Table]:
        return (piece for _, piece in self.pieces([self.names[i] for i in positions]))

    def pieces(self, names: list[str]) -> Iterator[tuple[int, Table]]:
        for row, stored in self.chain.batches(names):
            typed = self.typed(stored, row)
            try:
                piece = read_table(typed)
            except ValueError as problem:
                raise ValueError(f"{self.source_of(row)}: {problem}") from None
            yield row, piece

    def typed(self, stored: pa.Table, first_row: int) -> pa.Table:
        return stored

    def source_of(self, row: int) -> str:
        return str(self.chain.paths[self.chain.index_of(row)])

    def fields(self) -> dict[str | None, Field]:
        """Each column's field, from the files' schemas where they tell, and else from a pass."""
        types: dict[str, set[Precision | None]] = {name: set() for name in self.names}
        for index in range(len(self.chain.paths)):
            parquet: Any = self.chain.member(index).source
            for column in parquet.file.schema_arrow:
                types.get(column.name, set()).add(PLAIN_TYPES.get(str(column.type)))
        fields: dict[str | None, Field] = {
            name: Field(name, only)
            for name, (only, *others) in types.items()
            if only and not others
        }
        survey: Survey = []
        if rest := [name for name in self.names if name not in fields]:
            for row, piece in self.pieces(rest):
                survey = joined(survey, survey_of(piece, self.source_of(row), row))
        return fields | {one.field.name: one.field for one in survey}


class TextReader(TypedReader):
    """The same for files of text, which are read as if they were one file that fits in memory."""

    def __init__(self, chain: Chain, names: list[str], declared: Collection[str]) -> None:
        super().__init__(chain, names)
        self.vocabularies = vocabularies(chain, names, declared)

    def typed(self, stored: pa.Table, first_row: int) -> pa.Table:
        def convert(name: str, texts: pa.ChunkedArray) -> pa.ChunkedArray:
            if name in self.vocabularies:
                return self.vocabularies[name].read(texts)
            return self.chain.spelling.as_trained(texts, Column(name, "float64"))

        return self.chain.converted(stored, convert, first_row)

    def fields(self) -> dict[str | None, Field]:
        fields: dict[str | None, Field] = {name: Field(name, "float64") for name in self.names}
        for name, vocabulary in self.vocabularies.items():
            fields[name] = survey_of(read_table(pa.table({name: vocabulary.values})), "", 0)[
                0
            ].field
        return fields


def features_in(chain: Chain, names: list[str], declared: Collection[str]) -> Streamed:
    """Some columns as a table. Those that are `declared` hold categories, even if of numbers."""
    check_shape((0, len(names)))
    reader = TextReader(chain, names, declared) if chain.is_untyped else TypedReader(chain, names)
    fields = reader.fields()
    for name in declared:
        if name in fields and fields[name].kind == "number":
            fields[name] = fields[name]._replace(kind="category")
    if len(chain.starts) <= len(chain.paths):
        chain.whole(names[:1])  # to count the rows
    return Streamed(reader, tuple(fields[name] for name in names), chain.n_rows, chain.room)


def examples_in(
    chain: Chain, roles: dict[str, list[str]], ignored: list[str], declared: list[str]
) -> EvalSet:
    """The files as rows to train on. `roles` has the columns of `y`, the weights and offsets."""
    roles = {role: [chain.find(x, f"for {role}") for x in names] for role, names in roles.items()}
    vectors = [name for names in roles.values() for name in names]
    if len(set(vectors)) < len(vectors):
        raise ValueError("y, sample_weight and offset must name different columns")
    others = {*vectors, *(chain.find(name, "to ignore") for name in ignored)}
    declared = [chain.find(name, "to make categorical") for name in declared]
    features = chain.features(others)
    rest = chain.inferred(chain.whole(vectors), declared) if vectors else None
    chain.check_filled(rest, vectors)
    given = {role: without_frame(rest.select(x), role) for role, x in roles.items() if x and rest}
    return EvalSet(features_in(chain, features, declared), **{"y": None, **given})
