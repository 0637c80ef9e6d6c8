"""The kernels' source, and what it declares, so that the host states none of it a second time."""

import re
from pathlib import Path
from typing import Final, NamedTuple

FILES: Final = (
    *("../scalar.h", "warp.cuh", "table.cu", "binning.cu", "objectives.cu", "summation.cu"),
    *("sampling.cu", "tree.cuh", "histogram.cu", "split.cu", "partition.cu", "grow.cu"),
    *("renewal.cu", "predict.cu"),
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
SIZES: Final = {"u8": 1, "int": 4, "i64": 8, "double": 8} | {
    name: int(size) for name, size in re.findall(r"SIZE_OF\((\w+), (\d+)\);", SOURCE)
}
STRUCTS: Final = {
    name: declarations(body, ";")
    for name, body in re.findall(r"struct (\w+) \{(.*?)\};", SOURCE, re.S)
}
KERNELS: Final = {
    name: Signature(int(CONSTANTS.get(threads, threads)), declarations(parameters, ","))
    for threads, name, parameters in re.findall(
        r"^KERNEL\((\w+)\) (\w+)\((.*?)\)", SOURCE, re.S | re.M
    )
}
