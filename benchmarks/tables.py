"""The data of a benchmark: seeded generated tables, and real ones from Parquet files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Column = Callable[[Generator, int], Array]

BATCH_ROWS = 100_000
BATCH_CELLS = 30_000_000  # so a wide table's batch has fewer rows
FEWEST_ROWS = 500
INFORMATIVE_COLUMNS = 24


class Data(NamedTuple):
    """Training rows, held-out rows, and the rows whose prediction is timed.

    The features are stored as arrays, with categories as their codes. `Adapter.staged` may make
    frames of them.
    """

    X: Any
    y: Array
    weights: Array
    X_test: Any
    y_test: Array
    X_batch: Any
    levels: Array  # each column's number of categories, or 0
    sizes: Array = np.zeros(0, int)  # of the queries, which are runs of rows
    sizes_test: Array = np.zeros(0, int)

    @property
    def queries(self) -> Array:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def n_classes(self) -> int:
        return int(max(self.y.max(), self.y_test.max())) + 1

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name, array in self._asdict().items():
            if isinstance(array, np.ndarray):
                np.save(folder / f"{name}.npy", array)
            else:
                import_module("scipy.sparse").save_npz(folder / name, array, compressed=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Arrays in memory, with the features read-only so that a library may borrow them."""
        arrays = {path.stem: np.load(path).copy("K") for path in folder.glob("*.npy")}
        for array in arrays.values():
            array.setflags(write=array.ndim == 1)
        for path in folder.glob("*.npz"):
            arrays[path.stem] = import_module("scipy.sparse").load_npz(path)
        return cls(**arrays)


def normal(rng: Generator, n: int) -> Array:
    return rng.standard_normal(n)


def sometimes(rng: Generator, values: Array, share: float, otherwise: float) -> Array:
    return np.where(rng.random(len(values)) < share, values, otherwise)


MIXED: Sequence[Column] = (
    normal,
    lambda rng, n: rng.random(n) < 0.2,  # a flag
    lambda rng, n: rng.integers(0, 8, n),  # a code
    lambda rng, n: rng.poisson(3.0, n),  # a count
    lambda rng, n: rng.lognormal(0.0, 1.0, n),  # skewed
    lambda rng, n: sometimes(rng, rng.exponential(1.0, n), 0.1, 0.0),  # mostly zero
    lambda rng, n: sometimes(rng, normal(rng, n), 0.7, np.nan),  # partly missing
)
MOSTLY_MISSING: Sequence[Column] = (lambda rng, n: sometimes(rng, normal(rng, n), 0.1, np.nan),)


def in_turn(kinds: Sequence[Column]) -> Callable[[Generator, Array], None]:
    """Fills a table's columns with each kind in turn."""

    def fill(rng: Generator, X: Array) -> None:
        for index, column in enumerate(X.T):
            column[:] = kinds[index % len(kinds)](rng, len(X))

    return fill


def one_hot(rng: Generator, X: Array, levels: int = 20) -> None:
    """Each run of `levels` columns spells one category, whose k-th level has frequency 1/k."""
    frequencies = 1.0 / np.arange(1, levels + 1)
    for first in range(0, X.shape[1], levels):
        group = X[:, first : first + levels]
        codes = rng.choice(levels, len(X), p=frequencies / frequencies.sum())
        group[:] = codes[:, None] == np.arange(group.shape[1])


FEATURES: dict[str, Callable[[Generator, Array], None]] = {
    "normal": in_turn([normal]),
    "mixed": in_turn(MIXED),
    "mostly missing": in_turn(MOSTLY_MISSING),
    "one-hot": one_hot,
    "mostly constant": in_turn([normal, *[lambda rng, n: np.ones(n)] * 4]),
}

# The first three rise, so that a monotone constraint on a table's first three columns is true.
EFFECTS: Sequence[Callable[[Array], Array]] = (
    lambda z: np.clip(z, -3.0, 3.0),
    lambda z: np.tanh(2.0 * z),
    lambda z: np.where(z > 0.5, 1.0, -0.5),
    lambda z: np.sin(1.5 * z),
    lambda z: np.minimum(np.abs(z), 3.0) - 0.8,
)


def claims(rng: Generator, score: Array) -> Array:
    """The sum of a Poisson number of exponential amounts: Tweedie's law of power 1.5."""
    scale = np.exp(0.3 * score)
    return np.asarray(rng.gamma(rng.poisson(0.5 * scale), scale))


def graded(rng: Generator, score: Array, n_classes: int = 26) -> Array:
    """Classes of equal size, by the rank of the noisy score."""
    ranks = (score + 0.1 * normal(rng, len(score))).argsort().argsort()
    return ranks * n_classes // len(score)


