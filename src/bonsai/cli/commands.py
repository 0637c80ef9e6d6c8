"""Every command's options and help. Nothing heavy is imported until one runs."""

from pathlib import Path
from typing import Any

import click

from bonsai import __version__
from bonsai.cli import options
from bonsai.cli.options import INPUT, OUTPUT, column


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="bonsai %(version)s")
@click.pass_context
def bonsai(context: click.Context) -> None:
    """Gradient-boosted trees, from a data file to predictions.

    \b
      bonsai fit --data train.csv --target price --model m.json
      bonsai eval --model m.json --data test.csv --target price
      bonsai predict --model m.json --data new.csv --out p.csv
    """
    if context.invoked_subcommand is None:
        print(context.get_help())


@bonsai.command()
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="CSV, TSV, Parquet or LibSVM, or a folder of CSV or Parquet.",
)
@click.option("--model", type=OUTPUT, required=True, help="Where to save the model.")
@click.option("--valid", type=INPUT, multiple=True, help="Rows to measure on after every round.")
@options.roles
@column("--categorical", "A column of categories, whatever it looks like.", multiple=True)
@options.settings
@click.option("--intervals", is_flag=True, help="Also calibrate `predict --coverage`.")
@click.option("--checkpoint", type=OUTPUT, help="A file from which a killed fit goes on.")
@click.option(
    "--memory",
    type=click.IntRange(0),
    metavar="MIB",
    help="For the table.  [default: by what is free]",
)
@click.option(
    "--cache",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder for bins that do not fit in memory.",
)
@options.backend
@options.threads
@options.as_json
@options.dialect
def fit(**given: Any) -> None:
    """Train a model on a file.

    Unless they are set, the objective comes from the target and the number of rounds from
    held-out rows.

    \b
      bonsai fit --data train.csv --target price --model m.json
      bonsai fit --data train.parquet --valid v.parquet --ignore id \\
          --model m.json -c config.toml --set tree.max_depth=8
    """
    from bonsai.cli.fit import run

    run(**given)


@bonsai.command()
@options.model
@options.data
@click.option("--out", type=OUTPUT, help="The CSV to write.  [default: standard output]")
@column("--id", "A column to copy to the output.", multiple=True)
@options.offset
@options.ignore
@click.option("--raw-scores", is_flag=True, help="Scores before the link, such as log odds.")
@click.option("--coverage", type=float, help="Add the ends of an interval, such as for 0.9.")
@options.threads
@options.dialect
def predict(**given: Any) -> None:
    """Write a prediction for each row of a file, as CSV.

    A classifier gives the likeliest label, and each label's probability.

    \b
      bonsai predict --model m.json --data new.csv
      bonsai predict --model m.json --data new.csv.gz --id order --out p.csv
    """
    from bonsai.cli.predict import run

    run(**given)


@bonsai.command("eval")
@options.model
@options.data
@options.roles
@click.option("--metric", "metrics", multiple=True, help="Such as rmse, mae, auc or accuracy.")
@options.threads
@options.as_json
@options.dialect
def evaluate(**given: Any) -> None:
    """Measure a model on labelled rows.

    \b
      bonsai eval --model m.json --data test.csv --target price
      bonsai eval --model m.json --data test.csv --metric auc --json
    """
    from bonsai.cli.evaluate import run

    run(**given)


@bonsai.command()
@options.model
@options.data
@click.option("--out", type=OUTPUT, required=True, help="The HTML file to write.")
@options.roles
@click.option(
    "--rows",
    type=click.IntRange(1),
    default=2000,
    show_default=True,
    help="The most rows to draw for SHAP values.",
)
@options.threads
@options.dialect
def explain(**given: Any) -> None:
    """Write a report on a model, as one HTML file.

    It has metrics, errors or calibration, importances, partial dependence and the first tree.

    \b
      bonsai explain --model m.json --data test.csv --target price --out report.html
    """
    from bonsai.cli.explain import run

    run(**given)


@bonsai.command()
@options.model
def dump(model: Path) -> None:
    """Print a model's trees.

    \b
      bonsai dump --model m.json | less
    """
    from bonsai.cli.describe import show_trees

    show_trees(model)


@bonsai.command()
@options.model
@click.option("--kind", type=click.Choice(["gain", "splits", "cover"]), default="gain")
@options.as_json
def importance(model: Path, kind: str, as_json: bool) -> None:
    """List a model's features, the most used first.

    \b
      bonsai importance --model m.json --kind splits
    """
    from bonsai.cli.describe import show_importance

    show_importance(model, kind, as_json)


@bonsai.command()
@options.model
@click.option("--format", type=click.Choice(["onnx", "xgboost", "lightgbm"]), required=True)
@click.option("--out", type=OUTPUT, required=True, help="The file to write.")
def export(model: Path, format: str, out: Path) -> None:
    """Write a model for ONNX Runtime, XGBoost or LightGBM.

    \b
      bonsai export --model m.json --format onnx --out m.onnx
      bonsai export --model m.json --format lightgbm --out m.txt
    """
    from bonsai import export, load
    from bonsai.cli.output import check_output

    check_output(out, [model])
    export(load(model), out, format)


@bonsai.command()
@click.option("--model", type=INPUT, help="The model to sum up.")
@options.as_json
def info(model: Path | None, as_json: bool) -> None:
    """Describe this installation, or a model.

    \b
      bonsai info
      bonsai info --model m.json
    """
    from bonsai.cli.describe import show_info

    show_info(model, as_json)


@bonsai.command()
@options.as_json
def params(as_json: bool) -> None:
    """List the parameters, with their defaults and ranges.

    \b
      bonsai params | grep tree
    """
    from bonsai.cli.describe import show_params

    show_params(as_json)


@bonsai.command()
@click.option("--data", type=INPUT, help="A file to use in place of generated rows.")
@click.option("--rows", type=click.IntRange(1), default=200_000, show_default=True)
@click.option("--columns", type=click.IntRange(4), default=20, show_default=True)
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True)
@options.roles
@column("--categorical", "As for fit.", multiple=True)
@options.settings
@options.backend
@options.threads
@options.as_json
@options.dialect
def bench(**given: Any) -> None:
    """Time a fit and a prediction. The best of the repeats counts.

    \b
      bonsai bench --rows 1000000 --threads 4
      bonsai bench --data train.csv --target price --set tree.max_depth=8
    """
    from bonsai.cli.bench import run

    run(**given)


@bonsai.command()
def demo() -> None:
    """Train on generated data, and compare the backends' bytes.

    \b
      bonsai demo
    """
    from bonsai.cli.demo import run

    run()
