"""Arrays that are already on a GPU: CuPy's, PyTorch's, and any other that speaks DLPack."""

from collections.abc import Iterable
from typing import Any

from bonsai.fast.cuda.card import open_card
from bonsai.fast.cuda.driver import load_cupy
from bonsai.fast.data import REAL_KINDS
from bonsai.fast.table import Grid, Table, is_on_gpu
from bonsai.reference.cells import precision_of
from bonsai.reference.table import check_shape


def borrow(values: Any, name: str) -> Any:
    """A CuPy array on the same memory. Its producer makes our stream wait for its pending work."""
    cupy = load_cupy()
    try:
        array = cupy.from_dlpack(values)
    except (BufferError, TypeError, RuntimeError) as problem:
        raise ValueError(
            f"{name} is on a GPU, but cannot be read by DLPack: {problem}"
        ) from problem
    if array.dtype.kind not in REAL_KINDS:
        raise ValueError(f"{name} holds {array.dtype} values; convert them to float32 or float64")
    return array


def borrow_table(X: Any) -> Table:
    """Features that stay on their card, converted there unless they are float32 or float64."""
    array = borrow(X, "X")
    check_shape(array.shape)
    precision = precision_of(array)
    if array.dtype != precision:
        with open_card(array.device.id) as card, card.allocating():
            array = array.astype(precision)  # it outlives the pool, so it is freed with the table
    return Grid(array, precision)


def resident_array(table: Table) -> Any:
    """The table's array if that is on a card, or else None."""
    return table.array if isinstance(table, Grid) and is_on_gpu(table.array) else None


def card_for(named: int | None, tables: Iterable[Table]) -> int | None:
    """The card that was named, or else the one that holds the tables, if any does."""
    for table in tables:
        if (array := resident_array(table)) is not None:
            holder: int = array.device.id
            if named not in (None, holder):
                raise ValueError(
                    f"X is on card {holder}, but the work is on card {named}; "
                    f'put all tables on one card, or pass backend="cuda:{holder}"'
                )
            named = holder
    return named
