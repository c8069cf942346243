"""What is kept of a run: slow windows, a baseline, and the time around a trigger."""

import json
import re
import signal
from pathlib import Path

import pytest
from harness import WEIR, Program, events, peak_memory, perf, recording, started, wait_until, weir

pytestmark = pytest.mark.live

REQUESTS = Program("requests.c")
EDGES = Program("window_edges.c")

MS = 1_000_000
GETPPID = ("--start", "syscalls:sys_enter_getppid", "--stop", "syscalls:sys_exit_getppid")
HANDLE = ("--window", "./requests:handle", "--label", "arg1", "-e", "cpu-clock")


def record_requests(*options, count=400, slow_every=100):
    """What weir said, and the workload's account of each call by its id."""
    result = weir("record", *HANDLE, *options, REQUESTS, "mixed", count, slow_every)
    return result.stderr, {call["id"]: call for call in map(json.loads, result.stdout.splitlines())}


def named(name, recorded):
    return [event for event in recorded if event["event"] == name]


def is_inside(event, window):
    return window["fields"]["start_ns"] <= event["time_ns"] <= window["time_ns"]


def own(recorded, window):
    return [each for each in recorded if each["tid"] == window["tid"] and is_inside(each, window)]


def symbols(event):
    return [frame["symbol"] for frame in event["stack"]]


def assert_slowest(windows, calls):
    """No call that was left out can have been slower than one that was kept."""
    kept = {window["fields"]["label"]: window["fields"]["duration_ns"] for window in windows}
    assert all(calls[id]["inner"] <= kept[id] <= calls[id]["outer"] for id in kept)
    assert all(call["inner"] <= min(kept.values()) for id, call in calls.items() if id not in kept)


@pytest.mark.host
def test_only_slow_calls_are_kept_and_from_their_beginning():
    options = ("--slower-than", "40ms", "--window-scope", "thread", "--baseline", 0)
    first_step = ("-e", "./requests:slow_path")
    said, calls = record_requests(*options, *first_step, count=2000, slow_every=199)
    recorded = events()
    windows = named("weir:window", recorded)
    kept = {window["fields"]["label"]: window for window in windows}
    slow = {id for id, call in calls.items() if call["kind"] == "slow"}
    assert len(slow) == 10 and "2,000 windows" in said
    assert slow <= set(kept) <= {id for id, call in calls.items() if call["outer"] >= 40 * MS}
    assert_slowest(windows, calls)
    assert all(window["tid"] == calls[id]["tid"] for id, window in kept.items())

    samples = named("cpu-clock", recorded)
    for sample in samples:
        assert any(is_inside(sample, each) and sample["tid"] == each["tid"] for each in windows)
    hits = named("perf_bpf_probe:slow_path", recorded)
    waits = named("weir:runnable", recorded)
    delays = []
    for window in map(kept.get, slow):
        assert len(own(hits, window)) == 1
        first = min((e["time_ns"] for e in own(samples, window)), default=window["time_ns"])
        waited = sum(wait["period"] for wait in own(waits, window) if wait["time_ns"] <= first)
        delays.append(first - window["fields"]["start_ns"] - waited)
    # A hypervisor can take the CPU away unseen, and no timer fires meanwhile.
    assert sum(delay < MS for delay in delays) >= 8, delays
    stacks = [symbols(sample) for sample in samples if "slow_path" in symbols(sample)]
    assert len(stacks) > len(samples) / 2
    assert all({"handle", "serve"} <= set(stack) for stack in stacks)


@pytest.mark.host
def test_stock_perf_shows_the_slow_path_on_top():
    _, calls = record_requests("--slowest", 4, "--window-scope", "thread", "--baseline", 0)
    report = perf("report", "--stdio", "-s", "sym", "--no-children", "-g", "none")
    profile = report.split("# Samples:")[1]
    assert "slow_path" in next(line for line in profile.splitlines() if "%" in line)
    kinds = {calls[window["fields"]["label"]]["kind"] for window in events("weir:window")}
    assert "fast" in kinds or "fast_path" not in report
    assert re.search(r"weir:window: id=1 name=./requests:handle key=\d+ label=\d+ ", perf("script"))


def test_the_slowest_and_a_baseline_are_thinned_to_their_numbers():
    said, calls = record_requests("--slowest", 3, "--baseline", 20, "--window-scope", "thread")
    recorded = events()
    slow, baseline = named("weir:window", recorded), named("weir:baseline_window", recorded)
    assert [each["fields"]["id"] for each in slow + baseline] == list(range(1, 24))
    assert "400 windows, 3 kept" in said and "20 more as a baseline" in said
    assert_slowest(slow, calls)
    for name, windows in (("cpu-clock", slow), ("weir:baseline", baseline)):
        samples = named(name, recorded)
        assert not samples or f"{len(samples)}  {name}\n" in said
        for sample in samples:
            assert any(is_inside(sample, each) and sample["tid"] == each["tid"] for each in windows)
    assert named("cpu-clock", recorded)


@pytest.mark.host
def test_a_percentile_keeps_its_share_and_says_where_it_settled():
    said, calls = record_requests("--slower-than", "p99", count=2000, slow_every=199)
    windows = events("weir:window")
    assert 10 <= len(windows) <= 20 and "p99 settled on" in said
    kept = {window["fields"]["label"] for window in windows}
    outer = sorted(call["outer"] for call in calls.values())
    assert {id for id, call in calls.items() if call["inner"] >= outer[-5]} <= kept
    assert len(events("weir:baseline_window")) == 100 and events("weir:baseline")


