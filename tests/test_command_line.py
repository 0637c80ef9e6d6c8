"""The `bonsai` command, as a user runs it."""

import csv
import io
import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from pyarrow import csv as arrow_csv

import bonsai
from bonsai import auto
from bonsai.cli import run
from bonsai.cli.commands import bonsai as group
from bonsai.reference.params import FIELDS

from .support import ROOT, run_python

FIVE = "--set booster.n_iters=5"
FIT = f"fit --data train.csv --target price --ignore id --model m.json {FIVE}"


class Done(NamedTuple):
    out: str
    err: str

    @property
    def table(self):
        return arrow_csv.read_csv(io.BytesIO(self.out.encode())).to_pandas()


@pytest.fixture
def cli(capsys):
    def call(line, status=0):
        actual = run(shlex.split(line))
        done = Done(*capsys.readouterr())
        assert actual == status, done.err
        return done

    return call


@pytest.fixture(autouse=True)
def houses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, n = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "id": [f"h{row}" for row in range(n)],
            "size": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
            "zip": random.choice(["007", "7", "120"], n),
            "built": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n), "D"),
            "garden": random.random(n) < 0.5,
            "rooms": random.integers(1, 5, n),
        }
    )
    frame["price"] = frame.rooms + 3.0 * (frame.zip == "007") + frame.built.dt.year - 2020
    frame["price"] += frame["size"].fillna(0.0) + frame.garden
    frame.to_csv("train.csv", index=False)
    frame.to_parquet("train.parquet")
    return frame


@pytest.mark.parametrize("data", ["train.csv", "train.parquet"])
def test_a_file_gives_the_bytes_and_predictions_of_its_frame(cli, houses, data):
    assert "chose mse" in cli(f"{FIT} --data {data}").err
    X = houses.drop(columns=["id", "price"])
    model = bonsai.train({"booster.n_iters": 5}, X, houses.price)
    assert Path("m.json").read_bytes() == model.to_bytes()
    predicted = cli(f"predict --model m.json --data {data} --id id").table
    assert predicted.to_dict("list") == {
        "id": list(houses.id),
        "prediction": list(model.predict(X)),
    }
    measured = json.loads(cli(f"eval --model m.json --data {data} --target price --json").out)
    assert measured == model.evaluate(X, houses.price, metrics="rmse,mae")


def test_weights_offsets_and_declared_categories_reach_the_learner(cli, houses):
    houses.assign(w=houses.rooms / 2, o=houses.rooms * -1.0).to_csv("train.csv", index=False)
    cli(f"{FIT} --weight w --offset o --categorical rooms")
    X, params = houses.drop(columns=["id", "price"]), {"booster.n_iters": 5}
    params["data.categorical"] = ["rooms"]
    model = bonsai.train(params, X, houses.price, sample_weight=X.rooms / 2, offset=-X.rooms)
    assert Path("m.json").read_bytes() == model.to_bytes()
    predicted = cli("predict --model m.json --data train.csv --offset o").table.prediction
    assert list(predicted) == list(model.predict(X, offset=-X.rooms))


@pytest.mark.parametrize(
    ("labels", "objective"),
    [(["no", "yes"], "logloss"), ([-1, 1], "logloss"), ([1, 2, 3], "softmax"), ("abcd", "softmax")],
)
def test_classes_keep_their_labels(cli, houses, labels, objective):
    y = [labels[rooms % len(labels)] for rooms in houses.rooms]
    houses.assign(price=y).to_csv("train.csv", index=False)
    assert f"chose {objective}" in cli(f"{FIT} --set booster.learning_rate=1 --valid train.csv").err
    table = cli("predict --model m.json --data train.csv").table
    assert list(table) == ["prediction", *(f"p_{label}" for label in labels)]
    assert list(table.prediction) == y
    assert (
        '"accuracy": 1.0' in cli("eval --model m.json --data train.csv --target price --json").out
    )
    assert cli("predict --model m.json --data train.csv --raw-scores").out.startswith("score")


@pytest.mark.parametrize("data", ["train.csv", "train.parquet"])
def test_true_and_false_keep_their_labels(cli, data):
    cli(f"{FIT.replace('price', 'garden')} --data {data} --valid {data}")
    assert bonsai.load("m.json").classes == ["false", "true"]
    for other in ("train.csv", "train.parquet"):
        assert "auc" in cli(f"eval --model m.json --data {other} --target garden").out


