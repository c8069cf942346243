"""How windows begin and end."""

import json
import re

import pytest
from harness import ROOT, WEIR, Fixture, Program, Scriptlet
from harness import events, private_copy, run, started, wait_until, weir

pytestmark = pytest.mark.live

REQUESTS = Program("requests.c")
EDGES = Program("window_edges.c")
COROUTINES = Program("window_edges.c", "-DCOROUTINES", name="window_coroutines")
JOB_WINDOWS = Scriptlet("tests/scriptlets/job_windows.c")
THROWS = Program("window_throws.cc")
GO_SOURCE = ROOT / "tests/workloads/window_goroutines.go"
GOROUTINES = Fixture(GO_SOURCE, "goroutines", lambda to: ["go", "build", "-o", to, GO_SOURCE])

MS = 1_000_000
HOST = pytest.mark.host
LIGHTLY = ("--no-off-cpu", "--call-graph", "no")
PAIR = ("--start", "./window_edges:begin", "--stop", "./window_edges:end")


def record(*arguments):
    """The result of the run, and the fields of its windows."""
    result = weir("record", *LIGHTLY, *arguments)
    return result, [event["fields"] for event in events("weir:window")]


@pytest.mark.parametrize("returns", ["uretprobe", pytest.param("instructions", marks=HOST)])
def test_recursion_is_one_window_to_the_outermost_return(returns):
    window = ("--returns", returns, "--window", f"{EDGES}:recurse", "--label", "arg1")
    result, windows = record(*window, EDGES, "recurse")
    calls = [tuple(map(int, line.split())) for line in result.stdout.splitlines()]
    assert [(each["label"], each["complete"]) for each in windows] == [(5, True), (100, True)]
    for window, (depth, outer) in zip(windows, calls):
        assert depth * 20_000 <= window["duration_ns"] <= outer
    assert "103 nested" in result.stderr


@pytest.mark.parametrize("returns", ["uretprobe", pytest.param("instructions", marks=HOST)])
def test_a_jump_or_a_dying_thread_leaves_an_incomplete_window(returns):
    _, windows = record("--returns", returns, "--window", f"{EDGES}:fragile", EDGES, "escape")
    assert [each["ended_by"] for each in windows] == ["replaced", "end", "replaced", "end", "exit"]
    assert [each["complete"] for each in windows] == [False, True, False, True, False]


@pytest.mark.host
def test_a_program_survives_throwing_through_its_window():
    result, windows = record("--window", f"{THROWS}:risky", "--label", "arg1", THROWS)
    assert result.stdout == "5\n"
    assert [(each["label"], each["complete"]) for each in windows] == [
        (call, call % 2 == 1) for call in range(10)
    ]


@pytest.mark.host
def test_calls_in_coroutines_are_timed_apart():
    result, windows = record("--window", f"{COROUTINES}:step", "--label", "arg1", COROUTINES, "-")
    outer = dict(map(int, line.split()) for line in result.stdout.splitlines())
    assert sorted(each["label"] for each in windows) == [0, 1]
    for window in windows:
        assert window["complete"] and 10 * MS <= window["duration_ns"] <= outer[window["label"]]


@pytest.mark.host
def test_calls_in_goroutines_are_timed_apart():
    program = private_copy(GOROUTINES.built)
    result, windows = record("--window", f"{program}:main.handle", "--label", "arg1", program)
    outer = dict(map(int, line.split()) for line in result.stdout.splitlines())
    assert sorted(each["label"] for each in windows) == list(range(20))
    for window in windows:
        assert window["complete"]
        assert (window["label"] + 1) * MS <= window["duration_ns"] <= outer[window["label"]]


@pytest.mark.parametrize(
    "place, key",
    [
        pytest.param("./window_edges", "arg1", marks=HOST),
        ("usdt:./window_edges:jobs", "str(arg2)"),
    ],
)
def test_keyed_windows_overlap_and_end_on_another_thread(place, key):
    pair = ("--start", f"{place}:begin", "--stop", f"{place}:end")
    result, windows = record(*pair, "--key", key, "--label", "str(arg2)", EDGES, "hand-over", 50)
    assert [each["label"] for each in windows] == [f"job-{job}" for job in range(50)]
    assert all(each["complete"] and each["name"] == pair[1] for each in windows)
    assert len({each["key"] for each in windows}) == 50
    assert {event["tid"] for event in events("weir:window")} == {int(result.stdout)}
    (ender,) = {each["end_tid"] for each in windows}
    assert ender not in (0, int(result.stdout))
    assert "1 unmatched" in result.stderr

    first, second, *_, before_last, last = windows
    shared = sum(event["period"] for event in events("weir:shared"))
    span = before_last["start_ns"] + before_last["duration_ns"] - second["start_ns"]
    assert span <= shared <= last["start_ns"] + last["duration_ns"] - first["start_ns"]


