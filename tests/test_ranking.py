"""Queries on their way through `train`, `Dataset`, `cv`, the ranker and the command line."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.metrics import average_precision_score, ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold

import bonsai
from bonsai.cli import run
from bonsai.reference import limits

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 3)).round(3)
QUERY = RANDOM.integers(0, 30, len(X))
Y = np.digitize(X[:, 0] + X[:, 1] ** 2 + RANDOM.normal(size=len(X)) / 3, [1, 2, 3])
PARAMS = {"objective.name": "lambdarank", "booster.n_iters": 8}


def fitted(group=QUERY, **arguments):
    return bonsai.train(PARAMS, X, Y, group=group, **arguments)


SPELLINGS = {
    "text": lambda: [f"q{query}" for query in QUERY],
    "huge integers": lambda: 2**62 + QUERY,
    "numbers beside text": lambda: [q // 2 if q % 2 else str(q // 2) for q in QUERY.tolist()],
    "dates": lambda: QUERY.astype("datetime64[D]"),
    "one column": lambda: QUERY[:, None],
    "pandas categories": lambda: pd.Series(QUERY.astype(str), dtype="category"),
    "nullable pandas": lambda: pd.Series(2**62 + QUERY, dtype="Int64"),
    "polars": lambda: pl.Series(QUERY.astype(str)),
    "arrow": lambda: pa.chunked_array([QUERY[:9], QUERY[9:]]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_the_ids_gives_the_same_model(spelling):
    assert fitted(SPELLINGS[spelling]()).to_bytes() == fitted().to_bytes()


GAP = [0, 0, None, *[1] * (len(X) - 3)]


@pytest.mark.parametrize(
    "group",
    [
        pd.Series(GAP, dtype="Int64"),
        pd.Series(GAP, dtype="string"),
        pl.Series(GAP),
        np.array(GAP, "datetime64[D]"),
        np.ma.array(QUERY, mask=np.arange(len(X)) == 2),
    ],
    ids=["Int64", "string", "polars", "dates", "masked"],
)
def test_a_missing_id_is_named(group):
    with pytest.raises(ValueError, match=r"group holds .* in row 2"):
        fitted(group)


def test_other_mistakes_with_queries_are_named(monkeypatch):
    with pytest.raises(ValueError, match="eval_set 0: lambdarank needs group"):
        fitted(eval_set=(X, Y))
    with pytest.raises(ValueError, match="number of ranks after the @"):
        fitted().evaluate(X, Y, group=QUERY, metrics="ndcg@0")
    monkeypatch.setattr(limits, "QUERY_ROWS", 599)
    for group in (np.zeros(600), [0] * 600):
        with pytest.raises(ValueError, match="a query has 600 rows; the limit is 599"):
            fitted(group)


def test_queries_with_nothing_to_order_give_a_warning():
    with pytest.warns(UserWarning, match="no query in group has rows of different labels"):
        fitted(np.arange(len(X)))


def test_the_metrics_are_those_of_scikit_learn_where_no_scores_tie():
    model, jitter = fitted(), RANDOM.random(len(X)) / 1e6
    scores = model.predict(X, offset=jitter)
    queries = [np.flatnonzero(query == QUERY) for query in range(30)]
    ndcg = [ndcg_score([2.0 ** Y[rows] - 1], [scores[rows]], k=5) for rows in queries]
    precision = [average_precision_score(Y[rows] > 0, scores[rows]) for rows in queries]
    found = model.evaluate(X, Y, group=QUERY, offset=jitter, metrics="ndcg@5,map")
    assert found == pytest.approx({"ndcg@5": np.mean(ndcg), "map": np.mean(precision)})


def test_a_dataset_and_its_subsets_keep_the_queries():
    whole, rows = bonsai.Dataset(X, Y, group=QUERY.astype(str)), X[:, 2] > 0
    expected = bonsai.train(PARAMS, X[rows], Y[rows], group=QUERY[rows])
    found = bonsai.train(PARAMS, whole.subset(rows), eval_set=whole)
    assert found.to_bytes() == expected.to_bytes()
    assert found.eval_history["valid_0"]["ndcg@10"][-1] == expected.evaluate(whole)["ndcg@10"]


def test_cv_keeps_each_query_in_one_fold():
    result = bonsai.cv(PARAMS, X, Y, 3, group=QUERY)
    for (a, b), model in zip(result.folds, result.models, strict=True):
        assert not set(QUERY[a]) & set(QUERY[b])
        assert model.to_bytes() == bonsai.train(PARAMS, X[a], Y[a], group=QUERY[a]).to_bytes()


def test_a_checkpoint_knows_its_queries(tmp_path):
    def interrupt(progress):
        if progress.n_iters == 4:
            raise KeyboardInterrupt

    path = tmp_path / "fit"
    with pytest.raises(KeyboardInterrupt):
        bonsai.reference.train(PARAMS, X, Y, group=QUERY, checkpoint=path, callbacks=interrupt)
    with pytest.raises(ValueError, match=r"different .* group"):
        fitted(QUERY // 2, checkpoint=path)
    assert fitted(checkpoint=path).to_bytes() == fitted().to_bytes()


def test_the_ranker_is_train_and_scores_by_ndcg():
    ranker = bonsai.BonsaiRanker(n_iters=8).fit(X, Y, group=QUERY)
    assert ranker.model_.to_bytes() == fitted().to_bytes()
    assert ranker.score(X, Y, group=QUERY) == fitted().evaluate(X, Y, group=QUERY)["ndcg@10"]


def test_the_ranker_chooses_its_rounds_on_whole_queries():
    sizes = []

    def noting_size(y, predictions, weights):
        sizes.append(len(y))
        return 0.0

    bonsai.BonsaiRanker(metrics=["ndcg", noting_size]).fit(X, Y, group=np.arange(600) // 200)
    assert set(sizes) == {200}


def test_the_ranker_can_be_searched_over():
    with sklearn.config_context(enable_metadata_routing=True):
        ranker = bonsai.BonsaiRanker(n_iters=5).set_fit_request(group=True)
        grid = {"max_depth": [1, 4]}
        search = GridSearchCV(ranker.set_score_request(group=True), grid, cv=GroupKFold(2))
        assert search.fit(X, Y, group=QUERY, groups=QUERY).best_params_ == {"max_depth": 4}


def written(folder, kind):
    """The table as a file, and the options that name its queries."""
    path = folder / f"rows.{kind}"
    if kind == "svm":
        rows = zip(Y, QUERY, X, strict=True)
        path.write_text("".join(f"{y} qid:{q} 0:{a} 1:{b} 2:{c}\n" for y, q, (a, b, c) in rows))
        return ["--data", str(path)]
    frame = pd.DataFrame(X, columns=["f0", "f1", "f2"]).assign(target=Y, search=2**62 + QUERY)
    getattr(frame, f"to_{kind}")(path, index=False)
    return ["--data", str(path), "--group", "search"]


@pytest.mark.parametrize("kind", ["csv", "parquet", "svm"])
def test_the_command_line_ranks_rows_that_have_queries(kind, tmp_path, capsys):
    data, model = written(tmp_path, kind), ["--model", str(tmp_path / "m.json")]
    assert run(["fit", *data, *model, "--valid", data[1], "--set", "booster.n_iters=8"]) == 0
    assert "chose lambdarank" in capsys.readouterr().err
    assert (tmp_path / "m.json").read_bytes() == fitted().to_bytes()
    assert run(["eval", *data, *model, "--json"]) == 0
    expected = fitted().evaluate(X, Y, group=QUERY, metrics="ndcg@10,ndcg,map")
    assert json.loads(capsys.readouterr().out) == expected


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("q,x,target\na,1,0\n,2,1\n", ["--group", "q"], "line 3: column 'q' has no value"),
        ("q,x,target\na,1,0\na,2,.5\n", ["--group", "q"], "line 3: column 'target' holds 0.5"),
        ("0 qid:1 1:1\n1 1:2\n", [], "line 2: column 'qid' has no value"),
        ("x,target\n1,0\n2,1\n", ["--set", "objective.name=lambdarank"], "pass --group"),
        ("q,x,target\na,1,0\n", ["--group", "q", "--set", "objective.name=mse"], "for ranking"),
    ],
)
def test_the_command_line_names_mistakes_with_queries(text, options, words, tmp_path, capsys):
    (path := tmp_path / "rows.txt").write_text(text)
    assert run(["fit", "--data", str(path), "--model", str(tmp_path / "m.json"), *options]) == 2
    assert words in capsys.readouterr().err
