"""A plugin of pytest for `make gpu-test`: what needs a package that is not there is skipped."""

from importlib.util import find_spec

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "xdist_group: has no effect without pytest-xdist")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return _skipped_if_missing(report, collector, getattr(report, "call", None))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _skipped_if_missing((yield), item, call)


def _skipped_if_missing(report, node, call):
    if report.failed and call and call.excinfo and (name := _missing(call.excinfo.value)):
        report.outcome = "skipped"
        report.longrepr = str(node.path), 0, f"Skipped: needs the package {name}"
    return report


def _missing(error):
    """The package whose absence caused the error. A module that a package lacks is a failure."""
    while error:
        if isinstance(error, ModuleNotFoundError) and error.name:
            package = error.name.partition(".")[0]
            return None if find_spec(package) else package
        error = error.__cause__
    return None
