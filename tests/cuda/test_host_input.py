"""What `bonsai.train` takes besides arrays, which the gate does not try."""

import numpy as np
import pandas as pd
import pytest

import bonsai
from bonsai.fast.cuda import table

from .support import assert_same_as_cpu, awkward_table

pytestmark = pytest.mark.usefixtures("cupy")

X, Y = awkward_table(300, 3)
FRAME = pd.DataFrame({"narrow": X[:, 0], "wide": Y / 3 + X[:, 1], "text": np.sign(Y).astype(str)})
PARAMS = {"booster.n_iters": 4, "tree.max_depth": 3}


def test_a_frame_of_both_precisions_and_of_text():
    swapped = FRAME.astype({"narrow": np.float64, "wide": np.float32}).iloc[:, ::-1]
    model = assert_same_as_cpu(PARAMS, FRAME, Y, eval_set=[(FRAME, Y), (swapped, Y)])
    assert model.forest.trees[0].sets
    assert np.array_equal(model.predict(swapped), bonsai.Model(model.forest, {}).predict(swapped))


def test_a_dataset_that_stays_in_its_files(monkeypatch, tmp_path):
    monkeypatch.setattr(table, "BYTES_A_THREAD", 1_000)
    FRAME.assign(y=Y).to_parquet(tmp_path / "rows.parquet")
    dataset = bonsai.Dataset.from_files(tmp_path / "rows.parquet", "y")
    model = bonsai.train(PARAMS, dataset, backend="cuda", n_threads=3)
    assert model.to_bytes() == bonsai.train(PARAMS, FRAME, Y).to_bytes()


def test_a_fit_resumes_on_the_card_what_the_cpu_began(tmp_path):
    def interrupt(progress):
        if progress.n_iters == 3:
            raise KeyboardInterrupt

    params, path, rounds = PARAMS | {"booster.dart_drop_rate": 0.9}, tmp_path / "fit", []
    with pytest.raises(KeyboardInterrupt):
        bonsai.train(params, X, Y, checkpoint=path, callbacks=[interrupt])
    watch = [lambda progress: rounds.append(progress.n_iters)]
    model = bonsai.train(params, X, Y, checkpoint=path, callbacks=watch, backend="cuda")
    assert rounds[0] > 1
    assert model.to_bytes() == bonsai.train(params, X, Y).to_bytes()
