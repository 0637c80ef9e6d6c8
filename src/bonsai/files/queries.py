"""The queries of a file's rows, for ranking."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bonsai.files.reader import DataFile
from bonsai.files.source import is_text


def query_ids(file: DataFile, column: str | None) -> Any:
    """A number for each row's query. Ids are compared as they are stored, so none is rounded."""
    if column:
        name = file.find(column, "for --group")
        ids = file.whole([name], categorical=[name])[name]
    elif file.source.has_query_ids:
        name, ids = "qid", pa.chunked_array([file.source.query_ids()])
    else:
        raise ValueError(f"{file.path}: lambdarank needs each row's query; pass --group COLUMN")
    if pa.types.is_nested(ids.type):
        raise ValueError(f"{file.path}: a query id cannot be a value of type {ids.type}")
    if is_text(ids):
        ids = pc.utf8_trim_whitespace(ids.cast(pa.string()))
        ids = pc.if_else(pc.equal(ids, ""), None, ids)
    if (row := pc.index(ids.is_null(nan_is_null=True), True).as_py()) >= 0:
        raise file.mistake(row, name, "has no value, but every row needs a query")
    return pc.index_in(ids, pc.unique(ids)).to_numpy()
