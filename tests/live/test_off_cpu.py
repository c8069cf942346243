"""Blocked and runnable time, and who caused it."""

import collections
import contextlib
import json
from pathlib import Path

import pytest
from harness import IN_GUEST, ROOT, WEIR, Program, events, started, wait_until, weir

pytestmark = pytest.mark.live

REQUESTS = Program("requests.c")

MS = 1_000_000
HANDLE = ("--window", "./requests:handle")
SLOW = (*HANDLE, "--slower-than", "20ms", "-e", "cpu-clock")


def by_stream():
    streams = collections.defaultdict(list)
    for event in events():
        streams[event["event"]].append(event)
    return streams


def record(*arguments):
    """The workload's account of its calls, and the recording's events."""
    lines = weir("record", *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines], by_stream()


def longest_sleep_in(function, streams):
    """That interval, and the wake-up that ended it."""
    sleeps = [each for each in streams["offcpu-time"] if function in symbols(each)]
    sleep = max(sleeps, key=lambda interval: interval["period"])
    (wakeup,) = [each for each in streams["weir:wakeup"] if each["time_ns"] == sleep["time_ns"]]
    return sleep, wakeup


def symbols(event):
    return [frame["symbol"] for frame in event["stack"]]


def time_in(window, intervals):
    start, end = window["fields"]["start_ns"], window["time_ns"]
    return sum(
        max(0, min(each["time_ns"], end) - max(each["time_ns"] - each["period"], start))
        for each in intervals
        if each["tid"] == window["tid"]
    )


def assert_adds_up(call, window, streams):
    """The kernel's own accounts cover a little more than the window, and that is allowed for."""
    duration = window["fields"]["duration_ns"]
    blocked = time_in(window, streams["offcpu-time"])
    runnable = time_in(window, streams["weir:runnable"])
    # An emulated CPU can be held up between the kernel's look at the clock and weir's.
    slack = call["accounted"] - duration + duration * (0.25 if IN_GUEST else 0.02)
    assert runnable >= call["runnable"] - slack
    assert duration - blocked - runnable >= call["cpu"] - slack
    return blocked


@pytest.mark.host
def test_a_budget_agrees_with_the_kernels_accounts():
    calls, streams = record(*SLOW, REQUESTS, "budget", 2)
    assert len(streams["weir:window"]) == 2
    for call, window in zip(calls, streams["weir:window"]):
        blocked = assert_adds_up(call, window, streams)
        assert blocked >= 4 * 30 * MS * 0.98


def test_a_sleep_is_blocked_time_that_a_timer_ends():
    _, streams = record(*SLOW, REQUESTS, "nap")
    sleep, wakeup = longest_sleep_in("nap", streams)
    stack = symbols(sleep)
    assert sleep["period"] >= 20 * MS
    assert stack[stack.index("nap") + 1] == "handle" and "schedule" in stack
    assert wakeup["fields"] == {"sleeper": sleep["tid"], "by": "interrupt", "interrupt": "timer"}
    assert wakeup["tid"] == sleep["tid"]


@pytest.mark.parametrize(
    "scope, held_ms",
    [
        ("related", 40),
        pytest.param("related", 300, marks=pytest.mark.host),  # written while still open
        pytest.param("thread", 40, marks=pytest.mark.host),
        pytest.param("all", 40, marks=pytest.mark.host),
    ],
)
def test_a_lock_names_its_holder_and_the_scope_says_whose_samples_stay(scope, held_ms):
    (call,), streams = record(*SLOW, "--window-scope", scope, REQUESTS, "lock", held_ms)
    wait, wakeup = longest_sleep_in("take_lock", streams)
    assert wait["tid"] == call["tid"]
    assert (wakeup["comm"], wakeup["fields"]["by"]) == ("holder", "task")
    assert "hold_lock" in symbols(wakeup)

    samples = streams["cpu-clock"]
    assert any("rebuild" in symbols(each) for each in samples) == (scope != "thread")
    during = [each for each in samples if 0 < wait["time_ns"] - each["time_ns"] < wait["period"]]
    assert any(each["comm"] == "bystander" for each in during) == (scope == "all")


def test_runnable_time_names_the_task_that_had_the_cpu():
    (call,), streams = record(*SLOW, REQUESTS, "hog", 40)
    assert_adds_up(call, streams["weir:window"][0], streams)
    own = [each for each in streams["weir:runnable"] if each["tid"] == call["tid"]]
    holders = {each["fields"]["holder_tid"] for each in own}
    hogs = {each["tid"] for each in streams["cpu-clock"] if each["comm"] == "hog"}
    assert len(hogs) == 1 and hogs <= holders <= hogs | {0}
    assert any("rebuild" in symbols(each) for each in streams["weir:runnable"])


@contextlib.contextmanager
def reading_input(*options):
    """The recorder and its command's id, once that sleeps in a read of its standard input."""
    with started(WEIR, "record", *options, REQUESTS, "input") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        pid = int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())
        wait_until(lambda: "pipe_read" in Path(f"/proc/{pid}/wchan").read_text())
        yield recorder, pid


@pytest.mark.host
def test_a_request_that_hangs_to_the_end_shows_where():
    with reading_input(*HANDLE, "--slowest", 1) as (recorder, _):
        recorder.terminate()
        recorder.wait()
    streams = by_stream()
    (window,), sleep = streams["weir:window"], streams["offcpu-time"][-1]
    assert (window["fields"]["complete"], window["fields"]["ended_by"]) == (False, "run_over")
    assert sleep["time_ns"] == window["fields"]["start_ns"] + window["fields"]["duration_ns"]
    assert "read_input" in symbols(sleep)


@pytest.mark.host
def test_off_cpu_alone_tells_nothing_of_a_waker_outside():
    with reading_input("--off-cpu") as (recorder, pid):
        recorder.communicate("\n")
    assert {event["pid"] for event in events()} == {pid}
    _, wakeup = longest_sleep_in("read_input", by_stream())
    assert wakeup["fields"]["by"] == "outside" and not any(symbols(wakeup))


@pytest.mark.guest
def test_a_wake_up_by_a_device_names_its_interrupt():
    """The guest's files are the host's, and each request for one is answered by an interrupt."""
    calls, streams = record("-a", *HANDLE, REQUESTS, "disk", ROOT / "LICENSE")
    causes = [each["fields"] for each in streams["weir:wakeup"]]
    assert {each["sleeper"] for each in causes} == {calls[0]["tid"]}
    assert any(each["interrupt"].startswith("irq virtio") for each in causes)
    assert not [each for each in streams["weir:wakeup"] if each["comm"] == "interrupted"]
