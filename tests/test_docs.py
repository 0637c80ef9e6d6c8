"""The documentation's examples run, its links lead somewhere, and its tables match the code."""

import re

import pytest

from bonsai.reference import limits
from bonsai.reference.params import FIELDS, read_setting

from .support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def table_rows(name):
    lines = (ROOT / "docs" / name).read_text("utf-8").splitlines()
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines if "| `" in line]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(
        compile("\n".join(examples(page)), f"examples of {page.name}", "exec"),
        {"__name__": "__main__"},
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_parameter_is_listed_with_its_default_and_range():
    rows = table_rows("parameters.md")
    assert [row[0] for row in rows] == list(FIELDS)
    for key, default, values, _ in rows:
        assert read_setting(key, None if default == "None" else default) == FIELDS[key].default
        with pytest.raises(ValueError, match=f"{re.escape(values)}$"):
            read_setting(key, object())


def test_the_stated_limits_are_the_real_ones():
    stated = {name: float(most.replace(",", "")) for _, most, name in table_rows("limits.md")}
    assert stated.keys() >= {"ROWS", "COLUMNS", "DEPTH", "FILE_BYTES"}
    assert stated == {name: getattr(limits, name) for name in stated}
