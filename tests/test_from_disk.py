"""Datasets that stay in files or batches give the bytes of the same rows in memory."""

import json
import os
import pickle
import zlib
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import bonsai
from bonsai import Dataset, cli
from bonsai.fast import room, streamed
from bonsai.files import delimited, parquet, vocabulary

from .support import only_on_linux, run_python

N = 1500
PARAMS = {"booster.n_iters": 4, "tree.min_data_in_leaf": 5, "bins.max_bin": 40}
ENDS = [0, 1, 1, 400, 1100, N]  # a tiny part, an empty one, and uneven ones


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(streamed, "PIECE_ROWS", range(64, 64))
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)


@pytest.fixture(scope="module")
def sales():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": random.normal(size=N).astype(np.float32),
            "age": np.where(random.random(N) < 0.2, np.nan, random.exponential(size=N)),
            "order": np.arange(N),
            "shop": random.choice(["north", "south", "east", None], N),
            "street": [f"s{i}" for i in random.integers(0, 300, N)],
            "zone": random.integers(0, 5, N).astype(np.int32),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 900, N), "D"),
        }
    )
    X.loc[N - 20 :, "shop"] = "late"
    y = X["size"] + (X.shop == "late") * 3 + X.zone % 2 + X.order / N + (X.street < "s2")
    return X, y.to_numpy(), random.choice([0, 0.25, 0.5], N)


@pytest.fixture
def folder(sales, tmp_path):
    X, y, weights = sales
    (folder := tmp_path / "sales").mkdir()
    (folder / "_SUCCESS").touch()
    for number, (first, end) in enumerate(pairwise(ENDS)):
        part = X.assign(price=y, weight=weights)[first:end]
        part.to_parquet(folder / f"part.{4 * number}.parquet")
    return folder


def opened(folder, **options):
    return Dataset.from_files(folder, "price", **{"ignore": "weight", **options})


def trained(*arguments, **options):
    return bonsai.train(*arguments, **options).to_bytes()


@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"sampler.subsample": 0.5, "tree.feature_fraction": 0.6},
        {"data.categorical": ["zone"], "bins.cuts": {"size": [0, 1]}},
        {"bins.max_bin": 1000, "tree.grower": "leafwise"},
        {"tree.splitter": "exact", "bins.max_bin": 255},
    ],
    ids=str,
)
def test_a_folder_of_parquet(sales, folder, params, memory):
    X, y, _ = sales
    assert trained(PARAMS | params, opened(folder, memory=memory)) == trained(PARAMS | params, X, y)


def test_weights_subsets_continuing_and_predicting(sales, folder, tmp_path):
    X, y, weights = sales
    dataset = pickle.loads(pickle.dumps(opened(folder, sample_weight="weight", ignore=())))
    first = bonsai.train(PARAMS, X[:300], y[:300])
    held = bonsai.EvalSet(X[1000:], y[1000:], weights[1000:])
    expected = bonsai.train(
        PARAMS, X[:1000], y[:1000], sample_weight=weights[:1000], eval_set=held, init_model=first
    )
    model = bonsai.train(
        PARAMS,
        dataset.subset(range(1000)),
        eval_set=dataset.subset(range(1000, N)),
        init_model=first,
        checkpoint=tmp_path / "checkpoint",
    )
    assert (model.to_bytes(), model.eval_history) == (expected.to_bytes(), expected.eval_history)
    assert model.predict(dataset).tobytes() == model.predict(X).tobytes()
    assert model.evaluate(dataset) == model.evaluate(X, y, sample_weight=weights)
    with pytest.raises(ValueError, match="in order"):
        dataset.subset([2, 1])


def test_another_backend_and_several_targets(sales, folder):
    X, y, weights = sales
    dataset = Dataset.from_files(folder, ["price", "weight"], categorical="zone")
    params = PARAMS | {"booster.n_iters": 1}
    expected = trained(
        params | {"data.categorical": ["zone"]}, X, pd.DataFrame({"price": y, "weight": weights})
    )
    assert trained(params, dataset) == trained(params, dataset, backend="mypyc") == expected


def test_a_column_that_one_file_leaves_empty_takes_its_type_from_the_others(tmp_path):
    shops = [None] * 50 + ["a", "b"] * 50
    for name, rows in (("1", slice(50)), ("2", slice(50, None))):
        pq.write_table(pa.table({"shop": shops[rows], "y": ([0, 1] * 75)[rows]}), tmp_path / name)
    expected = trained(PARAMS, pa.table({"shop": shops}), [0, 1] * 75)
    assert trained(PARAMS, Dataset.from_files(tmp_path, "y")) == expected


