"""The gate's options, and the backends that its tests are given."""

import sys
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from .harness.backends import built_in, outside
from .harness.difference import SCRIPT_HEADING
from .harness.oracle import against_oracle

BACKENDS = pytest.StashKey[list]()
EXAMPLES = {"brief": 10, "quick": 100, "long": 3000}


def pytest_addoption(parser):
    group = parser.getgroup("bonsai conformance")
    group.addoption(
        "--backend",
        action="append",
        default=[],
        metavar="MODULE",
        help="test the `train` of this module, in place of the built-in backends (repeatable)",
    )
    group.addoption(
        "--effort",
        choices=EXAMPLES,
        default="quick",
        help="how many cases Hypothesis tries; `long` also draws new ones on every run",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "large: tables that cross the sizes of tuned kernels")
    config.addinivalue_line("markers", "selftest: tests of the gate itself, not of a backend")
    if config.getoption("maxschedchunk", 0) is None:
        config.option.maxschedchunk = 2  # or xdist deals all the large tables to one worker
    effort = config.getoption("effort", "quick")
    settings.register_profile(
        "gate",
        max_examples=EXAMPLES[effort],
        derandomize=effort != "long",
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )
    if named := config.getoption("backend", []):
        sys.path.append(str(config.invocation_params.dir))
        config.stash[BACKENDS] = [outside(module) for module in dict.fromkeys(named)]


def backends_of(config):
    """The backends that `--backend` names, or else all that this machine has."""
    if BACKENDS not in config.stash:
        config.stash[BACKENDS] = built_in()
    return config.stash[BACKENDS]


def pytest_generate_tests(metafunc):
    """A test that takes `backend` runs once for each."""
    if "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", backends_of(metafunc.config), ids=str)


@pytest.fixture(scope="session")
def backends(pytestconfig):
    """All backends at once, for a test whose expected result is too dear to compute for each."""
    return backends_of(pytestconfig)


@pytest.fixture
def check(backends):
    """`against_oracle`, for all backends."""
    return partial(against_oracle, backends)


def pytest_collection_modifyitems(config, items):
    """The author of a backend has no need of the gate's own tests."""
    if config.getoption("backend", []):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("selftest")])
        items[:] = [item for item in items if not item.get_closest_marker("selftest")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """Show a failure's script once more, without the margin that pytest gives an exception."""
    report = yield
    for note in getattr(call.excinfo and call.excinfo.value, "__notes__", []):
        if note.startswith(SCRIPT_HEADING):
            report.sections.append(("script to copy", note.removeprefix(SCRIPT_HEADING)))
    return report
