"""A process lives on when its main thread has ended."""

import pytest
from harness import Program, events, weir

pytestmark = [pytest.mark.live, pytest.mark.host]

HEADLESS = Program("headless.c")
UNFORESEEN = Program("headless.c", "-DBY_SYSTEM_CALL", name="unforeseen")


def test_probes_outlive_it():
    weir("record", "--no-inherit", "-g", "-e", f"{HEADLESS}:crunch", HEADLESS)
    assert [event["stack"][0]["symbol"] for event in events()] == ["crunch"] * 100


def test_probes_that_end_with_it_are_warned_of():
    said = weir("record", "--no-inherit", "-e", f"{UNFORESEEN}:crunch", UNFORESEEN).stderr
    assert "the main thread of unforeseen has ended" in said
