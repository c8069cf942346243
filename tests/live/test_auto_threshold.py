"""--slower-than auto, on a workload that knows which of its calls stalled."""

import json
import re

import pytest
from harness import Program, events, weir

pytestmark = pytest.mark.live

STALLS = Program("stalls.c")
AUTO = ("--window", "./stalls:handle", "--label", "arg1", "--slower-than", "auto")


def stalled(windows, every):
    return [window for window in windows if window["fields"]["label"] % every == 0]


def test_the_stalls_are_kept_and_the_line_is_told():
    said = weir("record", *AUTO, STALLS, 3, 1000, 500, 400).stderr
    windows = events("weir:window")
    study = json.loads(weir("report", "--json").stdout)["windows"][0]
    assert len(stalled(windows, 500)) == 6 and len(windows) < 150
    assert "3,000 windows" in said and "auto drew the line at" in said
    assert all(window["fields"]["duration_ns"] >= study["threshold_ns"] for window in windows)
    usual = events("weir:baseline_window")
    assert len(usual) == 100
    assert all(window["fields"]["duration_ns"] < study["threshold_ns"] for window in usual)


@pytest.mark.host
def test_even_latency_keeps_only_a_baseline():
    said = weir("record", *AUTO, STALLS, 40, 1, 1, 500).stderr
    assert "40 windows, 0 kept (none stands apart), 40 more as a baseline" in said
    assert not events("weir:window")


@pytest.mark.host
def test_trace_shows_the_stalls_as_they_come():
    result = weir("trace", "--json", *AUTO, "-o", "trace.json", STALLS, 1, 3000, 1000, 300)
    with open("trace.json") as lines:
        windows = [each for each in map(json.loads, lines) if each["event"] == "weir:window"]
    assert len(stalled(windows, 1000)) == 3 and len(windows) < 300
    assert "3,000 windows" in result.stderr


@pytest.mark.host
def test_of_very_many_slow_windows_a_sample_is_kept():
    said = weir("record", *AUTO, "--no-off-cpu", STALLS, 250, 120, 4, 60).stderr
    slow = int(re.search(r"([\d,]+) were slow", said)[1].replace(",", ""))
    windows = events("weir:window")
    assert 7500 <= slow < 9000 and 2500 < len(windows) <= 5010
