"""Sparse matrices as people hold them, wherever a table is taken."""

import json
import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import bonsai
from bonsai import plot
from bonsai.cli import run
from bonsai.fast.sparse import BATCH_CELLS
from bonsai.files import libsvm

from .support import FEW, fitted_bytes, refusal

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-3, 9, (200, 12)) * (RANDOM.random((200, 12)) < 0.1) * 1.0
Y = X @ np.arange(12) + RANDOM.normal(size=200)
MATRIX = sparse.csr_array(X)
MODEL = bonsai.train(FEW, X, Y)


def assert_is_twin(matrix, params=FEW):
    """It gives its twin's model and predictions, and is left as it was."""
    before, dense = pickle.dumps(matrix), pickle.loads(pickle.dumps(matrix)).toarray()
    model = bonsai.train(params, matrix, Y)
    assert model.forest.trees[0].n_nodes > 1
    assert model.predict(matrix).tobytes() == model.predict(dense).tobytes()
    assert pickle.dumps(matrix) == before
    assert model.to_bytes() == fitted_bytes(params, dense, Y) == fitted_bytes(params, matrix, Y)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.filterwarnings("ignore:Constructing a DIA")
def test_every_format(name, kind):
    assert_is_twin(getattr(sparse, f"{name}_{kind}")(X))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float32, np.longdouble])
def test_every_type(dtype):
    assert_is_twin(sparse.csr_array(np.abs(X).astype(dtype)))


@pytest.mark.parametrize("zero", [0.0, -0.0])
@pytest.mark.parametrize("params", [{}, {"tree.splitter": "exact"}, {"data.categorical": [11]}])
def test_stored_zeros_gaps_and_infinities(zero, params):
    matrix = MATRIX.copy()
    matrix.data[::3], matrix.data[1::17], matrix.data[2::40] = zero, np.nan, -np.inf
    assert_is_twin(matrix, FEW | params)


@pytest.mark.parametrize("name", ["csr", "csc", "coo"])
@pytest.mark.parametrize("parts", [[1e17, 1.0, -1e17, 0.5], [True, True], np.int8([70, 1, 70])])
def test_duplicates_in_any_order_add_up_as_they_do_in_toarray(name, parts):
    order = RANDOM.permutation(MATRIX.nnz * len(parts))
    rows, columns = (np.tile(places, len(parts))[order] for places in MATRIX.nonzero())
    values = np.repeat(parts, MATRIX.nnz)[order]
    if name == "coo":
        given = values, (rows, columns)
    else:
        major, minor, n = (rows, columns, 200) if name == "csr" else (columns, rows, 12)
        order = major.argsort()
        given = values[order], minor[order], major[order].searchsorted(np.arange(n + 1))
    assert_is_twin(getattr(sparse, f"{name}_array")(given, shape=X.shape))


def test_unsorted_indices():
    matrix = MATRIX[:, RANDOM.permutation(12)]
    assert not matrix.copy().has_sorted_indices
    assert_is_twin(matrix)


def test_long_indices_in_arrays_that_are_strided_and_cannot_be_written():
    matrix = MATRIX.copy()
    for name, dtype in (("data", float), ("indices", np.int64), ("indptr", np.int64)):
        setattr(matrix, name, getattr(matrix, name).astype(dtype).repeat(2)[::2])
        getattr(matrix, name).setflags(write=False)
    assert_is_twin(matrix)


def test_no_entries_and_no_rows():
    with pytest.warns(UserWarning, match="no tree found a split"):
        model = bonsai.train(FEW, sparse.csr_array(X.shape), Y, eval_set=(MATRIX, Y))
    assert model.predict(MATRIX).tolist() == model.predict(X).tolist()
    assert MODEL.predict(sparse.csr_array((1, 12))) == MODEL.predict(np.zeros((1, 12)))
    assert MODEL.predict(MATRIX[:0]).shape == (0,)


