"""Old files keep opening, bad ones are refused, and a save never spoils the file before it."""

import hashlib
import json
import math
import pickle
import re
import signal
import stat

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bonsai
from bonsai.fast.model import from_bytes
from bonsai.reference.model_file import decode
from conformance.harness.forests import Nursery, chain

from .support import FEW, ROOT, run_python, table

STORED = ROOT / "tests/data/version-1.json"  # never written again: users have files like it
CONTENT = STORED.read_bytes()
SETS, CLASSES = (STORED.with_stem(f"version-1-{name}") for name in ("categories", "softmax"))
ROWS = [[1, 0], [2, 0], [4, 0], [math.nan, 0], [math.inf, math.nan]]

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
loaders = pytest.mark.parametrize("load", [bonsai.load, bonsai.reference.load], ids=["fast", "ref"])
stored_files = pytest.mark.parametrize("path", [STORED, SETS, CLASSES], ids=lambda path: path.stem)


def sealed(document):
    """A file with a true checksum, made as `docs/model-format.md` says."""
    body = json.dumps({key: document[key] for key in document if key != "sha256"})[:-1]
    return f'{body},"sha256":"{hashlib.sha256(body.encode()).hexdigest()}"}}'.encode()


def edited(place, value, path=STORED):
    """A stored file with one value replaced, and sealed again."""
    document = holder = json.loads(path.read_bytes())
    for step in place[:-1]:
        holder = holder[step]
    holder[place[-1]] = value
    return sealed(document)


def places(value, above=()):
    """The path to every value in a document."""
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*above, step)
            yield from places(value[step], (*above, step))


@loaders
def test_the_stored_version_1_file_opens(load):
    # The base is 8 and the rate 0.5. Tree 0 gives -6 to f0 <= 1.5 and else 2, missing included.
    # Tree 1 gives 4 where f1 is missing, and elsewhere -2 to f0 <= 2.5 or missing, and else 2.
    expected = [8 - 3 - 1, 8 + 1 - 1, 8 + 1 + 1, 8 + 1 - 1, 8 + 1 + 2]
    assert list(load(STORED).predict(ROWS)) == expected
    assert load(STORED).to_bytes() == CONTENT


@loaders
def test_the_stored_file_with_categories_opens(load):
    # Tree 0 gives -6 to f0 in {1, "a"} and else 2. Tree 1 gives 4 unless f1 is 0, and there -2 to
    # f0 in {1, 4} and else 2.
    rows = [[1, 0], ["a", 0], [4, 0], ["new", 0], [2.5, 0.1]]
    assert list(load(SETS).predict(rows)) == [8 - 3 - 1, 8 - 3 + 1, 8 + 1 - 1, 8 + 1 + 1, 8 + 1 + 2]
    assert load(SETS).to_bytes() == SETS.read_bytes()


@loaders
def test_the_stored_file_with_classes_opens(load):
    # The leaves are 2 or -2 by f0 in {1}, 4 or 0 by f0 in {2, 4}, and -1 or 1 by f1 <= 0.5.
    model = load(CLASSES)
    scores = np.array(model.predict([[1, 0], [4, 1]], raw=True))
    assert scores.tolist() == [[-1 + 1, -2 + 0, -0.5 - 0.5], [-1 - 1, -2 + 2, -0.5 + 0.5]]
    assert (model.classes, model.to_bytes()) == (["no", "yes", 3], CLASSES.read_bytes())


def test_every_cut_off_file_is_refused():
    for length in range(len(CONTENT)):
        with pytest.raises(ValueError, match="cut off"):
            from_bytes(CONTENT[:length], {})


@seeded
@given(st.integers(0, len(CONTENT) - 1), st.integers(1, 255))
def test_a_changed_byte_is_refused(place, flipped_bits):
    content = bytearray(CONTENT)
    content[place] ^= flipped_bits
    with pytest.raises(ValueError, match=r"not JSON|not bonsai's|version|checksum"):
        from_bytes(bytes(content), {})


ODD_VALUES = [None, True, 2**16, 2**31, 2**64, "inf", "", "mae", "softmax", "category", "number"]
scalars = st.one_of(st.integers(-2, 6), st.floats(), st.sampled_from(ODD_VALUES))


def assert_refused_or_safe_to_run(content):
    try:
        model = from_bytes(content, {})
    except ValueError as problem:
        with pytest.raises(ValueError, match=re.escape(str(problem))):
            decode(content)
        return
    assert model.forest == decode(content)
    by_the_reference = bonsai.Model(model.forest, {}, "reference").predict(ROWS)
    assert np.isfinite(by_the_reference).all()
    assert model.predict(ROWS).tolist() == by_the_reference.tolist()
    assert from_bytes(model.to_bytes(), {}).dump() == model.dump()


@stored_files
@seeded
@given(
    data=st.data(),
    value=scalars | st.lists(scalars, max_size=5) | st.dictionaries(st.just("name"), scalars),
)
def test_an_edit_with_a_true_checksum_is_refused_or_safe_to_run(path, data, value):
    place = data.draw(st.sampled_from(list(places(json.loads(path.read_bytes())))))
    assert_refused_or_safe_to_run(edited(place, value, path))


