"""`bonsai.Dataset`, with its ways to and from the disk."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from bonsai import fast
from bonsai.fast.batches import read_batches
from bonsai.fast.data import Loaded
from bonsai.fast.room import checked_room
from bonsai.reference.data import EvalSet
from bonsai.reference.params import GivenParams, parse_params

AnyPath = str | os.PathLike[str]


class Dataset(fast.Dataset):
    __doc__ = fast.Dataset.__doc__

    @classmethod
    def from_files(
        cls,
        paths: AnyPath | Iterable[AnyPath],
        y: str | Iterable[str] | None = None,
        *,
        sample_weight: str | None = None,
        offset: str | None = None,
        group: str | None = None,
        ignore: str | Iterable[str] = (),
        categorical: str | Iterable[str] = (),
        memory: float | None = None,
        cache: AnyPath | None = None,
        progress: bool | None = None,
        **dialect: Any,
    ) -> Self:
        """A dataset whose features stay in Parquet or CSV files, which must then stay as they are.

        Args:
            paths: A file, a folder of files, or a list of those. Their rows follow one another.
            y: The name of the labels' column, or a list of names for several targets.
            sample_weight: The name of the weights' column.
            offset: The name of the offsets' column.
            group: The name of the query ids' column.
            ignore: Further columns that are no features.
            categorical: Columns of categories, whatever they look like.
            memory: The bytes that bins may take. By default, most of what is free.
            cache: The folder from which bins are memory-mapped if they would take more.
            progress: Whether to show a bar. By default a long pass does, where somebody sees it.
            dialect: How text is read, as on the command line: `separator`, `missing` and so on.
        """
        from bonsai.files.chain import Chain
        from bonsai.files.features import examples_in
        from bonsai.files.queries import query_ids
        from bonsai.files.source import checked_dialect

        room = checked_room(memory, cache)
        chain = Chain(list(map(Path, listed(paths))), checked_dialect(dialect), room, progress)
        roles = {"y": listed(y), "sample_weight": listed(sample_weight), "offset": listed(offset)}
        rows = examples_in(chain, roles, listed(ignore) + listed(group), listed(categorical))
        return cls.of(rows._replace(group=query_ids(chain, group)) if group else rows)

    @classmethod
    def from_batches(
        cls,
        batches: Any,
        *,
        memory: float | None = None,
        cache: AnyPath | None = None,
        progress: bool | None = None,
    ) -> Self:
        """A dataset whose features are asked for again, a batch at a time, in every pass.

        `batches` is a function that returns an iterator, or else a collection. A batch is a tuple
        `(X, y)`, an `EvalSet`, or features alone. The other arguments are those of `from_files`.
        """
        return cls.of(read_batches(batches, checked_room(memory, cache), progress))

    def save(self, path: AnyPath, params: GivenParams = ()) -> None:
        """Write the bins and all that goes with each row, for fits that bin as `params` does."""
        from bonsai.files import binned

        rows = EvalSet(self.table, self.y, self.sample_weight, self.offset, self.group)
        binned.save(Path(path), rows, parse_params(params))

    @classmethod
    def load(
        cls, path: AnyPath, *, memory: float | None = None, cache: AnyPath | None = None
    ) -> Self:
        """Open what `save` wrote. `memory` and `cache` are those of `from_files`."""
        from bonsai.files import binned

        return cls.of(binned.load(Path(path), checked_room(memory, cache)))

    @classmethod
    def of(cls, rows: EvalSet) -> Self:
        return cls(**rows._replace(X=Loaded(rows.X))._asdict())


def listed(given: Any) -> list[Any]:
    """None, one name or path, or several."""
    return [given] if isinstance(given, str | os.PathLike) else [] if given is None else list(given)