def test_what_is_no_table_of_real_numbers_is_refused():
    assert "must have two dimensions" in refusal(FEW, sparse.coo_array(Y), Y)
    assert "limit is 1,000,000" in refusal(FEW, sparse.csr_array((200, 1_000_001)), Y)
    with pytest.raises(ValueError, match="complex128, but must hold real numbers"):
        bonsai.train(FEW, MATRIX * 1j, Y)
    with pytest.raises(ValueError, match="X has 13 columns, but training had 12"):
        MODEL.predict(sparse.csr_array((5, 13)))


@pytest.mark.parametrize(
    ("name", "array"), [("csr", "indices"), ("csc", "indices"), ("csr", "indptr"), ("coo", "row")]
)
@pytest.mark.parametrize("index", [-1, 1_000])
def test_an_index_outside_the_matrix_is_refused(name, array, index):
    matrix = MATRIX.asformat(name).copy()
    getattr(matrix, array)[3] = index
    with pytest.raises(ValueError, match="X is a damaged sparse matrix"):
        MODEL.predict(matrix)


@pytest.mark.parametrize("params", [{}, {"data.categorical": [3, 11]}])
@pytest.mark.parametrize("dtypes", [(float, np.float32), (np.float32, float)])
def test_all_that_a_model_computes(params, dtypes):
    model = bonsai.train(FEW | params, (X / 10).astype(dtypes[0]), Y)
    dense = (X / 10).astype(dtypes[1])
    matrix = sparse.csc_array(dense)
    for method in (model.predict, model.predict_leaf, model.pred_contribs):
        assert np.array_equal(method(matrix), method(dense))
    assert np.array_equal(*(list(model.staged_predict(table)) for table in (matrix, dense)))
    assert model.evaluate(matrix, Y) == model.evaluate(dense, Y)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("params", [{}, {"data.categorical": list(range(0, 900, 7))}])
def test_trees_of_so_many_columns_that_rows_are_scattered_in_batches(params, n_threads):
    dense = RANDOM.integers(1, 4, (1_500, 900)) * (RANDOM.random((1_500, 900)) < 0.02) * 1.0
    y, matrix = RANDOM.normal(size=1_500), sparse.csr_array(dense)
    params = FEW | params | {"tree.max_depth": 40, "tree.feature_fraction": 0.3}
    model = bonsai.train(params | {"booster.n_iters": 25}, matrix, y, n_threads=n_threads)
    assert np.count_nonzero(model.feature_importance("splits")) > BATCH_CELLS / 400
    for method in (model.predict, model.predict_leaf):
        assert np.array_equal(method(matrix, n_threads=n_threads), method(dense))
    assert np.array_equal(list(model.staged_predict(matrix))[-1], model.predict(dense))
    continued = bonsai.train(params, matrix, y, init_model=model, eval_set=(matrix, y))
    assert continued.eval_history["valid_0"]["rmse"][-1] == continued.evaluate(dense, y)["rmse"]


def test_a_dataset_keeps_its_own_copy_and_serves_subsets():
    matrix, rows = MATRIX.copy(), RANDOM.integers(0, 200, 150)
    dataset = bonsai.Dataset(matrix, Y)
    matrix.data[:] = 1
    assert bonsai.train(FEW, dataset).to_bytes() == MODEL.to_bytes()
    part = dataset.subset(rows)
    assert bonsai.train(FEW, part).to_bytes() == fitted_bytes(FEW, X[rows], Y[rows])
    assert np.array_equal(MODEL.predict(part), MODEL.predict(X[rows]))


@pytest.mark.parametrize(
    "use",
    [
        lambda X: bonsai.cv(FEW, X, Y, folds=3).predictions,
        lambda X: bonsai.BonsaiRegressor(learning_rate=1, min_data_in_leaf=2).fit(X, Y).predict(X),
        lambda X: bonsai.BonsaiRegressor(n_iters=3, intervals=True).fit(X, Y).predict_interval(X),
        lambda X: bonsai.BonsaiClassifier(n_iters=3).fit(X, Y > 0).predict_proba(X),
        lambda X: bonsai.BonsaiRanker(n_iters=3).fit(X, Y > 0, group=np.arange(200) % 9).predict(X),
        lambda X: bonsai.to_shap(MODEL, X).data,
        lambda X: plot.partial_dependence(MODEL, X, 11).lines[0].get_xydata(),
        lambda X: plot.shap_summary(MODEL, X).collections[0].get_offsets(),
        lambda X: plot.predictions(MODEL, X, Y).collections[0].get_offsets(),
    ],
    ids=["cv", "auto", "intervals", "classes", "ranks", "shap", "dependence", "swarm", "errors"],
)
def test_the_layers_above(use):
    assert np.array_equal(use(sparse.coo_matrix(X)), use(X))


