"""A damaged or oversized model file is a clear error, or else a model that is safe to use."""

import json
import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bonsai
from bonsai.exchange.formats import decode
from bonsai.reference import limits, model_file

from ..support import labels_for
from .support import by_lightgbm, by_xgboost, coded, forestry, gappy

TOKEN = re.compile(rb'-?\d[\d.]*(?:[eE][-+]?\d+)?|"[^"]*"|\[[^][]*\]|[a-z_]+')
STRANGERS = [
    *b"0 1 2 -1 -2 7 0.5 65535 2147483647 4294967296 1e30 1e999 -1e999 NaN nan true null".split(),
    *(b"", b"9" * 30, b'""', b'"3"', b'"x"', b"[]", b"[[0]]", b"{}", b"\n", b"\xff"),
]


@cache
def sample(name):
    """A small file of each kind."""
    (frame, y), (X, _) = forestry(200, ["oak", "elm", "ash", "yew", "fir"]), coded(200)
    classes = labels_for("softmax", y)
    vectors = {"objective": "multi:softprob", "num_class": 3, "multi_strategy": "multi_output_tree"}
    small = {"max_depth": 2}
    if name == "bonsai":
        params = {"objective.name": "softmax", "booster.n_iters": 1, "tree.max_depth": 2}
        return bonsai.train(params, frame, classes).to_bytes()
    if name.startswith("lightgbm"):
        params = {"objective": "multiclass", "num_class": 3, "zero_as_missing": True}
        data = (small, frame, y) if name == "lightgbm" else (small | params, X, classes)
        text = by_lightgbm(*data, 2).model_to_string()
        return re.sub(r"\[(?!categorical_feature)\w+: .*\n", "", text).encode()
    booster = {
        "xgboost": lambda: by_xgboost(small | {"booster": "dart"}, frame, y, 2),
        "xgboost codes": lambda: by_xgboost(small, X, y, 2, feature_types=["q", "c", "c"]),
        "xgboost vectors": lambda: by_xgboost(small | vectors, X, classes, 2),
    }[name]()
    return bytes(booster.save_raw("json"))


SAMPLES = ["bonsai", "xgboost", "xgboost codes", "xgboost vectors", "lightgbm", "lightgbm classes"]


def mutated(content, random):
    """The content with a few of its words replaced, by strangers or by others of its own."""
    for _ in range(random.integers(1, 3)):
        start = random.integers(len(content))
        word = TOKEN.search(content, start) or TOKEN.search(content)
        choices = STRANGERS if random.random() < 0.7 else TOKEN.findall(content)
        content = (
            content[: word.start()] + choices[random.integers(len(choices))] + content[word.end() :]
        )
    return content


def resealed(content):
    body = content[: -model_file.SEAL_LENGTH]
    return body + model_file.seal(body)


def is_usable(content):
    """False if the file is refused. If it is not, the model must work, and come through a save."""
    try:
        forest = decode(content)
    except ValueError:
        return False
    assert decode(model_file.encode(forest)) == forest
    if len(forest.columns) < 100:
        model = bonsai.Model(forest, {})
        rows = [[(c.categories or [k - 1.0])[k % -2] for c in forest.columns] for k in range(3)]
        assert np.isfinite(model.predict(rows, n_threads=1)).all()
        assert len(model.pred_contribs(rows, n_threads=1)) == len(rows)
        model.dump()
    return True


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_file_is_refused_or_usable(name):
    random, content = np.random.default_rng(0), sample(name)
    mutants = [mutated(content, random) for _ in range(300)]
    verdicts = [is_usable(resealed(one) if name == "bonsai" else one) for one in mutants]
    assert is_usable(content)
    assert 0 < sum(verdicts) < len(verdicts)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_file_that_is_cut_off_is_refused(name, data):
    content = sample(name)
    end = content.index(b"end of parameters") if "lightgbm" in name else len(content) - 1
    with pytest.raises(ValueError, match=r"cut off|not JSON"):
        decode(content[: data.draw(st.integers(0, end))])