@stored_files
def test_so_is_each_odd_value_in_each_place(path):
    for place in places(json.loads(path.read_bytes())):
        for value in [*ODD_VALUES, -1, 0, 1, 2, 4, 9.0, [], [0], [[0]], {}]:
            assert_refused_or_safe_to_run(edited(place, value, path))


BAD_FILES = [
    (b"", "not JSON"),
    (bytes(range(256)), "not JSON"),
    (b"[" * 100_000, "not JSON"),
    (b"forest\nversion=v4\n", "not JSON"),
    (b'{"oblivious_trees": []}', "not bonsai's"),
    (b"[1]", "not bonsai's"),
    (CONTENT.replace(b"1.5", b"1.6"), "edited or damaged"),
    (edited(["version"], 2), "format version is 2"),
    (edited(["extra"], 1), "missing or unknown"),
    (edited(["objective", "name"], "os.system"), "objective.name is"),
    (edited(["base_scores"], [1.0, 2.0]), "not those of its objective"),
    (edited(["trees", 0, "left", 0], 0), "do not form a tree"),
    (edited(["trees", 0, "right", 0], 3), "do not form a tree"),
    (edited(["trees", 0, "feature", 0], 2), "bad value"),
    (edited(["trees", 0, "value", 0, 1], math.nan), "bad value"),
    (edited(["trees", 0, "cover"], [4]), "uneven"),
    (edited(["objective", "classes"], [0, 1]), "its objective has no classes"),
    (edited(["objective", "classes"], [], CLASSES), "not those of its objective"),
    (edited(["trees"], json.loads(CLASSES.read_bytes())["trees"][:2], CLASSES), "whole rounds"),
    (edited(["trees", 1, "outputs"], [3], CLASSES), "do not make whole rounds"),
    (edited(["trees", 1, "outputs"], [1, 2], CLASSES), "a tree has other outputs"),
    (edited(["columns", 0, "kind"], "number", SETS), "a column is bad"),
    (edited(["columns", 0, "categories", 1], 1.0, SETS), "a category is bad"),
    (edited(["columns", 0, "kind"], "category"), "a set of categories is bad"),
    *(
        (edited(["trees", 0, *place], value, SETS), "a set of categories is bad")
        for place, value in [
            *((["sets", 0], codes) for codes in ([], [4], [-1], [2, 0], [0, 0], [0.0])),
            (["category_set", 0], 1),
            (["category_set", 1], 0),
            (["missing_left", 0], True),
            (["feature", 0], 1),
        ]
    ),
]


@loaders
@pytest.mark.parametrize(("content", "reason"), BAD_FILES, ids=[reason for _, reason in BAD_FILES])
def test_a_bad_file_is_refused_with_its_name_and_the_reason(load, content, reason, tmp_path):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ValueError, match=rf"cannot load the model file .*bad\.json.*{reason}"):
        load(tmp_path / "bad.json")


@loaders
def test_a_tree_may_be_as_deep_as_the_limit_and_no_deeper(load, tmp_path):
    nursery = Nursery([[0.0]])
    for depth in (64, 65):
        bonsai.Model(nursery.forest([nursery.tree(chain(depth))]), {}).save(tmp_path / f"{depth}")
    assert load(tmp_path / "64").forest.trees[0].n_nodes == 2 * 64 + 1
    with pytest.raises(ValueError, match="too deep"):
        load(tmp_path / "65")


def test_half_a_surrogate_pair_in_a_name_survives():
    content = edited(["columns", 0, "name"], "caf\udce9")
    assert from_bytes(content, {}).feature_names[0] == "caf\udce9"


def test_loading_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "model.pkl").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(ValueError, match="it is a pickle"):
        bonsai.load(tmp_path / "model.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("reaction", "status"), [("SIG_DFL", -signal.SIGXFSZ), ("SIG_IGN", 0)])
def test_a_kill_or_an_error_midway_through_a_save_leaves_the_old_file(reaction, status, tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(b"the old file")
    script = """
        import resource, signal, sys, bonsai
        model = bonsai.reference.load(sys.argv[1])
        signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[3]))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))  # the signal comes at byte 101
        try:
            model.save(sys.argv[2])
        except OSError as error:
            print(error.filename)
    """
    named = run_python(script, STORED, path, reaction, status=status)
    assert path.read_bytes() == b"the old file"
    if status == 0:
        assert (named, list(tmp_path.iterdir())) == (str(path), [path])


def test_a_save_follows_a_link_and_keeps_the_permissions(tmp_path):
    target, link = tmp_path / "model.json", tmp_path / "latest.json"
    target.touch(0o600)
    link.symlink_to(target)
    model = bonsai.train(FEW, *table())
    model.save(str(link))
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (model.to_bytes(), 0o600)


def test_a_missing_file_or_folder_is_named(tmp_path):
    for action in (bonsai.load, bonsai.load(STORED).save):
        with pytest.raises(FileNotFoundError, match=r"nowhere/model\.json"):
            action(tmp_path / "nowhere/model.json")
