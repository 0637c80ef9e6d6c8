"""What is measured: suites of cases, each a table, settings and the libraries that take part."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tables import Generated, Parquet, RankedParquet, Scattered, Table

OURS = "bonsai"
EVERYONE = (
    OURS,
    "hessboost",
    "bonsai-cpp",
    "lightgbm-quantized",
    "lightgbm",
    "xgboost",
    "scikit-learn",
    "catboost",
)


@dataclass(frozen=True)
class Settings:
    """What every library is asked for. Each adapter translates it."""

    objective: str = "mse"
    trees: int = 100
    grower: str = "depthwise"
    depth: int = 6
    leaves: int = 0  # the most of a leafwise tree
    vector_leaves: bool = False
    rate: float = 0.1
    bins: int = 255
    l2: float = 1.0
    min_leaf: int = 20
    min_hessian: float = 0.001
    huber_delta: float = 1.0
    quantile_alpha: float = 0.9
    tweedie_power: float = 1.5
    subsample: float = 1.0
    goss: bool = False  # with everyone's default rates, 0.2 and 0.1
    drop_rate: float = 0.0  # of DART, with XGBoost's weights and half of the rounds skipped
    custom: bool = False  # whether `mse` is given as a Python function
    feature_fraction: float = 1.0
    rising_columns: int = 0  # the first so many are constrained to be monotone
    weights: bool = False
    eval_set: bool = False
    exact: bool = False
    gpu: bool = False
    frame: str = ""  # the library whose table holds the features, if they are no array
    estimator: bool = False

    def needs(self) -> set[str]:
        """The abilities that a library must have to take part."""
        used = {
            self.grower: self.grower != "depthwise",
            "vector_leaves": self.vector_leaves,
            "subsample": self.subsample < 1.0,
            "goss": self.goss,
            "dart": self.drop_rate > 0.0,
            "custom": self.custom,
            "feature_fraction": self.feature_fraction < 1.0,
            "monotone": self.rising_columns > 0,
            "weights": self.weights,
            "eval_set": self.eval_set,
            "exact": self.exact,
            "gpu": self.gpu,
            "frame": bool(self.frame),
            "estimator": self.estimator,
        }
        return {self.objective} | {name for name, is_used in used.items() if is_used}

    @property
    def most_leaves(self) -> int:
        return self.leaves or 1 << self.depth

    def directions(self, columns: int) -> list[int]:
        """The monotone constraint of each column."""
        return [int(column < self.rising_columns) for column in range(columns)]


@dataclass(frozen=True)
class Case:
    """The first of `libraries` is the one that the others are compared with."""

    name: str
    table: Table
    settings: Settings = Settings()
    libraries: tuple[str, ...] = EVERYONE
    threads: int | None = None  # None leaves it to the command line
    busy_core: bool = False
    own_settings: Settings | None = None  # the first library's, where it takes another way

    def settings_of(self, library: str) -> Settings:
        is_first = library == self.libraries[0]
        return self.own_settings if self.own_settings and is_first else self.settings


@dataclass(frozen=True)
class Contrast:
    """One case's fit time over another's, for the same library."""

    numerator: str
    denominator: str
    meaning: str


@dataclass(frozen=True)
class Suite:
    name: str
    target: str
    cases: tuple[Case, ...]
    contrasts: tuple[Contrast, ...] = ()
    worst_first: bool = False


LOGLOSS = Settings("logloss")

TALL = Case("tall", Generated(1_000_000, 30, "binary"), LOGLOSS)
DEEP = Case("deep", Generated(1_000_000, 24), Settings(depth=8))
SMALL = Case("small", Generated(15_000, 14), Settings(trees=300))

CORE = Suite(
    "core",
    "2× the fastest peer in geometric mean, 1.3× on every case, loss within 1.5% of XGBoost's",
    (
        TALL,
        DEEP,
        Case("many-columns", Generated(400_000, 100)),
        Case("mixed", Generated(600_000, 50, features="mixed")),
        Case("wide", Generated(20_000, 900), Settings(trees=50)),
        SMALL,
    ),
)

MEDIUM = Generated(300_000, 30)
OUTLIERS = replace(MEDIUM, label="heavy-tailed")

FEATURES = Suite(
    "features",
    "ahead of the fastest peer that does the same",
    (
        Case("mae", OUTLIERS, Settings("mae")),
        Case("huber", OUTLIERS, Settings("huber")),
        Case("quantile", OUTLIERS, Settings("quantile")),
        Case("poisson", replace(MEDIUM, label="count"), Settings("poisson")),
        Case("weights", MEDIUM, Settings(weights=True)),
        Case("bernoulli", MEDIUM, Settings(subsample=0.5)),
        Case("feature-fraction", MEDIUM, Settings(feature_fraction=0.5)),
        Case("monotone", MEDIUM, Settings(rising_columns=3)),
        Case("eval-set", MEDIUM, Settings(eval_set=True)),
    ),
)


def small_and_large(
    name: str, settings: Settings, peers: tuple[str, ...], label: str = "real"
) -> tuple[Case, Case]:
    small, large = Generated(15_000, 14, label), replace(MEDIUM, label=label)
    return (
        Case(f"{name}-small", small, settings, (OURS, *peers)),
        Case(f"{name}-large", large, settings, (OURS, *peers)),
    )


def with_vector_leaves(name: str, table: Table, trees: int) -> Case:
    """LightGBM grows a tree for each class. One for all is deeper, and takes larger steps."""
    theirs = Settings("softmax", trees=trees)
    ours = replace(theirs, vector_leaves=True, trees=trees // 3, depth=12, rate=0.3, l2=0.1)
    return Case(name, table, theirs, (OURS, "lightgbm"), own_settings=ours)


LEAFWISE = Settings(grower="leafwise", depth=64)
LIGHTGBMS = ("lightgbm-quantized", "lightgbm")
LEAFWISE_PEERS = ("hessboost", "bonsai-cpp", *LIGHTGBMS)
RANKING = Settings("lambdarank")
RANKING_PEERS = ("hessboost", "xgboost", *LIGHTGBMS)
LONG_QUERIES = replace(MEDIUM, label="grades", query_rows=6_000, held_out=300_000)
DART = Settings(drop_rate=0.1)

LEARNER = Suite(
    "learner",
    "2× the fastest peer (2× CatBoost when oblivious, 4× LightGBM with vector leaves), and a loss"
    " within 1.5% of that peer's",
    (
        *small_and_large("leafwise-31", replace(LEAFWISE, leaves=31), LEAFWISE_PEERS),
        *small_and_large("leafwise-255", replace(LEAFWISE, leaves=255), LEAFWISE_PEERS),
        *small_and_large("oblivious", Settings(grower="oblivious"), ("catboost",)),
        *small_and_large("goss", Settings(goss=True), ("bonsai-cpp", *LIGHTGBMS)),
        *small_and_large("tweedie", Settings("tweedie"), ("hessboost", *LIGHTGBMS), "claims"),
        *small_and_large("lambdarank", RANKING, RANKING_PEERS, "grades"),
        Case("lambdarank-long", LONG_QUERIES, RANKING, (OURS, *RANKING_PEERS)),
        *small_and_large("dart", DART, ("hessboost", "bonsai-cpp", "xgboost", "lightgbm")),
        *small_and_large("custom", Settings(custom=True), ("hessboost", "lightgbm")),
        with_vector_leaves("vector-large", Generated(100_000, 16, "26 classes"), trees=30),
    ),
)

EXACT = Suite(
    "exact",
    "2× XGBoost's exact method",
    tuple(
        Case(name, table, Settings(objective, trees=30, exact=True), (OURS, "xgboost"))
        for name, table, objective in (
            ("exact-tall", Generated(200_000, 20, "binary"), "logloss"),
            ("exact-mixed", Generated(100_000, 35, features="mixed"), "mse"),
            ("exact-small", Generated(15_000, 14), "mse"),
        )
    ),
)

SCATTERED = Scattered(200_000, 20_000, density=0.002)
REAL_ENTRIES = replace(SCATTERED, real=True)
FEW_ENTRIES = Scattered(10_000, 2_000, density=0.01, skew=True)
ON_SPARSE = (OURS, "hessboost", "xgboost")  # LightGBM takes over a minute on the large tables
ON_FLAGS = (OURS, "xgboost")  # hessboost finds no split in a matrix whose entries are all 1

SPARSE = Suite(
    "sparse",
    "1.5× the fastest peer, in no more memory, and a loss within 1.5% of that peer's",
    (
        Case("sparse-ones", SCATTERED, Settings(), ON_FLAGS),
        Case("sparse-real", REAL_ENTRIES, Settings(trees=4), ON_SPARSE),
        Case("sparse-words", replace(REAL_ENTRIES, skew=True), Settings(trees=4), ON_SPARSE),
        Case("sparse-small", FEW_ENTRIES, Settings(), (*ON_FLAGS, "lightgbm")),
    ),
)


def scaling(*bases: Case) -> Suite:
    """Each base case on two threads and on one, on a tenth of its rows, and beside a busy core."""
    cases: list[Case] = []
    contrasts: list[Contrast] = []
    for base in bases:
        assert isinstance(base.table, Generated)
        two = replace(base, name=f"{base.name}-2-threads", libraries=(OURS,), threads=2)
        one = replace(two, name=f"{base.name}-1-thread", threads=1)
        tenth = replace(two, name=f"{base.name}-tenth", table=base.table.times(0.1))
        busy = replace(two, name=f"{base.name}-busy-core", busy_core=True)
        cases += [two, one, tenth, busy]
        contrasts += [
            Contrast(one.name, two.name, "gain from a second thread"),
            Contrast(two.name, tenth.name, "cost of ten times the rows"),
            Contrast(busy.name, one.name, "two threads, one core busy, against one thread"),
        ]
    target = "1.8× from a second thread, at most 11× for ten times the rows, memory within budget"
    return Suite("scaling", target, tuple(cases), tuple(contrasts))


def interfaces(*bases: Case) -> Suite:
    """Each base case by `train` on an array, on each library's frame, and by the estimator."""
    ways: dict[str, dict[str, Any]] = {
        **{library: {"frame": library} for library in ("pandas", "polars", "pyarrow")},
        "estimator": {"estimator": True},
        "estimator-pandas": {"estimator": True, "frame": "pandas"},
    }
    cases: list[Case] = []
    contrasts: list[Contrast] = []
    for base in bases:
        cases.append(plain := replace(base, name=f"{base.name}-array", libraries=(OURS,)))
        for way, changes in ways.items():
            name, settings = f"{base.name}-{way}", replace(base.settings, **changes)
            cases.append(replace(plain, name=name, settings=settings))
            contrasts.append(Contrast(name, plain.name, "against `train` on an array"))
    target = "a frame or an estimator takes at most 10% more time than `train` on an array"
    return Suite("interfaces", target, tuple(cases), tuple(contrasts))


