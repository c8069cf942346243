"""Blocked and runnable time, and who caused it."""

import json

import pytest
from harness import ROOT, WEIR, Program, events, started, wait_until, weir

pytestmark = pytest.mark.live

REQUESTS = Program("requests.c")

MS = 1_000_000
SLOW = ("--window", "./requests:handle", "--slower-than", "20ms", "-e", "cpu-clock")


def record(*arguments):
    """The workload's account of its calls, and the recording's events by stream."""
    calls = [json.loads(line) for line in weir("record", *arguments).stdout.splitlines()]
    streams = {"offcpu-time": [], "weir:runnable": [], "weir:wakeup": [], "cpu-clock": []}
    for event in events():
        streams.setdefault(event["event"], []).append(event)
    return calls, streams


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
    blocked, runnable = (time_in(window, streams[name]) for name in ("offcpu-time", "weir:runnable"))
    slack = call["accounted"] - duration + duration * 0.02
    assert runnable >= call["runnable"] - slack
    assert duration - blocked - runnable >= call["cpu"] - slack
    return blocked, runnable


@pytest.mark.host
def test_a_budget_agrees_with_the_kernels_accounts():
    calls, streams = record(*SLOW, REQUESTS, "budget", 2)
    assert len(streams["weir:window"]) == 2
    for call, window in zip(calls, streams["weir:window"]):
        blocked, _ = assert_adds_up(call, window, streams)
        assert blocked >= 4 * 30 * MS * 0.98


def test_a_sleep_is_blocked_time_that_a_timer_ends():
    _, streams = record(*SLOW, REQUESTS, "nap")
    sleep = max(streams["offcpu-time"], key=lambda interval: interval["period"])
    stack = symbols(sleep)
    assert sleep["period"] >= 20 * MS
    assert stack[stack.index("nap") :][:2] == ["nap", "handle"] and "schedule" in stack
    (wakeup,) = [each for each in streams["weir:wakeup"] if each["time_ns"] == sleep["time_ns"]]
    assert wakeup["fields"] == {"sleeper": sleep["tid"], "by": "interrupt", "interrupt": "timer"}
    assert wakeup["tid"] == sleep["tid"]


@pytest.mark.parametrize("scope", ["related", *(pytest.param(each, marks=pytest.mark.host) for each in ("thread", "all"))])
def test_a_lock_names_its_holder_and_the_scope_says_whose_samples_stay(scope):
    (call,), streams = record(*SLOW, "--window-scope", scope, REQUESTS, "lock")
    wait = max(streams["offcpu-time"], key=lambda each: (each["tid"] == call["tid"], each["period"]))
    assert "take_lock" in symbols(wait)
    (wakeup,) = [each for each in streams["weir:wakeup"] if each["time_ns"] == wait["time_ns"]]
    assert (wakeup["comm"], wakeup["fields"]["by"]) == ("holder", "task")
    assert "hold_lock" in symbols(wakeup)

    samples = streams["cpu-clock"]
    assert any("rebuild" in symbols(each) for each in samples) == (scope != "thread")
    during = [each for each in samples if 0 < wait["time_ns"] - each["time_ns"] < wait["period"]]
    assert any(each["comm"] == "bystander" for each in during) == (scope == "all")


def test_runnable_time_names_the_task_that_had_the_cpu():
    (call,), streams = record(*SLOW, REQUESTS, "hog")
    assert_adds_up(call, streams["weir:window"][0], streams)
    holders = {each["fields"]["holder_tid"] for each in streams["weir:runnable"]}
    hogs = {each["tid"] for each in streams["cpu-clock"] if each["comm"] == "hog"}
    assert len(hogs) == 1 and hogs <= holders <= hogs | {0}
    assert any("slow_path" in symbols(each) for each in streams["weir:runnable"])


@pytest.mark.host
def test_off_cpu_alone_tells_nothing_of_a_waker_outside():
    with started(WEIR, "record", "--off-cpu", REQUESTS, "input") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        pid = int(open(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read())
        wait_until(lambda: "pipe_read" in open(f"/proc/{pid}/wchan").read())
        recorder.communicate("\n")
    recorded = events()
    assert {event["pid"] for event in recorded} == {pid}
    (read,) = [e for e in recorded if e["event"] == "offcpu-time" and "read_input" in symbols(e)][-1:]
    (wakeup,) = [e for e in recorded if e["event"] == "weir:wakeup" and e["time_ns"] == read["time_ns"]]
    assert wakeup["fields"]["by"] == "outside" and not any(symbols(wakeup))


@pytest.mark.guest
def test_a_wake_up_by_a_device_names_its_interrupt():
    """The guest's files are the host's, and each request for one is answered by an interrupt."""
    calls, streams = record("-a", "--window", "./requests:handle", REQUESTS, "disk", ROOT / "LICENSE")
    causes = [each["fields"] for each in streams["weir:wakeup"]]
    assert {each["sleeper"] for each in causes} == {calls[0]["tid"]}
    assert any(each["interrupt"].startswith("irq virtio") for each in causes)
    assert not [each for each in streams["weir:wakeup"] if each["comm"] == "interrupted"]
