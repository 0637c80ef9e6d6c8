"""A TOML config of `bonsai fit`, as a case that every library can run."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from cases import Case, Settings, Suite
from tables import Parquet

# The parameters that every adapter can translate, each with its name in `Settings`.
SHARED = {
    "objective.name": "objective",
    "objective.huber_delta": "huber_delta",
    "objective.quantile_alpha": "quantile_alpha",
    "booster.n_iters": "trees",
    "booster.learning_rate": "rate",
    "tree.max_depth": "depth",
    "tree.lambda_l2": "l2",
    "tree.min_data_in_leaf": "min_leaf",
    "tree.min_child_hess": "min_hessian",
    "tree.feature_fraction": "feature_fraction",
    "sampler.subsample": "subsample",
    "bins.max_bin": "bins",
}


@dataclass(frozen=True, eq=False)
class Loaded(Parquet):
    """A file that bonsai's reader has already made an Arrow table of."""

    table: Any

    def read(self) -> Any:
        return self.table


def configured(config_path: Path, data_path: Path) -> Suite:
    """One case: the config's parameters, on the file as `bonsai fit` would read it."""
    import numpy as np
    import pyarrow as pa

    from bonsai.cli import examples
    from bonsai.cli.commands import fit
    from bonsai.cli.config import overridden
    from bonsai.files.source import Dialect
    from bonsai.reference.params import FIELDS, parse_params
    from bonsai.reference.plan import DEPTH

    arguments = ["--config", str(config_path), "--data", str(data_path), "--model", "unused"]
    options = fit.make_context("fit", arguments).params
    given = overridden(options["config"].params, options["settings"])
    unshared = [key for key in given if key not in SHARED]
    unshared += [key for key in ("weight", "offset", "valid", "categorical") if options[key]]
    if unshared:
        raise ValueError(f"--config: the peers cannot be given {unshared[0]}")

    dialect = {field.name: options[field.name] for field in fields(Dialect)}
    roles = examples.Roles(*(options[name] for name in examples.Roles._fields))
    file = examples.open_file(data_path, dialect, None)
    labelled, params = examples.for_training(file, roles, (), given)
    checked = parse_params(params)
    settings = {name: getattr(checked, FIELDS[key].name) for key, name in SHARED.items()}
    if len(checked.quantile_alpha) > 1:
        raise ValueError("--config: the peers cannot be given several quantiles")
    settings |= {"depth": checked.max_depth or DEPTH, "quantile_alpha": checked.quantile_alpha[0]}

    X, y = labelled.rows.X, labelled.rows.y
    if not isinstance(X, pa.Table):
        raise ValueError("--config needs a CSV, TSV or Parquet file that fits in memory")
    if checked.objective in ("logloss", "softmax"):
        y = np.unique(y, return_inverse=True)[1]
    table = X.rename_columns([f"x{i}" for i in range(X.num_columns)])
    loaded = Loaded(data_path, table.append_column("target", pa.array(y)))
    case = Case(config_path.stem, loaded, Settings(**settings, frame="pandas"))
    return Suite("config", "2× the fastest peer", (case,))
