"""Machines that are set up in unusual ways."""

import contextlib
import re
from pathlib import Path

import pytest
from harness import WEIR, Program, events, run, weir

pytestmark = pytest.mark.live

BURNER = Program("burner.c")
NUMBERED = Program("numbered.c")


@contextlib.contextmanager
def rate_limit(hertz):
    setting = Path("/proc/sys/kernel/perf_event_max_sample_rate")
    usual = setting.read_text()
    setting.write_text(str(hertz))
    try:
        yield
    finally:
        setting.write_text(usual)


@pytest.mark.guest
def test_a_lowered_limit_on_the_rate_is_followed_and_throttling_is_counted():
    with rate_limit(250):
        weir("record", BURNER, 100)
        assert {event["period"] for event in events("cpu-clock")} == {1e9 / 250}
        said = weir("record", "-e", "cpu-clock", "-c", 500000, BURNER, 100).stderr
    assert 0 < int(re.search(r"paused sampling (\d+) times", said)[1]) <= len(events())


@pytest.mark.host
def test_a_sampler_within_the_limit_is_not_said_to_be_throttled():
    assert "paused" not in weir("record", "-e", "cpu-clock", "-F", 100, BURNER, 100).stderr


@pytest.mark.host
@pytest.mark.parametrize("seconds", [1000000, -5])
def test_a_time_namespace_changes_nothing(seconds):
    inside = ("unshare", "--time", "--fork", f"--monotonic={seconds}", WEIR)
    seeks = ("-e", "syscalls:sys_enter_lseek", "--filter", "fd == 777")
    assert "late" not in run(*inside, "record", *seeks, NUMBERED, 2000, "hop").stderr
    assert [event["fields"]["offset"] for event in events()] == list(range(2000))
