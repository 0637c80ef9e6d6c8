"""Tables that are already on a card."""

from dataclasses import replace

import numpy as np
import pytest

import bonsai

from ..support import FEW
from .support import awkward_table

X, Y = awkward_table(200, 6)


class Foreign:
    """An array of another library, of which nothing is known but DLPack."""

    def __init__(self, array):
        self.shape = array.shape
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def assert_trains_as_from_the_host(on_card, on_host, backend="cuda", **arguments):
    expected = bonsai.train(FEW, on_host, Y, eval_set=(on_host, Y), **arguments)
    model = bonsai.train(FEW, on_card, Y, eval_set=(on_card, Y), backend=backend, **arguments)
    assert model.to_bytes() == expected.to_bytes()
    assert model.eval_history == expected.eval_history
    assert model.predict(on_card).tobytes() == expected.predict(on_host).tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int16", "uint64", "bool"])
def test_any_real_type(cupy, dtype):
    values = (X if "float" in dtype else np.abs(np.nan_to_num(3 * X)).round()).astype(dtype)
    assert_trains_as_from_the_host(Foreign(cupy.asarray(values)), values)


def test_any_layout(cupy):
    assert_trains_as_from_the_host(cupy.asarray(np.asfortranarray(X)), X)
    doubled = np.repeat(X, 2, axis=0)
    assert_trains_as_from_the_host(cupy.asarray(doubled)[::2, 1:], X[:, 1:])
    assert_trains_as_from_the_host(cupy.asarray(X)[::-1, ::-1], X[::-1, ::-1])


def test_rows_of_weight_zero(cupy):
    assert_trains_as_from_the_host(cupy.asarray(X), X, sample_weight=np.arange(len(Y)) % 3)


def test_float64_meets_a_model_of_float32(cupy):
    edges = [0.0, 2.0**-150, 2.0**-149, 1.5 * 2.0**-149, 2.0**-126, 1.4, 2.0**128 - 2.0**103, 1e300]
    near = np.array([np.nextafter(edge, end) for edge in edges for end in (-1, edge, np.inf)])
    queries = np.concatenate([near, -near, [np.inf, -np.inf, np.nan]])[:, None]
    with np.errstate(over="ignore"):
        narrow = queries.astype(np.float32)
    params = {"tree.min_data_in_leaf": 1, "tree.max_depth": 20, "tree.lambda_l2": 0}
    labels = np.unique(narrow[:, 0], return_inverse=True)[1]
    model = bonsai.train(params | {"booster.n_iters": 1}, narrow, labels, backend="cuda")
    predicted = model.predict(cupy.asarray(queries))
    assert len(set(predicted)) == len(set(labels))
    assert predicted.tobytes() == model.predict(narrow).tobytes()


def test_a_dataset_its_subsets_and_declared_categories(cupy):
    part = bonsai.Dataset(cupy.asarray(X), Y).subset(np.arange(5, 190))
    for params in (FEW, FEW | {"data.categorical": [1]}):
        model = bonsai.train(params, part, backend="cuda")
        expected = bonsai.train(params, X[5:190], Y[5:190])
        assert model.to_bytes() == expected.to_bytes()
        assert model.evaluate(part) == expected.evaluate(X[5:190], Y[5:190])


def test_float32_meets_a_model_that_reads_it_as_float64(cupy):
    forest = bonsai.train(FEW, X * np.float64(1 - 1e-9), Y).forest
    forest = replace(forest, columns=tuple(c._replace(reading="widened") for c in forest.columns))
    predicted = bonsai.Model(forest, {}, "cuda").predict(cupy.asarray(X))
    assert predicted.tobytes() == bonsai.Model(forest, {}).predict(X).tobytes()


def test_labels_weights_and_offsets(cupy):
    vectors = {"y": Y[:, None], "sample_weight": np.abs(Y), "offset": np.float32(Y / 3)}
    on_card = {name: Foreign(cupy.asarray(values)) for name, values in vectors.items()}
    model = bonsai.train(FEW, cupy.asarray(X), **on_card, backend="cuda")
    assert model.to_bytes() == bonsai.train(FEW, X, **vectors).to_bytes()


def test_another_backend_copies_the_table_to_the_host(cupy):
    assert_trains_as_from_the_host(cupy.asarray(X), X, backend="auto")


@pytest.mark.parametrize(
    ("values", "message"),
    [(X[0], "X must have two dimensions"), (X.astype(np.complex64), "X holds complex64 values")],
)
def test_a_bad_table_is_refused(cupy, values, message):
    with pytest.raises(ValueError, match=message):
        bonsai.train(FEW, cupy.asarray(values), Y, backend="cuda")


def test_torch_tensors_still_being_written_on_another_stream(card):
    torch = pytest.importorskip("torch")
    source = torch.from_numpy(X).cuda()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros_like(source)
        torch.cuda._sleep(1_000_000_000)
        tensor.copy_(source)
        assert_trains_as_from_the_host(tensor, X)


def test_the_table_never_crosses_the_bus(machine):
    from .emulation import cupy

    host, y = awkward_table(5_000, 40)
    table, before = cupy.asarray(host), machine.bytes_sent + machine.bytes_fetched
    bonsai.train(FEW | {"tree.max_depth": 2, "bins.max_bin": 16}, table, y, backend="cuda").predict(
        table
    )
    assert machine.bytes_sent + machine.bytes_fetched - before < host.nbytes / 4


def test_the_work_goes_to_the_card_that_holds_the_table(machine):
    from .emulation import cupy

    with cupy.cuda.Device(1):
        table = cupy.asarray(X)
    before, during = list(machine.allocated), []
    watch = [lambda _: during.append(list(machine.allocated))]
    bonsai.train(FEW, table, Y, backend="cuda", callbacks=watch)
    assert during[0][0] == before[0]
    assert during[0][1] > before[1]
    assert machine.current.device == 0
    with pytest.raises(ValueError, match="X is on card 1, but the work is on card 0"):
        bonsai.train(FEW, table, Y, backend="cuda:0")