INTERFACES = interfaces(Case("medium", MEDIUM), SMALL)

MYPYC = Suite(
    "mypyc",
    "5× the interpreter",
    tuple(
        Case(name, table, settings, ("bonsai-mypyc", "bonsai-reference"), threads=1)
        for name, table, settings in (
            ("mypyc-mse", Generated(10_000, 10, held_out=5_000), Settings(trees=10)),
            (
                "mypyc-logloss",
                Generated(10_000, 14, "binary", "mixed", held_out=5_000),
                Settings("logloss", trees=10),
            ),
        )
    ),
)


def corners(size: str, rows: int, trees: int) -> Suite:
    """Tables and settings that nothing was tuned to, at one size."""
    table, plain = Generated(rows, 22, held_out=min(rows, 100_000)), Settings(trees=trees)
    binary, logloss = replace(table, label="binary"), replace(plain, objective="logloss")
    few_trees = replace(plain, trees=max(2, trees // 10))
    wide = replace(table, rows=min(rows, 20_000), columns=3_000)
    classes = replace(table, label="26 classes")
    cases = {
        "narrow": (replace(table, columns=4), plain),
        "wide": (wide, few_trees),
        "shallow": (binary, replace(logloss, depth=3)),
        "deep": (table, replace(plain, depth=12)),
        "classes": (classes, replace(few_trees, objective="softmax")),
        "constant": (replace(table, columns=60, features="mostly constant"), plain),
        "missing": (replace(binary, features="mostly missing"), logloss),
        "one-hot": (replace(binary, columns=120, features="one-hot"), logloss),
        "sorted": (replace(table, sorted_rows=True), plain),
        "float64-fortran": (replace(table, dtype="float64", fortran_order=True), plain),
        "categories": (replace(table, categories=30), replace(plain, frame="pandas")),
        "many-categories": (replace(table, categories=2_000), replace(plain, frame="pandas")),
        "eval-set": (binary, replace(logloss, eval_set=True)),
        "quantile": (table, replace(plain, objective="quantile", weights=True)),
        "sampled": (table, replace(plain, subsample=0.7, feature_fraction=0.7)),
        "leafwise": (table, replace(LEAFWISE, trees=trees, leaves=100)),
    }
    named = tuple(Case(f"{name}-{size}", *case) for name, case in cases.items())
    target = "2× the fastest peer in geometric mean, and 1.3× on every case"
    return Suite(f"corners-{size}", target, named, worst_first=True)


CORNERS = (corners("1k", 1_000, 100), corners("100k", 100_000, 100), corners("5m", 5_000_000, 20))

ON_GPU = ("bonsai-cuda", "bonsai-cpp-cuda", "hessboost-cuda", "xgboost-cuda", "xgboost-cuda-frugal")

GPU = Suite(
    "gpu",
    "2× the fastest peer, less device memory than XGBoost, 2× XGBoost in predicting a million rows"
    " that are on the card, and a first fit under a second slower than the next",
    tuple(
        Case(name, table, Settings(objective, depth=8, gpu=True), ON_GPU)
        for name, table, objective in (
            ("gpu-huge", Generated(16_000_000, 128), "mse"),
            ("gpu-large", Generated(4_000_000, 128, "binary"), "logloss"),
            ("gpu-tall", Generated(1_000_000, 30, "binary", held_out=1_000_000), "logloss"),
            ("gpu-mixed", Generated(4_000_000, 50, features="mixed"), "mse"),
        )
    ),
)

SUITES = (
    CORE,
    FEATURES,
    LEARNER,
    EXACT,
    SPARSE,
    scaling(TALL, DEEP),
    INTERFACES,
    MYPYC,
    *CORNERS,
    GPU,
)

OBJECTIVE_OF_TASK = {
    "regression": "mse",
    "binary": "logloss",
    "multiclass": "softmax",
    "poisson": "poisson",
}


def suites_with(folder: Path) -> list[Suite]:
    """All suites and that of the folder's tables. Its `letter` and `rank_small` join `learner`."""
    path = folder / "letter.parquet"
    more = [with_vector_leaves("vector-letter", Parquet(path), trees=100)] if path.exists() else []
    if (path := folder / "rank_small.parquet").exists():
        more.append(Case("lambdarank-real", RankedParquet(path), RANKING, (OURS, *RANKING_PEERS)))
    learner = replace(LEARNER, cases=(*LEARNER.cases, *more))
    return [*(learner if suite is LEARNER else suite for suite in SUITES), real_tables(folder)]


def real_tables(folder: Path) -> Suite:
    """A case for each NAME.parquet whose `task` in the folder's index.json has an objective."""
    index = json.loads((folder / "index.json").read_text())
    cases = tuple(
        Case(
            name,
            Parquet(folder / f"{name}.parquet"),
            Settings(OBJECTIVE_OF_TASK[entry["task"]], frame="pandas"),
        )
        for name, entry in index.items()
        if entry["task"] in OBJECTIVE_OF_TASK
    )
    target = (
        "with categories or several classes, 2× the fastest peer, and a loss no worse than"
        " LightGBM's in geometric mean"
    )
    return Suite("data", target, cases)