def test_a_scriptlet_begins_ends_and_cancels_windows():
    result, windows = record("-e", JOB_WINDOWS, "--after", "0", EDGES, "hand-over", 30)
    assert [each["key"] for each in windows] == [key for key in range(30) if key % 3]
    assert all(each["complete"] and "job_windows" in each["name"] for each in windows)
    assert "10 cancelled" in result.stderr


@pytest.mark.host
def test_keys_are_private_and_labels_of_two_types_are_strings():
    keyed = ("--key", "arg1", "--label", "arg1 - 1")
    _, windows = record("-e", JOB_WINDOWS, *PAIR, *keyed, EDGES, "hand-over", 3)
    assert [each["label"] for each in windows if each["name"] == PAIR[1]] == ["-1", "0", "1"]
    assert [(each["key"], each["label"]) for each in windows if each["name"] != PAIR[1]] == [
        (1, ""),
        (2, ""),
    ]


@pytest.mark.host
def test_a_scriptlet_pulls_the_trigger():
    result, _ = record("-e", JOB_WINDOWS, "--before", "20ms", EDGES, "trigger", 200)
    before, after = map(int, result.stdout.split())
    assert len(events("weir:trigger")) == 2
    assert all(before - 20 * MS <= event["time_ns"] <= after for event in events())


@pytest.mark.host
def test_a_begin_on_an_open_key_ends_the_old_window():
    result, windows = record(*PAIR, "--key", "global", "--label", "arg1", EDGES, "hand-over", 3)
    assert [(each["label"], each["complete"]) for each in windows] == [
        (0, False),
        (1, False),
        (2, True),
    ]
    assert "3 unmatched" in result.stderr


@pytest.mark.host
def test_one_probe_as_start_and_stop_makes_frames():
    probe = f"{EDGES}:begin"
    _, windows = record("--start", probe, "--stop", probe, "--label", "arg1", EDGES, "hand-over", 4)
    assert [each["label"] for each in windows] == [0, 1, 2, 3]
    assert [each["ended_by"] for each in windows] == ["end", "end", "end", "exit"]


@pytest.mark.host
def test_a_filter_chooses_among_the_calls():
    _, windows = record(
        *("--window", f"{REQUESTS}:handle", "--filter", 'str(arg2) == "slow"', "--label", "arg1"),
        *(REQUESTS, "mixed", 40, 20),
    )
    assert sorted(each["label"] for each in windows) == [10, 30]


@pytest.mark.parametrize(
    "function",
    [
        "./requests:nap",
        "clock_nanosleep",
        pytest.param("fentry:hrtimer_nanosleep", marks=pytest.mark.guest),
        pytest.param("kprobe:hrtimer_nanosleep", marks=pytest.mark.guest),
    ],
)
def test_the_hits_at_a_windows_own_edges_lie_inside_it(function):
    edges = f"{function},{function}%return" if ":" in function else f"syscalls:sys_*_{function}"
    window = ("--window", function)
    if function.startswith("kprobe:"):  # whose return would be an fexit
        leaving = function.replace("kprobe", "kretprobe")
        edges, window = f"{function},{leaving}", ("--start", function, "--stop", leaving)
    chosen = (*window, "--slower-than", "1us", "--baseline", 0)
    _, windows = record("-e", edges, *chosen, REQUESTS, "budget", 1)
    names = [event["event"] for event in events() if function.split(":")[-1] in event["event"]]
    assert len(windows) == 4 and names == names[:2] * 4 and len(set(names)) == 2


def test_a_loop_turn_runs_from_one_wait_to_the_next():
    result, windows = record("--window", "%loop", REQUESTS, "loop", 10)
    calls = [json.loads(line) for line in result.stdout.splitlines()]
    turns = [each for each in windows if each["complete"]]
    assert len(turns) == 10
    for turn, call in zip(turns, calls):
        assert turn["start_ns"] <= call["start"]
        assert call["start"] + call["inner"] <= turn["start_ns"] + turn["duration_ns"]
    assert turns[1]["start_ns"] - turns[0]["start_ns"] - turns[0]["duration_ns"] >= 60 * MS


@pytest.mark.host
def test_windows_beyond_the_table_are_counted():
    result, windows = record(*PAIR, "--key", "arg1", "--max-windows", 10, EDGES, "hand-over", 500)
    overflow = int(re.search(r"(\d+) windows overflowed the table", result.stderr)[1])
    assert len(windows) >= 10 and len(windows) + overflow == 500