def test_a_file_of_lightgbm_cut_within_its_categories_is_refused():
    content = sample("lightgbm")
    for end in range(content.index(b"pandas_categorical:") + 1, len(content) - 1):
        with pytest.raises(ValueError, match="cut off"):
            decode(content[:end])


def chain(depth):
    """A model of LightGBM with one tree, whose every split has a leaf on its left."""
    lists = {
        "num_leaves": [depth + 1],
        "left_child": [~k for k in range(depth)],
        "right_child": [*range(1, depth), ~depth],
        "leaf_value": [0] * (depth + 1),
    } | dict.fromkeys(["split_feature", "split_gain", "threshold", "decision_type"], [0] * depth)
    tree = "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in lists.items())
    head = "tree\nnum_class=1\nmax_feature_idx=0\nfeature_names=x\nfeature_infos=[0:1]\n"
    return f"{head}\nTree=0\n{tree}\nend of trees\nend of parameters\n".encode()


def test_a_tree_may_be_as_deep_as_the_limit_and_no_deeper():
    assert decode(chain(limits.DEPTH)).trees[0].n_nodes == 2 * limits.DEPTH + 1
    with pytest.raises(ValueError, match="deeper than the limit of 64"):
        decode(chain(limits.DEPTH + 1))


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("xgboost", rb'num_feature":"3', b'num_feature":"3000000000', "num_feature is"),
        ("xgboost vectors", rb'num_class":"3', b'num_class":"3000000000', "num_class is"),
        ("xgboost", rb'left_children":\[1', b'left_children":[0', "do not form a tree"),
        ("xgboost", rb'split_indices":\[\d', b'split_indices":[3', "a column that it lacks"),
        ("xgboost", rb'"categories":\[\d', b'"categories":[99', "code that has no category"),
        ("xgboost", rb'"tree_info"', b'"trees_info"', "'tree_info' is missing"),
        ("lightgbm", rb"num_leaves=4", b"num_leaves=2000000000", "leaf_value does not have"),
        ("lightgbm", rb"left_child=-?\d", b"left_child=0", "do not form a tree"),
        ("lightgbm", rb"leaf_value=\S+", b"leaf_value=nan", "leaf_value is out of range"),
        ("lightgbm", rb"(?s)Tree=0.*?(?=Tree=1)", b"", "lacks some of its trees"),
    ],
)
def test_damage_is_named(name, old, new, reason):
    with pytest.raises(ValueError, match=reason):
        decode(re.sub(old, new, sample(name)))


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_an_oversized_file_is_refused_unread(name, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.write(sample(name))
        file.truncate(limits.FILE_BYTES + 1)  # with a hole, so it takes no room
    with pytest.raises(ValueError, match=r"huge.*too large"):
        bonsai.load(tmp_path / "huge")


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_a_file_that_went_through_an_editor_is_the_same_model(name):
    content = sample(name)
    if name == "xgboost":
        content = json.dumps(json.loads(content), indent=2).encode()
    edited = b"\xef\xbb\xbf\n" + content.replace(b"\n", b" \r\n")
    assert decode(edited) == decode(sample(name))


def test_files_that_are_near_misses_say_what_they_are(tmp_path):
    X, y = gappy()
    theirs = by_xgboost({}, X, y, 1)
    theirs.save_model(tmp_path / "binary.ubj")
    theirs.dump_model(tmp_path / "dump.txt")
    theirs.dump_model(tmp_path / "dump.json", dump_format="json")
    (tmp_path / "dump.lightgbm").write_text(json.dumps(by_lightgbm({}, X, y, 1).dump_model()))
    bonsai.export(bonsai.train({"booster.n_iters": 1}, X, y), tmp_path / "ONNX.bin", "onnx")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"it is (a )?{path.stem}"):
            bonsai.load(path)