@pytest.mark.parametrize(("flag", "word"), [("", "prediction"), ("--raw-scores", "score")])
def test_each_of_several_outputs_has_a_heading(cli, houses, flag, word):
    cli(f"{FIT} --set objective.name=quantile --set objective.quantile_alpha=0.9,0.1")
    line = f"predict --model m.json --data train.csv {flag}"
    assert list(cli(line).table) == [f"{word}_0.1", f"{word}_0.9"]
    model = bonsai.train({"booster.n_iters": 2}, houses[["size"]], houses[["rooms", "price"]])
    model.save("m.json")
    assert cli(line).table[f"{word}_price"].tolist() == model.predict(houses)[:, 1].tolist()
    y = houses[["rooms", "price"]].to_numpy()
    bonsai.train({"booster.n_iters": 2}, houses[["size"]], y).save("m.json")
    assert list(cli(line).table) == [f"{word}_0", f"{word}_1"]


def test_intervals_are_fitted_saved_and_written(cli, houses):
    line = "predict --model m.json --data train.csv --coverage"
    cli(FIT)
    assert "has no intervals" in cli(f"{line} 0.9", status=2).err
    cli(f"{FIT} --intervals --valid train.parquet")
    regressor = bonsai.BonsaiRegressor(n_iters=5, intervals=True)
    regressor.fit(houses.drop(columns=["id", "price"]), houses.price)
    written = cli(f"{line} 0.8").table
    assert list(written) == ["prediction", "low", "high"]
    assert np.array_equal(written[["low", "high"]], regressor.predict_interval(houses, 0.8))
    assert "needs 999 calibration rows, but this model has 300" in cli(f"{line} 0.999", 2).err
    assert "leave out --raw-scores" in cli(f"{line} 0.9 --raw-scores", status=2).err


def test_several_targets_are_fitted_and_measured_by_name(cli, houses):
    cli(f"{FIT} --target rooms --valid train.parquet")
    X, y = houses.drop(columns=["id", "price", "rooms"]), houses[["price", "rooms"]]
    model = bonsai.train({"booster.n_iters": 5}, X, y)
    assert Path("m.json").read_bytes() == model.to_bytes()
    assert json.loads(cli("info --model m.json --json").out)["targets"] == ["price", "rooms"]
    houses.rename(columns={"price": "a", "rooms": "b"}).to_csv("renamed.csv", index=False)
    for options in (
        "train.csv",
        "train.csv --target rooms --target price",
        "renamed.csv --target a --target b",
    ):
        measured = cli(f"eval --model m.json --metric rmse --json --data {options}").out
        assert json.loads(measured) == model.evaluate(X, y)
    cli("explain --model m.json --data train.csv --rows 20 --out report.html")
    assert "rmse" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--target price", "must name different columns"),
        ("--target size", "column 'size' has no value"),
        ("--target id", "column 'id' holds 'h0'"),
        ("--target rooms --set objective.name=gamma", "column 'price' holds -"),
        ("--target rooms --set objective.name=softmax", "--target must hold one number a row"),
    ],
)
def test_a_mistake_in_several_targets_is_named(cli, options, expected):
    assert expected in cli(f"{FIT} {options}", status=2).err


def test_a_column_that_was_empty_in_training_may_hold_anything(cli, houses):
    houses.assign(zip=None, built="NA").to_csv("empty.csv", index=False)
    cli(f"{FIT} --data empty.csv --valid train.csv")
    line = "predict --model m.json --data"
    assert (
        cli(f"{line} train.csv").out
        == cli(f"{line} empty.csv").out
        == cli(f"{line} train.parquet").out
    )


def test_without_a_number_of_rounds_the_data_chooses(cli, houses):
    cli(FIT.replace(FIVE, "--set booster.learning_rate=0.9"))
    X = houses.drop(columns=["id", "price"])
    chosen = auto.train({"booster.learning_rate": 0.9}, X, houses.price)
    assert Path("m.json").read_bytes() == chosen.to_bytes()


def test_a_model_of_an_array_takes_columns_by_position(cli):
    X = np.arange(80.0).reshape(40, 2)
    model = bonsai.train({"booster.n_iters": 2}, X, X[:, 0])
    model.save("m.json")
    Path("new.csv").write_text("a,b\n70,71\n")
    assert cli("predict --model m.json --data new.csv").table.prediction[0] == model.predict(X)[35]