@pytest.mark.host
def test_a_percentile_says_what_it_passed_over_while_the_run_was_slower():
    options = ("--slower-than", "p99", "--no-off-cpu", "--call-graph", "no")
    pair = ("--start", "syscalls:sys_enter_getppid", "--stop", "syscalls:sys_enter_getpgid")
    said = weir("record", *options, *pair, EDGES, "warm-up", 2000).stderr
    missed = int(re.search(r"at least ([\d,]+) more as slow", said)[1].replace(",", ""))
    assert "402,000 windows" in said and missed > 0
    assert len(events("weir:window")) + missed >= 2000


@pytest.mark.host
def test_a_pipe_gets_every_candidate_and_a_word_about_it():
    arguments = (*HANDLE, "--slowest", 1, "-o", "-", REQUESTS, "mixed", 40, 20)
    result = weir("record", *arguments, encoding=None)
    Path("perf.data").write_bytes(result.stdout)
    assert len(events("weir:window")) > 1
    assert b"cannot be rewritten" in result.stderr


@pytest.mark.host
def test_a_pipe_gets_few_windows_below_a_percentile():
    arguments = (*HANDLE, "--slower-than", "p99", "-o", "-", REQUESTS, "mixed", 1000, 500)
    Path("perf.data").write_bytes(weir("record", *arguments, encoding=None).stdout)
    assert 2 <= len(events("weir:window")) < 300


@pytest.mark.host
def test_overlapping_triggers_keep_their_margins_once():
    hits = "syscalls:sys_enter_getppid"
    result = weir(
        *("record", "--trigger", f"{EDGES}:mark", "--before", "200ms", "--after", "100ms"),
        *("-e", f"cpu-clock,{hits},{hits}/name=all:hits,ungated/", EDGES, "trigger", 1000),
    )
    before, after = map(int, result.stdout.split())
    recorded = events()
    first, last = triggers = named("weir:trigger", recorded)
    assert before <= first["time_ns"] < last["time_ns"] <= after

    def is_wanted(event):
        return any(-200 * MS <= event["time_ns"] - each["time_ns"] <= 100 * MS for each in triggers)

    assert all(is_wanted(event) for event in recorded if event["event"] != "all:hits")
    assert len({json.dumps(event) for event in recorded}) == len(recorded)
    # The two streams stamp one hit a moment apart, so each edge of a margin may part a pair.
    every = named("all:hits", recorded)
    wanted = sum(map(is_wanted, every))
    assert abs(len(named(hits, recorded)) - wanted) <= 4 and 0 < wanted < len(every)
    tops = [sample["stack"][0] for sample in named("cpu-clock", recorded)]
    assert any("libc" in (top["object"] or "") and top["symbol"] for top in tops)


@pytest.mark.host
def test_sigusr2_is_a_trigger_and_what_it_keeps_is_written_at_once():
    with started(EDGES, "load", 3) as target:

        def do_load():
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n"

        assert target.stdout.readline() == "ready\n"
        with recording("--before", "10min", "-e", f"{EDGES}:load", "-p", target.pid) as recorder:
            do_load()
            recorder.send_signal(signal.SIGUSR2)
            wait_until(lambda: "weir:trigger" in weir("script", status=None).stdout)
            do_load()
            recorder.send_signal(signal.SIGINT)
            assert "1 trigger," in recorder.communicate()[1]
    (trigger,) = events("weir:trigger")
    assert trigger["fields"]["name"] == "SIGUSR2"
    assert len(events("perf_bpf_probe:load")) == 1


@pytest.mark.host
def test_sigusr2_without_a_margin_is_said_to_be_no_trigger():
    signaller = ("sh", "-c", "kill -USR2 $PPID")
    said = weir("record", *GETPPID, "--slower-than", "1s", *signaller).stderr
    assert "SIGUSR2 was no trigger" in said
    said = weir("record", *GETPPID, "--slower-than", "1s", "--before", "1ms", *signaller).stderr
    assert "SIGUSR2 was no trigger" not in said and "1 trigger," in said


@pytest.mark.host
def test_a_file_that_fills_up_is_not_thinned_by_windows_that_it_lacks():
    options = ("--slowest", 1, "--max-size", "40K")
    said = weir("record", *HANDLE, *options, REQUESTS, "mixed", 4000, 4).stderr
    assert "--max-size" in said and "is incomplete" in said
    assert events("cpu-clock")


@pytest.mark.host
def test_a_signal_that_triggers_and_switches_leaves_all_that_it_keeps_in_one_part():
    signaller = ("sh", "-c", "kill -USR2 $PPID; sleep 0.3")
    weir("record", "--before", "1s", "--after", "50ms", "--switch-output=signal", *signaller)
    first, *_ = sorted(Path().glob("perf.data.2*"))
    assert len(events("weir:trigger", first)) == 1


def peak_memory_of_flood(windows):
    arguments = ("record", "-m", 64, "--slower-than", "1ms", *GETPPID, EDGES, "flood")
    with started(WEIR, *arguments, windows) as recorder:
        peak = peak_memory(recorder)
        assert f"{windows:,} windows" in recorder.stderr.read()
    return peak


@pytest.mark.host
def test_ten_times_the_windows_take_the_same_memory():
    short, long = peak_memory_of_flood(300_000), peak_memory_of_flood(3_000_000)
    assert long < min(short + (16 << 20), 100 << 20)


@pytest.mark.host
def test_a_key_that_the_exit_of_a_call_lacks():
    probes = ("--start", "syscalls:sys_enter_read", "--stop", "syscalls:sys_exit_read")
    assert "no field 'fd'" in weir("record", *probes, "--key", "fd", "true", status=125).stderr
