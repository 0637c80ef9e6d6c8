"""The kernels' source, and what it declares, so that the host states none of it a second time."""

import re
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np

FILES: Final = (
    *("../scalar.h", "warp.cuh", "block.cuh", "table.cu", "binning.cu", "objectives.cu"),
    *("summation.cu", "sampling.cu", "bud.cuh", "partition.cu", "derivatives.cu", "goss.cu"),
    *("histogram.cu", "sparse.cu", "categories.cu", "split.cu", "splitter.cu", "grow.cu"),
    *("leaves.cu", "renewal.cu", "predict.cu", "metrics.cu", "lambdarank.cu"),
)
# A fused multiply-add rounds once where the reference rounds twice.
OPTIONS: Final = ("--std=c++17", "--fmad=false")


class Declared(NamedTuple):
    """A parameter or a field. The type of a pointer is that of what it points to."""

    name: str
    type: str
    is_pointer: bool


class Signature(NamedTuple):
    """A kernel's block size and parameters."""

    threads: int
    parameters: list[Declared]


def read(name: str) -> str:
    """A file without its comments, which need not be ASCII, but with its line numbers."""
    text = (Path(__file__).parent / name).read_text(encoding="utf-8")
    bare = re.sub(r"/\*.*?\*/", lambda comment: "\n" * comment[0].count("\n"), text, flags=re.S)
    return f'#line 1 "{name}"\n{bare}'


def declared(statement: str) -> list[Declared]:
    """The names in a statement such as `const double* cuts` or `i64 n_rows, n_tiles`."""
    kind, *names = re.findall(r"\w+", statement.strip().removeprefix("const "))
    return [Declared(name, kind, "*" in statement) for name in names]


def declarations(text: str, separator: str) -> list[Declared]:
    """The parameters of a kernel, or the fields of a struct."""
    return [one for part in text.split(separator) if part.strip() for one in declared(part)]


SOURCE: Final = "".join(map(read, FILES))

CONSTANTS: Final = {
    name: int(value) for name, value in re.findall(r"constexpr int (\w+) = (\d+);", SOURCE)
}
NUMBERS: Final = {
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "int": np.int32,
    "i64": np.int64,
    "double": np.float64,
}
SIZES: Final = {name: np.dtype(kind).itemsize for name, kind in NUMBERS.items()} | {
    name: int(size) for name, size in re.findall(r"SIZE_OF\((\w+), (\d+)\);", SOURCE)
}
STRUCTS: Final = {
    name: declarations(body, ";")
    for name, body in re.findall(
        r"^struct (?:alignas\(\d+\) )?(\w+) \{([^{]*?)\};", SOURCE, re.S | re.M
    )
}
KERNELS: Final = {
    name: Signature(int(CONSTANTS.get(threads, threads)), declarations(parameters, ","))
    for threads, name, parameters in re.findall(
        r"^KERNEL\((\w+)\) (\w+)\((.*?)\)", SOURCE, re.S | re.M
    )
}


def dtype_of(type: str) -> np.dtype[Any]:
    """A number of the source, or a struct of numbers and of such structs, as NumPy sees it."""
    if type in NUMBERS:
        return np.dtype(NUMBERS[type])
    return np.dtype([(field.name, dtype_of(field.type)) for field in STRUCTS[type]], align=True)
