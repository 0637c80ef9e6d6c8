"""The checks around a build: prerequisites, stale extensions, and the demonstration."""

import os
import re
import shlex
import sys

import pytest

from bonsai.cli import demo, run
from tools import freshness, prerequisites


@pytest.mark.parametrize(
    ("fails_on", "remedy"),
    [("main", "build-essential"), ("Python.h", r"python3\.\d+-dev"), ("omp.h", "libomp-dev")],
)
def test_a_compiler_that_lacks_something_says_what_to_install(fails_on, remedy, monkeypatch):
    compiler = f"import sys; sys.exit({fails_on!r} in open(sys.argv[1]).read())"
    monkeypatch.setenv("CC", shlex.join([sys.executable, "-c", compiler]))
    with pytest.raises(SystemExit, match=f"apt install {remedy}"):
        prerequisites.check_compiler()


def test_a_missing_compiler_says_what_to_install(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(SystemExit, match=r"(?s)`no-such-compiler` is missing.*Install GCC"):
        prerequisites.check_compiler()


def test_an_old_python_says_what_to_install(monkeypatch):
    monkeypatch.setattr(prerequisites, "OLDEST_PYTHON", (3, 99))
    with pytest.raises(SystemExit, match=r"Python 3\.99 or later"):
        prerequisites.check_python()


def test_extensions_are_stale_by_their_sources_content_and_not_its_date(tmp_path):
    source = tmp_path / "grow.pxi"
    source.write_text("first")
    assert freshness.staleness(tmp_path) == "no build of the extensions is on record"
    freshness.record(freshness.checksums(["grow.pxi"], tmp_path), tmp_path)
    os.utime(source, (2**32, 2**32))
    assert freshness.staleness(tmp_path) is None
    source.write_text("second")
    os.utime(source, (0, 0))
    assert freshness.staleness(tmp_path) == "grow.pxi changed since the extensions were built"
    source.unlink()
    assert freshness.changed_sources(tmp_path) == ["grow.pxi"]


def test_the_demo_learns_and_shows_one_checksum_three_times(capsys):
    assert run(["demo"]) == 0
    shown = capsys.readouterr().out
    checksums = re.findall("[0-9a-f]{64}", shown)
    assert checksums == [checksums[0]] * 3
    assert float(re.search(r"RMSE ([\d.]+)", shown)[1]) < 1.1 * demo.NOISE