def test_a_checkpoint_knows_its_matrix(tmp_path):
    def interrupt(progress):
        if progress.n_iters == 2:
            raise KeyboardInterrupt

    path = tmp_path / "fit"
    with pytest.raises(KeyboardInterrupt):
        bonsai.train(FEW, MATRIX, Y, callbacks=[interrupt], checkpoint=path)
    for other in (MATRIX * 2, MATRIX[::-1], MATRIX[:, ::-1]):
        with pytest.raises(ValueError, match="X, y, sample_weight"):
            bonsai.train(FEW, other, Y, checkpoint=path)
    assert bonsai.train(FEW, MATRIX.tocsc(), Y, checkpoint=path).to_bytes() == MODEL.to_bytes()


def test_a_billion_cells_are_never_made_dense(tmp_path):
    n_rows, n_columns = 200_000, 5_000
    columns = RANDOM.zipf(1.3, n_rows) % n_columns
    matrix = sparse.csr_array(
        (np.ones(n_rows), columns, np.arange(n_rows + 1)), (n_rows, n_columns)
    )
    y, params = columns == 1, FEW | {"booster.dart_drop_rate": 0.9, "booster.dart_skip_rate": 0}
    tracemalloc.start()
    try:
        model = bonsai.train(params, matrix, y, eval_set=(matrix, y), checkpoint=tmp_path / "fit")
        model = bonsai.train(FEW, matrix, y, init_model=model)
        assert np.array_equal(model.predict(matrix) > y.mean(), y)
        assert model.predict_leaf(matrix).shape == (n_rows, 6)
        assert tracemalloc.get_traced_memory()[1] < 200 * n_rows
    finally:
        tracemalloc.stop()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line):
        assert run(line.split()) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return call


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--ignore f3 --categorical f11 --set booster.n_iters=3",
        "--offset f2 --valid d --set booster.n_iters=3",
        "--target f11 --set objective.name=mse --set booster.n_iters=3",
    ],
)
def test_a_libsvm_file_is_its_twin_in_csv(cli, monkeypatch, options):
    monkeypatch.setattr(libsvm, "BLOCK_LINES", 64)
    header, results = ",".join(["target", *MODEL.feature_names]), []
    roles = " ".join(re.findall(r"--(?:offset|target) \w+", options))
    for save in (
        lambda: dump_svmlight_file(X, Y.round(3), "d"),
        lambda: np.savetxt("d", np.c_[Y, X], "%.3f", ",", header=header, comments=""),
    ):
        save()
        cli(f"fit --data d --model m --set tree.min_data_in_leaf=2 {options}")
        metrics = cli(f"eval --data d --model m {roles}")
        lines = cli(f"predict --data d --model m --id f0 {roles.replace('--target f11', '')}")
        rows = np.loadtxt(lines.splitlines()[1:], delimiter=",").tolist()
        results.append((bonsai.load("m").to_bytes(), metrics, rows))
    assert results[0] == results[1]


def test_a_libsvm_file_of_half_a_billion_cells(cli):
    y = np.arange(25_000) % 2
    Path("d").write_text("".join(f"{label} {19_998 + label}:1\n" for label in y))
    cli("fit --data d --valid d --model m --set booster.n_iters=2")
    assert json.loads(cli("eval --data d --model m --json"))["accuracy"] == 1
    lines = cli("predict --data d --model m").splitlines()[1:]
    assert [int(line[0]) for line in lines] == y.tolist()