def test_text_stays_text_and_numbers_stay_numbers(cli, houses):
    ids = ["=1+1", "@x", "-5", "-x", "007", 'a,"b"\nc', "\x1b[2J"]
    houses.assign(price=np.where(houses.garden, "=a", "=b")).to_csv("train.csv", index=False)
    cli(FIT)
    houses[:7].assign(**{"=id": ids}).to_csv("new.csv", index=False)
    header, *rows = csv.reader(
        io.StringIO(cli("predict --model m.json --data new.csv --id =id").out)
    )
    assert header[0] == "'=id"
    assert [row[0] for row in rows] == ["'=1+1", "'@x", "-5", "'-x", "007", ids[5], r"\x1b[2J"]
    assert {row[1] for row in rows} <= {"'=a", "'=b"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{FIT} --target prize", "did you mean 'price'"),
        (f"{FIT} --target size", "column 'size' has no value"),
        (FIT.replace("price", "id"), "300 different texts"),
        (f"{FIT} --data nowhere.csv", "does not exist"),
        (f"{FIT} --set max_depth=3", "did you mean 'tree.max_depth'"),
        (f"{FIT} --set tree.max_depth", "key=value"),
        (f"{FIT} --set objective.name=logloss", "train.csv, line 2: column 'price' holds"),
        (f"{FIT} --model no/m.json", "no folder"),
        (f"{FIT} --model link", "would overwrite train.csv"),
        (f"{FIT} --checkpoint m.json", "would overwrite"),
        (f"{FIT} -c train.csv", "not valid TOML"),
        (f"{FIT} --encoding rot13", "no text encoding"),
        ("predict --model m.json --data train.csv --out hard", "would overwrite train.csv"),
        ("predict --model m.json --data train.csv --out m.json", "would overwrite m.json"),
        ("predict --model m.json --data bad.csv --out p.csv", "line 302: column 'size' holds 'x'"),
        ("predict --model train.csv --data train.csv", "cannot load the model"),
        ("eval --model m.json --data train.csv --target rooms", "one of the model's features"),
        (f"{FIT} --set booster.early_stopping_rounds=2", "without --valid"),
        ("fitt", "No such command"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(cli, line, message):
    cli(FIT)
    Path("link").symlink_to("train.csv")
    Path("hard").hardlink_to("train.csv")
    Path("bad.csv").write_text(Path("train.csv").read_text() + "h,x,7,2020-01-01,True,1,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = cli(line, status=2)
    (error,) = [said for said in done.err.splitlines() if "chose" not in said]
    assert message in error
    assert done.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_command_line_overrides_a_config(cli):
    Path("c.toml").write_text(
        '[fit]\ntarget = "rooms"\nignore = ["id", "zip"]\n[booster]\nn_iters = 9\n'
        "[tree]\nmax_depth = 1\n"
    )
    cli(f"fit -c c.toml --data train.csv --model m.json --target price {FIVE}")
    summary = json.loads(cli("info --model m.json --json").out)
    assert (summary["rounds"], summary["leaves"]) == (5, 10)
    assert list(summary["features"]) == ["size", "built", "garden", "rooms"]


def test_the_shipped_configs_fit_tables_of_their_layouts(cli, houses):
    houses.rename(columns={"price": "median_house_value"}).to_csv("housing.csv", index=False)
    songs = np.random.default_rng(0).normal(size=(100, 91))
    songs[:, 0] = 1990 + np.round(5 * songs[:, 1])
    np.savetxt("songs.txt", songs, "%g", ",")
    for name, data, n in (
        ("california-housing", "housing.csv", 6),
        ("year-prediction-msd", "songs.txt", 90),
    ):
        line = f"fit -c '{ROOT}/configs/{name}.toml' --data {data} --model m.json --json {FIVE}"
        assert json.loads(cli(line).out)["features"] == n


def test_the_commands_that_describe(cli):
    cli(FIT)
    model = bonsai.load("m.json")
    assert cli("dump --model m.json").out == model.dump()
    gains = dict(zip(model.feature_names, model.feature_importance("gain"), strict=True))
    assert json.loads(cli("importance --model m.json --json").out) == gains
    assert list(json.loads(cli("params --json").out)) == list(FIELDS)
    assert "cpu" in json.loads(cli("info --json").out)["backends"]
    for source in ("--rows 300", "--data train.csv --target price"):
        assert json.loads(cli(f"bench {source} --json {FIVE}").out)["rows"] == 300


def test_every_command_has_an_example_in_its_help(cli):
    for name in group.commands:
        assert f"    bonsai {name}" in cli(f"{name} --help").out


def test_help_loads_nothing_heavy():
    script = """
        import sys
        from bonsai.cli import run
        run(["fit", "--help"])
        print("loaded", sorted({"numpy", "pyarrow"} & set(sys.modules)))
    """
    assert run_python(script).endswith("loaded []")


def test_the_program_runs_without_loading_pandas(cli):
    script = """
        import atexit, os, sys
        from bonsai.cli import main
        os.chdir(sys.argv.pop())
        atexit.register(lambda: print("pandas" in sys.modules))
        main()
    """
    assert run_python(script, *FIT.split(), Path.cwd()).endswith("False")


@pytest.mark.parametrize("how", ["closed pipe", "Ctrl-C"])
def test_an_interruption_is_quiet(cli, houses, how):
    cli(FIT)
    header, rows = Path("train.csv").read_text().split("\n", 1)
    Path("long.csv").write_text(f"{header}\n{rows * 300}")
    command = [sys.executable, *shlex.split("-m bonsai predict --model m.json --data long.csv")]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"prediction\n"
        if how == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.wait(60) == (130 if how == "Ctrl-C" else 1)
        assert process.stderr.read().strip() == b""
