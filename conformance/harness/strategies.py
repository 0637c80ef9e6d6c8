"""Hypothesis strategies for whole cases.

Hypothesis chooses the parameters, the shape and the kind of each column; a seed fills the cells.
Labels follow the columns, so that most trees have splits to get wrong. Every list of choices starts
with its plainest, to which a failure shrinks.
"""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from bonsai.reference.monitor import SUITABLE

from . import tables
from .cases import Case

OBJECTIVES = tuple(tables.LABELS)
SEEDS = st.integers(0, 2**32 - 1)
SIZES = (8, 13, 17, 24, 33, 48, 64, 140, 4)  # rows
CLASSES = (["no", "yes", "é", "", "a\nb"], [7, -1, 0, 3, 1], [0.5, 0.25, -2.0, 1e9, 4.0])
PRECISIONS = st.sampled_from([np.float64, np.float32])


class Function:
    """An objective whose `repr` is its source, so that a failure's script can repeat it."""

    def __init__(self, gradient, hessian):
        self.source = f"lambda y, F: ({gradient}, {hessian})"

    def __call__(self, y, scores):
        return eval(self.source)(y, scores)

    def __repr__(self):
        return self.source


FUNCTIONS = (
    Function("np.subtract(F, y).clip(-1e99, 1e99)", "np.where(np.less(F, y), 3.0, 0.7)"),
    Function("np.sign(np.subtract(F, y)).tolist()", "np.less(y, 0.5) * np.float32(0.1)"),
)


def examples(share=1.0):
    """The settings of a test that tries this share of the cases that `--effort` asks for."""
    profile = settings.get_profile("gate")
    return settings(profile, max_examples=max(2, round(share * profile.max_examples)))


def among(*values):
    return st.sampled_from(values)


def sometimes(strategy):
    """Mostly None, which leaves a parameter or an argument out."""
    return among(False, False, True).flatmap(lambda is_given: strategy if is_given else st.none())


def kind_of(kinds):
    return st.sampled_from(list(kinds)).map(kinds.get)


def category_columns(X):
    """Some of the columns whose values are small enough to be told apart as categories."""
    suitable = np.flatnonzero(~(np.abs(X) > 2.0**52).any(axis=0)).tolist()
    if not suitable:
        return st.none()
    some = st.lists(among(*suitable), min_size=1, unique=True)
    return among(st.none(), some, st.none(), st.just(suitable)).flatmap(lambda chosen: chosen)


def ordered_columns(X, params):
    return [i for i in range(X.shape[1]) if i not in params.get("data.categorical", ())]


def classes(objective):
    """Labels for as many classes as any kind of label has."""
    return among(*(labels[: 2 if objective == "logloss" else None] for labels in CLASSES))


def metrics(objective):
    names = [*SUITABLE[objective], *["ndcg@1", "map@3"] * (objective == "lambdarank")]
    return st.lists(among(*names), min_size=1, max_size=3, unique=True)


def directions(X, ordered):
    each = (among(0, 1, -1) if i in ordered else st.just(0) for i in range(X.shape[1]))
    return st.tuples(*each).map(list)


def interaction_groups(X):
    """Groups that may overlap, and may leave columns out."""
    group = st.lists(st.integers(0, X.shape[1] - 1), min_size=1, max_size=3, unique=True)
    return st.lists(group, min_size=1, max_size=3)


def given_cuts(X, ordered, max_bin):
    """Cuts on values of the data, beside them, and far beyond."""
    if not ordered:
        return st.none()
    cut = st.sampled_from([*np.unique(X[~np.isnan(X)]).tolist(), 0.1, *tables.EXTREMES.tolist()])
    cuts = st.lists(cut, max_size=min(max_bin - 1, 8))
    return st.dictionaries(among(*ordered), cuts, min_size=1, max_size=2)


