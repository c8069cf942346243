"""Decides which tests run on this machine and which in a guest, and gives each its own folder."""

import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402

# A run in a script's background has SIGINT ignored, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--prepare", action="store_true", help="only build the tests' inputs")
    parser.addoption("--extra", action="store_true", help="also run the tests marked extra")


def belongs_here(item):
    marks = {mark.name for mark in item.iter_markers()}
    if "extra" in marks:
        return item.config.getoption("--extra") and not harness.IN_GUEST
    if "newest" in marks:
        return harness.GUEST == "newest"
    if harness.IN_GUEST:
        return bool(marks & {"live", "guest"}) and "host" not in marks
    return "guest" not in marks


def pytest_collection_modifyitems(config, items):
    if config.getoption("--prepare"):
        built = [fixture.built for fixture in harness.Fixture.declared]
        pytest.exit(f"{len(built)} inputs are built", returncode=0)
    config.hook.pytest_deselected(items=[item for item in items if not belongs_here(item)])
    items[:] = filter(belongs_here, items)
    items.sort(key=lambda item: bool(item.get_closest_marker("final")))


def pytest_runtest_setup(item):
    if item.get_closest_marker("live") and os.geteuid():
        pytest.skip("live tests need root")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and harness.IN_GUEST:
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in a guest: {report.longrepr}"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
