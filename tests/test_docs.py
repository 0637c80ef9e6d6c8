"""The documentation's examples run, its links lead somewhere, and its tables match the code."""

import re

import pytest

from bonsai import reference
from bonsai.reference import limits, synonyms
from bonsai.reference.params import FIELDS, read_setting
from tools.docs import pages, parameters

from .support import ROOT

PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


def table_rows(name):
    lines = PAGES[f"docs/{name}"].splitlines()
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines if "| `" in line]


@pytest.mark.parametrize("name", [name for name in PAGES if pages.examples(PAGES[name])])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages.run_examples(PAGES[name], name)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    targets = re.findall(r"\]\((?!figures/)([\w./-]+)(?:#[\w-]+)?\)", PAGES[name])
    assert [target for target in targets if not ((ROOT / name).parent / target).exists()] == []


def test_the_guide_quotes_the_reference_by_name():
    guide = "".join(page for name, page in PAGES.items() if name.startswith("docs/guide/"))
    filled = pages.rewritten(guide, "source", pages.listings)
    assert 'gain.py: Newton.step"\ndef step(self, sums: Sums)' in filled
    with pytest.raises(AttributeError, match="stride"):
        pages.listings("gain.Newton.stride")


def test_the_tables_of_parameters_are_those_of_the_code():
    page = PAGES["docs/parameters.md"]
    assert page == parameters.with_tables(page), "run `python -m tools.docs.parameters`"
    rows = table_rows("parameters.md")
    assert [row[0] for row in rows] == list(FIELDS)
    for key, default, _, _ in rows:
        assert read_setting(key, None if default == "None" else default) == FIELDS[key].default


def test_the_names_of_other_libraries_are_those_that_errors_suggest():
    rows = [row for row in table_rows("moving.md") if row[0] in FIELDS]
    assert len(rows) > 15
    for key, *theirs in rows:
        for name in filter(None, theirs):
            assert key.endswith(f".{name}") or synonyms.KEYS[name] == key


def test_the_reading_order_has_every_module_of_the_reference_once():
    modules = [path.stem for path in ROOT.glob("reference/[!_]*.py")]
    assert sorted(re.findall(r"`(\w+)`", reference.__doc__)) == sorted(modules)


def test_the_stated_limits_are_the_real_ones():
    stated = {name: float(most.replace(",", "")) for _, most, name in table_rows("limits.md")}
    assert stated.keys() >= {"ROWS", "COLUMNS", "DEPTH", "FILE_BYTES"}
    assert stated == {name: getattr(limits, name) for name in stated}
