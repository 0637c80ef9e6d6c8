"""`bonsai explain`, and its page in a real browser."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import bonsai
from bonsai.cli import run

from .support import FEW, houses, table

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
EXPLAIN = ["explain", "--model", "m.json", "--data", "rows.csv", "--out", "report.html"]

# Each text that reaches out of its picture, and so is cut off.
CUT_OFF = """texts => texts.filter(text => {
    const inner = text.getBoundingClientRect();
    const outer = text.ownerSVGElement.getBoundingClientRect();
    return inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
}).map(text => text.textContent)"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET.split())


def opened(browser):
    """The report, which must load nothing else and cause no complaint."""
    page, address, events = browser.new_page(), Path("report.html").resolve().as_uri(), []
    page.on("request", lambda request: events.append(request.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.goto(address)
    assert [event for event in events if not event.startswith("data:")] == [address]
    assert page.locator("script, img, b, a, link").count() == 0
    assert page.locator("svg text").evaluate_all(CUT_OFF) == []
    return page


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_a_regression_has_all_sections_and_its_names_stay_text(browser, capsys):
    X, y = houses()
    model, name = bonsai.train({"booster.n_iters": 30}, X, y), "<img src=x>&amp;.json"
    model.save(name)
    X.assign(price=y).to_csv("rows.csv", index=False)
    assert run([*EXPLAIN, "--model", name, "--target", "price"]) == 0
    assert capsys.readouterr() == ("", "bonsai: wrote report.html\n")

    page = opened(browser)
    assert (page.title(), texts(page, "h1")) == (f"{name} · bonsai", [name])
    assert texts(page, "h2") == ["Metrics", "Errors", "Importances", "Dependence", "The first tree"]
    shown = dict(zip(texts(page, "dt"), map(float, texts(page, "dd")), strict=True))
    assert shown == pytest.approx(model.evaluate(X, y, metrics="rmse,mae"), rel=1e-3)
    assert set(X) <= set(texts(page, "#importances text"))
    assert {"$x$", "<script>", "$a$", "</svg><img src=x>"} <= set(texts(page, "#dependence text"))
    assert {"$x$", "<script>"} <= set(texts(page, "#tree text"))
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_classifier_has_calibration_and_confusion_by_weight(browser):
    X, y = houses()
    X, labels = X[["<script>"]], np.array(["$low$", "<b>", "_high"])[np.digitize(y, [2, 5])]
    bonsai.train(FEW | {"objective.name": "softmax"}, X, labels).save("m.json")
    X.assign(target=labels, w=(labels != "<b>") * 1000).to_csv("rows.csv", index=False)
    assert run([*EXPLAIN, "--weight", "w"]) == 0

    page = opened(browser)
    assert texts(page, "dt") == ["logloss", "accuracy"]
    cells = texts(page, "#outcomes text")
    assert {"Calibration · likeliest class", "$low$", "<b>"} <= set(cells)
    assert sum(int(x[:-4]) for x in cells if x.endswith(",000")) == np.sum(labels != "<b>")


@pytest.fixture
def unlabelled():
    X, y = table()
    bonsai.train(FEW | {"tree.max_depth": 1}, X[:, :1], y).save("m.json")
    np.savetxt("rows.csv", X[:, 0], header="f0", comments="")


@pytest.mark.usefixtures("unlabelled")
def test_rows_without_labels_give_the_rest_and_the_same_bytes_every_time(capsys):
    pages = []
    for threads in ("1", "2"):
        assert run([*EXPLAIN, "--rows", "10", "--threads", threads]) == 0
        pages.append(Path("report.html").read_text("utf-8"))
    assert "without --target" in capsys.readouterr().err
    assert pages[0] == pages[1]
    assert [x in pages[0] for x in ("Metrics", "Dependence", "for 10 rows")] == [False, True, True]


@pytest.mark.usefixtures("unlabelled")
@pytest.mark.parametrize(
    ("more", "lacking", "message"),
    [
        (["--target", "price"], None, "no column 'price'"),
        (["--out", "m.json"], None, "would overwrite m.json"),
        ([], "matplotlib", "pip install matplotlib jinja2"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(more, lacking, message, capsys, monkeypatch):
    if lacking:
        monkeypatch.setitem(sys.modules, lacking, None)
    assert run([*EXPLAIN, *more]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in Path().iterdir()) == ["m.json", "rows.csv"]