def awkward_csv(path, n_rows=900):
    """Columns whose first rows do not show what they hold."""
    random = np.random.default_rng(1)
    lines = ["plain;code;word;day;stamp;flag;target"]
    for row in range(n_rows):
        x, late = random.normal(), row > 700
        cells = [
            f"{x:.4f}".replace(".", ","),
            f"{row % 7:03}" if late else f"{row % 7 + 1}",
            [" a", "a", "b ", "NA"][row % 4] if row > 300 else "",
            f"{13 if late else row % 12 + 1}/{row % 11 + 1}/2024",
            f"2024-03-14 15:{row // 60:02}:{row % 60:02}",
            ["true", "false"][row % 2],
            ["low", "mid", "high"][(x > 0) + (row % 7 > 4)],
        ]
        lines.append(";".join(cells))
    path.write_text("\n".join(lines))
    return path


def fit(data, *options):
    model = data.parent / "model.json"
    status = cli.run(["fit", "--data", str(data), "--model", str(model), *map(str, options)])
    return model.read_bytes() if status == 0 else status


@pytest.fixture
def small_blocks(monkeypatch):
    options = delimited.Delimited.options

    def with_small_blocks(*arguments):
        chosen = options(*arguments)
        chosen["read_options"].block_size = 4096
        return chosen

    monkeypatch.setattr(delimited.Delimited, "options", with_small_blocks)
    monkeypatch.setattr(vocabulary, "MOST_TEXTS", 200)


@pytest.mark.parametrize("options", [[], ["--set", "booster.n_iters=5", "--categorical", "flag"]])
def test_the_command_reads_a_large_csv_in_pieces_as_it_would_whole(
    tmp_path, small_blocks, capsys, options
):
    data = awkward_csv(tmp_path / "data.csv")
    options = [*options, "--valid", data] if options else ["--set", "booster.learning_rate=0.9"]
    whole = fit(data, *options)
    assert "in pieces" not in capsys.readouterr().err
    assert fit(data, *options, "--memory", 0, "--cache", tmp_path) == whole
    assert "in pieces" in capsys.readouterr().err
    kinds = [column.kind for column in bonsai.load(tmp_path / "model.json").forest.columns]
    assert kinds[:5] == ["number", "category", "category", "time", "time"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "model.json"]


def test_the_command_takes_a_folder(sales, folder):
    options = ["--target", "price", "--weight", "weight", "--set", "booster.n_iters=3"]
    assert fit(folder, *options) == trained(
        {"booster.n_iters": 3}, *sales[:2], sample_weight=sales[2]
    )


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ("oops,1", r"b\.csv, line 402: column 'x' holds 'oops'"),
        ("1.5,", r"b\.csv, line 402: column 'y' has no value"),
        ("1,2,3", r"b\.csv: line 402 has 3 cells"),
        ("Total,200", r"b\.csv: line 402 begins with 'Total'"),
    ],
)
def test_a_bad_line_is_found_in_its_own_file(tmp_path, last_line, message):
    text = "x,y\n" + "".join(f"{row}.5,{row % 2}\n" for row in range(400))
    (tmp_path / "a.csv").write_text(text)
    (tmp_path / "b.csv").write_text(text + last_line)
    with pytest.raises(ValueError, match=message):
        Dataset.from_files(tmp_path, "y")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part.drop(columns="age"), "it lacks the column 'age'"),
        (lambda part: part.assign(more=1), "it has the column 'more'"),
        (lambda part: part.astype({"size": float}), "column 'size' holds float64 numbers, but"),
        (lambda part: part.assign(zone="west"), "column 'zone' holds categories, but"),
        (lambda part: part.assign(price="high"), "column 'price' is string, but double"),
    ],
)
def test_columns_that_disagree_name_the_file(folder, change, message):
    path = folder / "part.12.parquet"
    change(pd.read_parquet(path)).to_parquet(path)
    with pytest.raises(ValueError, match=rf"part\.12\.parquet(, row 1)?: {message}"):
        opened(folder)


def test_columns_may_come_in_any_order(sales, folder):
    path = folder / "part.12.parquet"
    pd.read_parquet(path).iloc[:, ::-1].to_parquet(path)
    assert trained(PARAMS, opened(folder)) == trained(PARAMS, *sales[:2])


@pytest.mark.parametrize(
    "change", [lambda path: pd.read_parquet(path)[::-1].to_parquet(path), os.unlink]
)
def test_a_file_that_changes_between_passes_is_named(folder, change):
    dataset = opened(folder)
    change(folder / "part.12.parquet")
    with pytest.raises(ValueError, match=r"part\.12\.parquet: it has changed"):
        bonsai.train(PARAMS, dataset)