LABELS: dict[str, Callable[[Generator, Array], Array]] = {
    "real": lambda rng, score: score + 0.5 * normal(rng, len(score)),
    "heavy-tailed": lambda rng, score: score + 0.5 * rng.standard_t(3, len(score)),
    "binary": lambda rng, score: 2.0 * score + rng.logistic(size=len(score)) > 0.0,
    "count": lambda rng, score: rng.poisson(np.exp(0.5 + 0.5 * score)),
    "claims": claims,
    "grades": lambda rng, score: np.digitize(score + normal(rng, len(score)), [0, 1.2, 2.2, 3]),
    "26 classes": graded,
}


def standardised(values: Array) -> Array:
    """Mean 0 and deviation 1, with 0 for what is missing."""
    centred = np.nan_to_num(values - np.nanmean(values, dtype=np.float64))
    return np.asarray(centred / (centred.std() or 1.0))


def true_score(X: Array) -> Array:
    """Effects of falling strength, and joint effects of neighbours.

    Each joint effect shows in either column alone. Whether a greedy tree finds a pure
    interaction such as x1·x2 is luck, which would drown the difference between libraries.
    """
    stride = max(1, X.shape[1] // INFORMATIVE_COLUMNS)
    score, previous = np.zeros(len(X)), np.zeros(len(X))
    for rank, column in enumerate(X.T[::stride][:INFORMATIVE_COLUMNS]):
        effect = EFFECTS[rank % len(EFFECTS)](standardised(column))
        score += (effect + ((effect > 0.0) & (previous > 0.0))) / (1.0 + 0.3 * rank)
        previous = effect
    return standardised(score)


def split(rng: Generator, X: Array, y: Array, n_train: int, n_batch: int) -> Data:
    """The first rows train and the rest are held out, repeated if need be to fill the batch."""
    X, y = np.ascontiguousarray(X), y.astype(np.float32)
    weights = rng.gamma(4.0, 0.25, n_train).astype(np.float32)
    batch = np.resize(X[n_train:], (n_batch, X.shape[1]))
    levels = np.zeros(X.shape[1], int)
    return Data(X[:n_train], y[:n_train], weights, X[n_train:], y[n_train:], batch, levels)


def with_categories(rng: Generator, data: Data, n_levels: int) -> Data:
    """The data with every other column cut into levels, whose codes are then shuffled."""
    for column in range(0, data.X.shape[1], 2):
        cuts = np.quantile(data.X[:, column], np.linspace(0, 1, n_levels + 1)[1:-1])
        codes = rng.permutation(n_levels)
        for X in (data.X, data.X_test, data.X_batch):
            X[:, column] = codes[cuts.searchsorted(X[:, column])]
        data.levels[column] = n_levels
    return data


def query_sizes(rng: Generator, n_rows: int, mean: int) -> Array:
    """Runs of rows, from half to one and a half times the mean."""
    ends = rng.integers(mean // 2, mean * 3 // 2 + 1, 2 * n_rows // mean + 1).cumsum()
    return np.diff([0, *ends[ends < n_rows], n_rows])


def scaled(rows: int, scale: float) -> int:
    return max(min(rows, FEWEST_ROWS), round(rows * scale))


def batch_rows(rows: int, columns: int, scale: float) -> int:
    return scaled(min(rows, BATCH_CELLS // columns), min(scale, 1.0))


@dataclass(frozen=True)
class Generated:
    """A table that is the same on every run. Its batch is its held-out rows."""

    rows: int
    columns: int
    label: str = "real"
    features: str = "normal"
    dtype: str = "float32"
    fortran_order: bool = False
    sorted_rows: bool = False
    held_out: int = BATCH_ROWS
    query_rows: int = 100
    categories: int = 0  # if not 0, every other column holds so many, in no order

    def times(self, factor: float) -> Self:
        return replace(self, rows=round(self.rows * factor))

    def build(self, scale: float) -> Data:
        rng = np.random.default_rng(self.columns)
        n_train = scaled(self.rows, scale)
        n_test = batch_rows(self.held_out, self.columns, scale)
        X = np.empty((n_train + n_test, self.columns), self.dtype, order="F")
        FEATURES[self.features](rng, X)
        if self.sorted_rows:
            X[:n_train, 0].sort()  # the columns are independent, so this is a sort of the rows
        data = split(rng, X, LABELS[self.label](rng, true_score(X)), n_train, n_test)
        sizes = [query_sizes(rng, n_rows, self.query_rows) for n_rows in (n_train, n_test)]
        data = data._replace(sizes=sizes[0], sizes_test=sizes[1])
        if self.categories:
            data = with_categories(rng, data, self.categories)
        if self.fortran_order:
            return Data(*(np.asfortranarray(array) for array in data))
        return data


@dataclass(frozen=True)
class Scattered:
    """A CSR matrix. Under `skew` column k has entries in proportion to 1 / (k + 20), like words."""

    rows: int
    columns: int
    density: float
    real: bool = False  # or else every entry is 1
    skew: bool = False

    def build(self, scale: float) -> Data:
        rng = np.random.default_rng(self.columns)
        n_train, n_test = scaled(self.rows, scale), scaled(BATCH_ROWS, min(scale, 1.0))
        shape, width = (n_train + n_test, self.columns), round(self.density * self.columns)
        shares = (np.arange(self.columns) + 20.0) ** -float(self.skew)
        columns = rng.choice(self.columns, shape[0] * width, p=shares / shares.sum())
        starts = np.arange(shape[0] + 1) * width
        X = import_module("scipy.sparse").csr_matrix(
            (np.ones(len(columns), np.float32), columns, starts), shape
        )
        X.sum_duplicates()
        X.data[:] = rng.lognormal(0.0, 0.5, X.nnz) if self.real else 1.0
        effects = normal(rng, self.columns) / (1.0 + 0.01 * np.arange(self.columns))
        y = LABELS["real"](rng, standardised(X @ effects)).astype(np.float32)
        training, held_out = X[:n_train], X[n_train:]
        levels = np.zeros(self.columns, int)
        return Data(
            training, y[:n_train], np.ones(n_train), held_out, y[n_train:], held_out, levels
        )


@dataclass(frozen=True)
class Parquet:
    """A file with a `target` column: shuffled, a fifth held out. Text is categories."""

    path: Path

    def read(self) -> Any:
        return import_module("pyarrow.parquet").read_table(self.path)

    def build(self, scale: float) -> Data:
        table = self.read()
        if "target" not in table.column_names:
            raise SystemExit(f"{self.path} has no column named 'target'")
        rng = np.random.default_rng(0)
        rows = rng.permutation(len(table))[: scaled(len(table), scale)]
        columns, levels = zip(*map(numbers, table.drop_columns("target").columns), strict=True)
        X, y = np.column_stack(columns)[rows], numbers(table["target"])[0][rows]
        n_batch = batch_rows(BATCH_ROWS, X.shape[1], scale)
        return split(rng, X, y, len(rows) * 4 // 5, n_batch)._replace(levels=np.array(levels))


@dataclass(frozen=True)
class RankedParquet(Parquet):
    """A file of numbers with a `qid` column too. Every fifth query is held out."""

    def build(self, scale: float) -> Data:
        table = self.read()
        queries = np.unique(table["qid"], return_inverse=True)[1]
        rows, sizes = np.lexsort((queries, queries % 5 == 4)), np.bincount(queries)
        is_held = np.arange(len(sizes)) % 5 == 4
        X = np.column_stack([numbers(x)[0] for x in table.drop_columns(["target", "qid"]).columns])
        y, n_batch = numbers(table["target"])[0], batch_rows(BATCH_ROWS, X.shape[1], scale)
        data = split(np.random.default_rng(0), X[rows], y[rows], sizes[~is_held].sum(), n_batch)
        return data._replace(sizes=sizes[~is_held], sizes_test=sizes[is_held])


def numbers(column: Any) -> tuple[Array, int]:
    """An Arrow column as float32, with NaN for null, and its number of categories."""
    values = column.combine_chunks()
    if values.type in ("string", "large_string"):
        values = values.dictionary_encode()
    codes = getattr(values, "indices", values).to_numpy(zero_copy_only=False)
    return np.asarray(codes, np.float32), len(getattr(values, "dictionary", ()))


def as_frame(X: Array, levels: Array, library: str) -> Any:
    """The array as a table of pandas, polars or pyarrow, with its codes as categories."""
    pandas, columns = import_module("pandas"), {}
    for index, (column, n_levels) in enumerate(zip(X.T, levels, strict=True)):
        if n_levels:
            codes = np.nan_to_num(column, nan=-1).astype(np.int32)
            column = pandas.Categorical.from_codes(codes, [f"c{i}" for i in range(n_levels)])
        columns[f"x{index}"] = column
    frame = pandas.DataFrame(columns)
    if library == "polars":
        return import_module(library).from_pandas(frame)
    return import_module(library).table(frame) if library == "pyarrow" else frame


Table = Generated | Scattered | Parquet