# Each parameter's values, given the table and the parameters above it. None leaves it out.
# A new parameter is one more entry; a test of the gate checks that none is forgotten.
PARAMETERS = {
    "objective.name": lambda X, p: among(*OBJECTIVES),
    "objective.huber_delta": lambda X, p: only_if(
        p["objective.name"] == "huber", among(None, 0.3, 2.0, 1e-9, 1e200)
    ),
    "objective.quantile_alpha": lambda X, p: only_if(
        p["objective.name"] == "quantile",
        among(None, 0.25, (0.9, 0.1), 0.9, (0.45, 0.5, 0.55), 1 / 3, 1e-9, 1 - 2**-53),
    ),
    "objective.tweedie_power": lambda X, p: only_if(
        p["objective.name"] == "tweedie", among(None, 1.2, 1.9, 1 + 2**-52, 2 - 2**-52)
    ),
    "objective.classes": lambda X, p: only_if(
        p["objective.name"] in ("logloss", "softmax"), st.none() | classes(p["objective.name"])
    ),
    "objective.top_ranks": lambda X, p: only_if(
        p["objective.name"] == "lambdarank", among(None, 1, 3, 1000)
    ),
    "data.categorical": lambda X, p: category_columns(X),
    "booster.n_iters": lambda X, p: among(2, 1, 3, 4, 6),
    "booster.learning_rate": lambda X, p: among(1.0, 0.3, 0.5, None, 2.0),
    "booster.random_seed": lambda X, p: sometimes(st.integers(0, 2**64 - 1)),
    "booster.early_stopping_rounds": lambda X, p: sometimes(among(1, 2)),
    "booster.metrics": lambda X, p: sometimes(metrics(p["objective.name"])),
    "booster.dart_drop_rate": lambda X, p: sometimes(among(1.0, 0.5)),
    "booster.dart_skip_rate": lambda X, p: only_if("booster.dart_drop_rate" in p, among(0.0, None)),
    "tree.grower": lambda X, p: among(None, "leafwise", "depthwise", "oblivious"),
    "tree.splitter": lambda X, p: among(None, "exact", "histogram", "random"),
    "tree.vector_leaves": lambda X, p: only_if(
        p["objective.name"] == "softmax" or has_quantiles(p) or takes_targets(p),
        sometimes(st.just(True)),
    ),
    "tree.max_depth": lambda X, p: among(3, 1, 2, 4, None, 16 if is_oblivious(p) else 64),
    "tree.max_leaves": lambda X, p: only_if(not is_oblivious(p), among(None, None, 3, 2, 5, 9)),
    "tree.min_data_in_leaf": lambda X, p: st.integers(1, max(1, len(X) // 8)),
    "tree.min_child_hess": lambda X, p: among(0.0, None, 0.0, None, 0.25, 1.0, 2.0),
    "tree.min_gain_to_split": lambda X, p: sometimes(among(1e-6, 0.01, 0.1)),
    "tree.lambda_l1": lambda X, p: sometimes(among(0.01, 0.25, 1.0)),
    "tree.lambda_l2": lambda X, p: among(0.0, None, 0.1, 7.0),
    "tree.max_delta_step": lambda X, p: sometimes(among(0.0, 0.3, 1.0, 2.5)),
    "tree.feature_fraction": lambda X, p: sometimes(among(0.5, 0.75, 0.01)),
    "tree.node_feature_fraction": lambda X, p: sometimes(among(0.5, 0.75, 0.01)),
    "tree.interaction_constraints": lambda X, p: sometimes(interaction_groups(X)),
    "tree.monotone_constraints": lambda X, p: only_if(
        p["objective.name"] != "softmax", sometimes(directions(X, ordered_columns(X, p)))
    ),
    "tree.min_data_per_category": lambda X, p: only_if(
        "data.categorical" in p, among(None, 1, 2, 5)
    ),
    "tree.category_penalty": lambda X, p: only_if(
        "data.categorical" in p, among(0.0, None, 0.1, 3.0)
    ),
    "sampler.subsample": lambda X, p: sometimes(among(0.5, 0.8, 0.95, 0.6, 0.7, 0.2)),
    "sampler.name": lambda X, p: (
        among(None, "fisher_yates") if "sampler.subsample" in p else sometimes(st.just("goss"))
    ),
    "sampler.top_rate": lambda X, p: only_if(is_goss(p), among(0.5, None, 0.3, 1e-9)),
    "sampler.other_rate": lambda X, p: only_if(is_goss(p), among(0.25, 0.5, None, 1e-9)),
    "bins.max_bin": lambda X, p: only_if(is_binned(p), among(None, None, 2, 3, 5, 16, 65_535)),
    "bins.cuts": lambda X, p: only_if(
        is_binned(p), sometimes(given_cuts(X, ordered_columns(X, p), p.get("bins.max_bin", 255)))
    ),
}


def only_if(has_effect, strategy):
    return strategy if has_effect else st.none()


def has_quantiles(params):
    return isinstance(params.get("objective.quantile_alpha"), tuple)


def takes_targets(params):
    is_regression = params["objective.name"] not in ("logloss", "softmax", "lambdarank")
    return is_regression and not has_quantiles(params)


def target_counts(params):
    """Vector leaves need several outputs, which only several targets may be left to give."""
    if not takes_targets(params):
        return st.just(1)
    return among(2, 3) if "tree.vector_leaves" in params else among(1, 1, 1, 1, 2)


def is_oblivious(params):
    return params.get("tree.grower") == "oblivious"


def is_goss(params):
    return params.get("sampler.name") == "goss"


def is_binned(params):
    return params.get("tree.splitter") != "exact"


@st.composite
def parameters(draw, X, fixed):
    """Any parameters, but for the `fixed` ones, of which None means the default."""
    params = {}
    for key, values in PARAMETERS.items():
        value = fixed[key] if key in fixed else draw(values(X, params))
        if value is not None:
            params[key] = value
    return params


@st.composite
def column_kinds(draw, widths):
    """Names and shares of missing values. The first column has something to split."""
    informative = among(*(name for name in tables.COLUMNS if name != "constant"))
    first = draw(st.tuples(informative, among(0.0, 0.0, 0.2)))
    other = st.tuples(among(*tables.COLUMNS), among(0.0, 0.0, 0.2, 0.9, 1.0))
    return [first, *draw(st.lists(other, min_size=widths[0] - 1, max_size=widths[1] - 1))]


@st.composite
def cases(draw, fixed=None, label_kinds=None, weighted=None, sizes=SIZES, widths=(1, 5)):
    """A fit with its evaluation sets, and predictions on its own rows and on new ones."""
    rng = np.random.default_rng(draw(SEEDS))
    kinds, has_twin = draw(column_kinds(widths)), draw(among(False, False, True))

    # One draw of rows serves training and evaluation, so that both follow the same rule.
    n_rows, n_more = draw(among(*sizes)), draw(among(5, 17))
    everything = tables.features(rng, n_rows + n_more, kinds)
    if has_twin:  # its every split ties with one of the first column
        everything = np.column_stack([everything, everything[:, 0]])
    params = draw(parameters(everything[:n_rows], fixed or {}))
    label_kind = draw(kind_of(label_kinds or tables.LABELS[params["objective.name"]]))
    y = tables.targets(label_kind, rng, everything, draw(target_counts(params)))
    if "auc" in params.get("booster.metrics", ()):
        y[n_rows : n_rows + 2] = y[:2]  # one of each class
    if "objective.classes" in params:
        y = np.take(params["objective.classes"], y.round().astype(int))
    weights = kind_of(tables.WEIGHTS)
    weight_kind = draw({None: sometimes(weights), True: weights, False: st.none()}[weighted])
    offset_kind = draw(offset_kinds(params))
    group_kind = draw(only_if(params["objective.name"] == "lambdarank", kind_of(tables.GROUPS)))
    if params["objective.name"] == "custom":
        params["objective.name"] = draw(among(*FUNCTIONS))

    def labelled(rows):
        X = tables.in_precision(everything[rows], draw(PRECISIONS))
        kinds = weight_kind, offset_kind, group_kind
        extras = [kind and tables.draw(kind, rng, len(X)) for kind in kinds]
        return draw(in_any_layout(X)), y[rows], *extras

    X, labels, weight, offset, group = labelled(slice(n_rows))
    needs_a_set = params.keys() & {"booster.early_stopping_rounds", "booster.metrics"}
    n_sets = draw(st.integers(1 if needs_a_set else 0, 2))
    eval_set = [labelled(slice(n_rows, None)) for _ in range(n_sets)] or None
    arguments = {"sample_weight": weight, "offset": offset, "group": group, "eval_set": eval_set}
    given = {name: value for name, value in arguments.items() if value is not None}
    return Case(params, X, labels, given, draw(queries(rng, everything, params)))


@st.composite
def tied_categories(draw):
    """Many categories of equal ratio, and leaves so large that a split must often part those."""
    fixed = {"tree.min_data_per_category": 1, "tree.category_penalty": 0.0, "sampler.name": None}
    fixed |= {
        "objective.name": draw(among("mae", "logloss", "softmax")),
        "tree.min_data_in_leaf": 4,
    }
    return draw(cases(fixed, weighted=False).filter(lambda case: "data.categorical" in case.params))


def offset_kinds(params):
    return only_if(params["objective.name"] != "softmax", sometimes(kind_of(tables.OFFSETS)))


def in_any_layout(X):
    """Rows or columns first, and as lists where those have the same precision."""
    layouts = [np.ascontiguousarray, np.asfortranarray]
    if X.dtype == np.float64:
        layouts.append(np.ndarray.tolist)
    return st.sampled_from(layouts).map(lambda layout: layout(X))


@st.composite
def queries(draw, rng, X, params):
    """Rows of the fit, and strangers to it, in both precisions: raw, linked, offset, cut short."""
    strangers = rng.choice([*tables.EXTREMES, np.nan, np.nan], (4, X.shape[1]))
    with np.errstate(over="ignore", under="ignore"):
        neighbours = np.nextafter(X[:4], np.inf)
    rows = np.concatenate([X[-24:], strangers, neighbours])
    most = 1 if "booster.early_stopping_rounds" in params else params["booster.n_iters"]
    asked = []
    for dtype in (np.float64, np.float32):
        keywords = {"raw": draw(st.booleans())}
        if kind := draw(offset_kinds(params)):
            keywords["offset"] = tables.draw(kind, rng, len(rows))
        if (n_iters := draw(sometimes(st.integers(0, most)))) is not None:
            keywords["n_iters"] = n_iters
        asked.append((draw(in_any_layout(tables.in_precision(rows, dtype))), keywords))
    return tuple(asked)