def test_wrong_arguments(folder, tmp_path):
    (tmp_path / "empty").mkdir()
    for attempt, message in [
        (lambda: opened(tmp_path / "empty"), "holds no data file"),
        (lambda: Dataset.from_files(folder, "prize"), "did you mean 'price'"),
        (lambda: opened(folder, memory="2 GB"), "number of bytes"),
        (lambda: opened(folder, cache=tmp_path / "nowhere"), "folder that exists"),
        (lambda: opened(folder, decimal=","), "decimal is ','"),
        (lambda: Dataset(folder), "Dataset.from_files"),
        (lambda: Dataset.load(folder / "part.0.parquet"), "Dataset.from_files"),
        (lambda: Dataset.from_batches(iter([])), "several times"),
        (lambda: Dataset.from_batches([]), "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()


def test_a_pass_shows_progress(folder, capsys):
    bonsai.train(PARAMS, opened(folder, progress=True))
    assert "reading, pass 4" in capsys.readouterr().err


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, pa.Table.from_pandas])
def test_batches_of_frames(sales, convert):
    X, y, weights = sales
    labels, params = np.array(["no", "yes"])[(y > 1) * 1], PARAMS | {"objective.name": "logloss"}

    def batches():
        for rows in map(slice, ENDS, ENDS[1:]):
            yield convert(X[rows]), labels[rows], weights[rows]

    expected = trained(params, X, labels, sample_weight=weights)
    assert trained(params, Dataset.from_batches(batches)) == expected


def test_sparse_batches_with_queries_and_dart(tmp_path):
    X = sparse.random_array((600, 5), density=0.4, rng=0).tocsr()
    y, group = np.ceil(X.sum(axis=1)), np.arange(600) % 17
    batches = [bonsai.EvalSet(X[rows], y[rows], group=group[rows]) for rows in np.s_[:99, 99:]]
    dataset, params = Dataset.from_batches(batches), PARAMS | {"objective.name": "lambdarank"}
    dataset.save(tmp_path / "saved", params)
    assert trained(params, Dataset.load(tmp_path / "saved")) == trained(params, X, y, group=group)
    params["booster.dart_drop_rate"] = 0.9
    assert trained(params, dataset) == trained(params, X, y, group=group)


def test_batches_that_reuse_one_buffer():
    X = np.random.default_rng(0).normal(size=(600, 3))

    def batches():
        buffer = np.empty((10, 3))
        for part in np.split(X, 60):
            buffer[:] = part
            yield buffer, buffer[:, 0]

    assert trained(PARAMS, Dataset.from_batches(batches)) == trained(PARAMS, X, X[:, 0])


@pytest.mark.parametrize(
    "change", [list.reverse, list.pop, lambda batches: batches.append(batches[0])]
)
def test_batches_that_change_are_refused(change):
    batches = [(part, part[:, 0]) for part in np.split(np.arange(600.0).reshape(-1, 2), 3)]
    dataset = Dataset.from_batches(batches)
    change(batches)
    with pytest.raises(ValueError, match=r"batch \d has changed"):
        bonsai.train(PARAMS, dataset)


@pytest.mark.parametrize(
    "params",
    [
        {"sampler.subsample": 0.7, "tree.min_data_per_category": 1},
        {"bins.max_bin": 255, "tree.splitter": "random", "data.categorical": ["zone"]},
        {"bins.max_bin": 700, "tree.grower": "oblivious", "bins.cuts": {"age": [1, 2]}},
    ],
    ids=str,
)
def test_a_saved_dataset_needs_its_source_no_more(sales, folder, tmp_path, params):
    X, y, weights = sales
    params = PARAMS | params
    opened(folder, sample_weight="weight", ignore=()).save(tmp_path / "saved", params)
    folder.rename(tmp_path / "gone")
    dataset = Dataset.load(tmp_path / "saved", memory=0)
    model = bonsai.train(params, dataset)
    assert model.to_bytes() == trained(params, X, y, sample_weight=weights)
    longer = trained(params, X, y, sample_weight=weights, init_model=model)
    assert trained(params, dataset, init_model=model) == longer


@pytest.mark.parametrize("labels", ["text", "targets"])
def test_an_array_can_be_saved_too(tmp_path, labels):
    X = np.random.default_rng(0).normal(size=(400, 3))
    X[::7, 0], X[::9, 1] = np.nan, np.inf
    y = (
        np.where(X[:, 2] > 0, "up", "down")
        if labels == "text"
        else pd.DataFrame({"a": X[:, 2], "b": -X[:, 2]})
    )
    params = PARAMS | {"objective.name": "logloss" if labels == "text" else "mse"}
    Dataset(X, y, offset=X[:, 2] / 4).save(tmp_path / "saved", params)
    expected = trained(params, X, y, offset=X[:, 2] / 4)
    assert trained(params, Dataset.load(tmp_path / "saved")) == expected


