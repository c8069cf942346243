"""Memory beside the rings stays under 100 MB, whatever grows."""

import os
import re
import time
from pathlib import Path

import pytest
from harness import WEIR, Program, events, peak_memory, started

pytestmark = [pytest.mark.live, pytest.mark.host]

MANY_RULES = Program("many_rules.c")
SLEEPERS = Program("sleepers.c")


def peak_of(*arguments):
    with started(WEIR, *arguments) as process:
        peak = peak_memory(process)
        assert process.returncode == 0, process.stderr.read()
    return peak


def test_what_was_read_from_programs_that_have_ended_is_freed():
    for number in range(50):
        os.link(MANY_RULES, f"copy{number}")
    twice = "for each in ./copy* ./copy1; do $each; done"
    assert peak_of("record", "-e", "cpu-clock", "--call-graph", "dwarf", "sh", "-c", twice) < 100e6
    in_main = [event for event in events() if event["stack"][0]["symbol"] == "main"]
    assert len({event["pid"] for event in in_main}) > 45
    assert {event["stack"][-1]["symbol"] for event in in_main} == {"_start"}


def test_windows_that_hang_take_no_more_as_time_passes():
    window = ("--window", f"{SLEEPERS}:handle", "--slower-than", "10ms", "--call-graph", "fp")
    with started(WEIR, "record", *window, SLEEPERS, 3000, 9, 1) as recorder:
        readings = []
        while recorder.poll() is None:
            status = Path(f"/proc/{recorder.pid}/status").read_text()
            readings += map(int, re.findall(r"RssAnon:\s+(\d+)", status))
            time.sleep(0.1)
    middle = readings[len(readings) * 4 // 10 : len(readings) * 7 // 10]
    assert middle[-1] - middle[0] < 3000


def test_deep_sleepers_keep_their_stacks_within_the_budget():
    window = ("--window", f"{SLEEPERS}:handle", "--max-memory", "8M")
    assert peak_of("record", *window, SLEEPERS, 4000, 3, 24) < 100e6
    sleeps = [event["stack"] for event in events("offcpu-time") if event["period"] > 2e9]
    assert len(sleeps) > 3000
    assert all("serve" in [frame["symbol"] for frame in stack] for stack in sleeps)