@pytest.mark.host
def test_a_window_that_never_ends_is_given_up_at_the_limit():
    window = ("--window", f"{EDGES}:fragile", "--window-limit", "200ms", "--slower-than", "1ms")
    with started(WEIR, "record", *LIGHTLY, *window, EDGES, "hang") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_until(lambda: "weir:window" in weir("script", status=None).stdout)
        _, said = recorder.communicate("\n")
    assert "1 incomplete: never ended within the limit of 200 ms" in said
    *_, last = events()
    assert (last["event"], last["fields"]["ended_by"]) == ("weir:window", "limit")
    assert last["fields"]["duration_ns"] >= 200 * MS


@pytest.mark.parametrize(
    "probe",
    [
        pytest.param("clock_nanosleep", marks=HOST),
        pytest.param("hrtimer_nanosleep", marks=pytest.mark.guest),
    ],
)
def test_500_sleepers_all_return_and_the_gate_closes(probe):
    _, windows = record("--window", probe, EDGES, "sleepers", 500)
    assert len(windows) == 500
    assert all(each["complete"] and each["duration_ns"] >= 500 * MS for each in windows)
    last_end = max(each["start_ns"] + each["duration_ns"] for each in windows)
    assert not [
        event
        for event in events()
        if event["time_ns"] > last_end and event["stack"][0]["symbol"] == "afterwards"
    ]


@pytest.mark.host
def test_a_window_that_never_fired_is_explained():
    result, windows = record("--window", f"{EDGES}:mark", EDGES, "recurse")
    assert not windows
    assert "mark never fired: it was not called, its callers have it inlined" in result.stderr


@pytest.mark.host
def test_stat_counts_hits_and_times_windows():
    result = weir(
        *("stat", "--json", "-e", f"{REQUESTS}:slow_path", "--window", f"{REQUESTS}:handle"),
        *(REQUESTS, "mixed", 200, 50),
    )
    calls = [json.loads(line) for line in result.stdout.splitlines()]
    table = json.loads(result.stderr)
    (window,) = table["windows"]
    assert table["events"] == [{"name": "perf_bpf_probe:slow_path", "count": 4}]
    assert (window["count"], window["incomplete"]) == (200, 0)
    assert sum(bucket["count"] for bucket in window["histogram"]) == 200

    inner, outer = (sorted(call[side] for call in calls) for side in ("inner", "outer"))
    assert inner[-1] <= window["max_ns"] <= outer[-1]
    assert sum(inner) <= window["sum_ns"] <= sum(outer)
    for key, rank in (("p50_ns", 99), ("p99_ns", 197)):
        assert inner[rank] * 15 / 16 <= window[key] <= outer[rank] * 17 / 16


@pytest.mark.host
def test_stat_prints_while_it_runs():
    with started(EDGES, "load", 2) as target:
        assert target.stdout.readline() == "ready\n"
        arguments = ("stat", "-I", "50ms", "--window", f"{EDGES}:load", "-p", target.pid)
        with started(WEIR, *arguments) as counter:
            assert "counting" in counter.stderr.readline()
            print(file=target.stdin, flush=True)
            assert any("load: count 1  p50 " in line for line in counter.stdout)


@pytest.mark.host
def test_record_shows_its_windows_on_a_terminal():
    command = f"{WEIR} record --window {EDGES}:load --slower-than 1ms {EDGES} trigger 1500"
    shown = run("script", "-qec", command, "/dev/null").stdout
    assert re.search(r"\d\.\d s  \d windows  \d kept  p50 .* p99 .* 0 lost", shown)


@pytest.mark.host
@pytest.mark.parametrize(
    "options, cause",
    [
        ("--slower-than 5ms", "--slower-than needs a window"),
        ("--slowest 5", "--slowest needs a window"),
        ("--start getpid", "--start getpid has no --stop"),
        ("--stop getpid", "--stop getpid has no --start"),
        ("--start write --stop close --key count", "--key at close"),
        ("--window write --key fd", "--key needs --start and --stop"),
        ("--window write --slower-than 5", "unit"),
        ("--window write --slower-than p100", "not a percentile"),
        ("--window write --baseline 5", "--baseline needs a threshold"),
        ("--window write --slower-than 2s --window-limit 1s", "no window can be slower"),
        ("--window sched:sched_switch", "--start"),
        ("--trigger cpu-clock", "is a sampler"),
        ("--label arg1", "--label needs --window"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, cause):
    assert cause in weir("record", *options.split(), "true", status=125).stderr