def test_a_saved_dataset_refuses_what_its_bins_cannot_give(sales, tmp_path):
    X, y, weights = sales
    Dataset(X, y).save(tmp_path / "saved", PARAMS)
    saved, other = Dataset.load(tmp_path / "saved"), bonsai.train(PARAMS, X[:700], y[:700])
    for attempt, message in [
        (lambda: bonsai.train({}, saved), "has bins.max_bin 40, but params has 255"),
        (lambda: bonsai.train(PARAMS | {"bins.cuts": {"age": [1]}}, saved), "other bins.cuts"),
        (lambda: bonsai.train({"tree.splitter": "exact"}, saved), "exact splitter"),
        (lambda: bonsai.train(PARAMS | {"data.categorical": ["zone"]}, saved), "binned numbers"),
        (lambda: bonsai.train(PARAMS, saved, sample_weight=weights), "weight of zero"),
        (lambda: bonsai.train(PARAMS, saved.subset(range(500))), "no subset"),
        (lambda: bonsai.train(PARAMS, saved, init_model=other), "init_model splits"),
        (lambda: bonsai.train(PARAMS, saved, backend="mypyc"), "cpu backend"),
        (lambda: bonsai.train(PARAMS, X, y, eval_set=saved), "predict or measure"),
        (lambda: other.predict(saved), "predict or measure"),
        (lambda: other.evaluate(saved), "predict or measure"),
        (lambda: other.pred_contribs(saved), "predict or measure"),
        (lambda: saved.save(tmp_path / "again"), "binned again"),
        (lambda: Dataset.from_files(tmp_path / "saved"), "only Dataset.load opens"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()


def test_a_damaged_or_newer_saved_dataset_is_refused(sales, tmp_path):
    Dataset(*sales[:2]).save(path := tmp_path / "saved", PARAMS)
    content, table = path.read_bytes(), pq.read_table(path)
    for damaged in (content[:-100], content[:300] + bytes(20) + content[320:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="saved: cannot read it as a saved dataset"):
            bonsai.train(PARAMS, Dataset.load(path))
    header = json.dumps(json.loads(table.schema.metadata[b"bonsai.dataset"]) | {"version": 2})
    metadata = {"bonsai.dataset": header, "bonsai.checksum": str(zlib.crc32(header.encode()))}
    pq.write_table(table.replace_schema_metadata(metadata), path)
    with pytest.raises(ValueError, match="version 2 of the format"):
        Dataset.load(path)


@only_on_linux
def test_a_disk_without_room_names_the_place_and_leaves_nothing(folder, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    (cache / "saved").write_text("earlier")
    script = """
        import resource, sys, bonsai
        dataset = bonsai.Dataset.from_files(sys.argv[1], "price", memory=0, cache=sys.argv[2])
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        for attempt in (lambda: bonsai.train({}, dataset), lambda: dataset.save(sys.argv[3])):
            try:
                attempt()
            except OSError as problem:
                print(problem.filename)
    """
    assert run_python(script, folder, cache, cache / "saved").split() == [
        str(cache),
        str(cache / "saved"),
    ]
    assert [path.read_text() for path in cache.iterdir()] == ["earlier"]


@only_on_linux
def test_neither_the_table_nor_its_bins_are_held_in_memory(tmp_path):
    script = """
        import sys, tracemalloc, numpy as np, bonsai
        from bonsai.fast import streamed
        streamed.PIECE_ROWS = range(4096, 4096)
        def batches():
            for seed in range(40):
                X = np.random.default_rng(seed).random((4000, 100), np.float32)
                yield X, X[:, 0]
        params = {"booster.n_iters": 1, "tree.max_depth": 2, "bins.max_bin": 8}
        bonsai.train(params, *next(batches()))
        tracemalloc.start()
        dataset = bonsai.Dataset.from_batches(batches, memory=0, cache=sys.argv[1])
        bonsai.train(params, dataset, n_threads=1)
        print(tracemalloc.get_traced_memory()[1])
    """
    assert int(run_python(script, tmp_path)) < 160_000 * 100  # a byte for each cell
    assert not any(tmp_path.iterdir())


def test_free_memory_is_the_tightest_of_the_limits(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   8000 kB\n")
    write("proc/self/limits", "Max data size   unlimited   unlimited   bytes\n")
    assert room.free_memory(tmp_path) == 8000 * 1024
    write("proc/self/cgroup", "0::/job/step\n")
    write("sys/fs/cgroup/job/step/memory.max", "max\n")
    write("sys/fs/cgroup/job/memory.max", "5000000\n")
    write("sys/fs/cgroup/job/memory.stat", "anon 1000000\nfile 3000000\nanon_thp 7\n")
    assert room.free_memory(tmp_path) == 4_000_000
    write("proc/self/limits", "Max data size   3000000   unlimited   bytes\n")
    write("proc/self/status", "VmData:\t    1000 kB\n")
    assert room.free_memory(tmp_path) == 3_000_000 - 1_024_000
