"""--switch-output with windows: each part has its own totals, threshold and baseline."""

import contextlib
import json
import re
import signal
from pathlib import Path

import pytest
from harness import WEIR, Program, events, started, wait_until, weir

pytestmark = [pytest.mark.live, pytest.mark.host]

PACED = Program("paced.c")


def parts():
    return sorted(Path().glob("perf.data.2*"))


def study(*paths):
    inputs = [word for path in paths for word in ("-i", path)]
    return json.loads(weir("report", "--json", *inputs).stdout)["windows"][0]


@contextlib.contextmanager
def pacing(every, stall_us, *options):
    command = ("record", "--window", f"{PACED}:handle", *options, "--", PACED, every, stall_us)
    with open("said", "w") as said, started(WEIR, *command, stderr=said) as recorder:
        yield recorder
        recorder.stdin.close()
        assert recorder.wait() in (0, -9), Path("said").read_text()


def await_parts(more):
    wanted = len(parts()) + more
    wait_until(lambda: len(parts()) >= wanted)


def truth():
    """How many calls the workload made, and when each stalled one began and ended."""
    said = Path("said").read_text()
    stalls = [(int(start), int(end)) for start, end in re.findall(r"stall (\d+) (\d+)", said)]
    return int(re.search(r"calls (\d+)", said)[1]), stalls


def names_the_stall(found):
    suspects = found["suspects"] + found["leads"]
    return bool(suspects) and "stall" in json.dumps(suspects[0]["stack"])


def test_the_last_parts_name_the_cause_as_the_first_do_and_the_counts_add_up():
    with pacing(10, 5000, "--switch-output", "60ms", "--slower-than", "4ms"):
        await_parts(200)
    calls, stalls = truth()
    studies = [study(part) for part in parts()[:10] + parts()[-11:-1]]
    for ten in (studies[:10], studies[10:]):
        assert sum(map(names_the_stall, ten)) >= 7
        # A window that ends as the parts change may be counted in one and kept in the next.
        usual = sum(min(100, found["count"] - found["kept"]) for found in ten)
        assert sum(found["baseline"]["count"] for found in ten) == pytest.approx(usual, rel=0.05)
    whole = study(*parts())
    assert whole["count"] == calls and whole["kept"] >= len(stalls)
    assert f"{calls:,} windows, {whole['kept']:,} kept" in Path("said").read_text()


@pytest.mark.parametrize("threshold", [("--slower-than", "100ms"), ()])
def test_a_window_that_spans_parts_is_whole_in_one(threshold):
    with pacing(50, 300000, "--switch-output", "70ms", "-e", "syscalls:sys_enter_clock_nanosleep",
                "-e", "cpu-clock", *threshold):
        await_parts(12)
    found = []
    for part in parts():
        held = events(path=part)
        for window in held:
            if window["event"] == "weir:window" and window["fields"]["duration_ns"] >= 300e6:
                start = window["time_ns"] - window["fields"]["duration_ns"]
                inside = [each for each in held if start <= each["time_ns"] <= window["time_ns"]]
                (call,) = [each for each in inside if "nanosleep" in each["event"]]
                assert call["comm"] == "paced"
                found.append(call["time_ns"])
    stalls = truth()[1]
    assert len(found) == len(stalls) >= 2
    assert all(start < call < end for call, (start, end) in zip(found, stalls))
    together = json.loads(weir("report", "--json", "-i", *parts()).stdout)["events"]
    assert [each["samples"] for each in together if "nanosleep" in each["name"]] == [len(stalls)]


def test_a_reader_that_stalls_holds_up_neither_the_parts_nor_the_end():
    options = ("--json", "--switch-output", "50ms", "--switch-max-files", 2)
    command = (WEIR, "why", "--window", f"{PACED}:handle", *options, "--", PACED, 10**9, 0)
    with started(*command, pipesize=4096) as watcher:
        seen = set()
        wait_until(lambda: seen.update(parts()) or len(seen) > 20)
        watcher.send_signal(signal.SIGTERM)
        said = watcher.stderr.read()
    assert "nothing was reading standard output" in said and "cannot thin" not in said
    assert len(parts()) == 2 and not list(Path().glob(".weir*"))


def test_only_parts_that_belong_together_are_read_together():
    weir("record", "-o", "one", "-F", 99, "true")
    weir("record", "-o", "other", "-e", "syscalls:sys_enter_getppid", "true")
    assert "different options" in weir("report", "-i", "one", "-i", "other", status=1).stderr
    assert "given twice" in weir("report", "-i", "one", "./one", status=2).stderr


def test_an_epoch_in_which_all_is_slow_is_measured_against_those_before():
    with pacing(10**9, 30000, "--switch-output", "300ms", "--slower-than", "auto") as recorder:
        await_parts(3)
        print(1, file=recorder.stdin, flush=True)
        await_parts(4)
    stormy = study(parts()[-2])
    assert stormy["kept"] == stormy["count"] > 0 and names_the_stall(stormy)


def test_a_storm_leaves_a_fair_sample_and_the_true_count():
    with pacing(1, 50, "--switch-output", "1min", "--slower-than", "40us", "--metrics-file", "m"):
        wait_until(lambda: Path("said").read_text().count("stall") > 3000)
    calls, stalls = truth()
    (part,) = parts()
    assert study(part)["count"] == calls
    assert f"{calls:,} were slow, so those kept are a fair sample" in Path("said").read_text()
    kept = [window["time_ns"] for window in events("weir:window", part)]
    (caveat,) = json.loads(weir("report", "--json", "-i", part).stdout)["caveats"]
    assert f"only counted {calls - len(kept):,} more" in caveat
    scaled = re.findall(r"^weir_slow_requests_total.* (.*)", Path("m").read_text(), re.M)
    assert sum(map(float, scaled)) == pytest.approx(calls)
    assert 500 < len(kept) <= 1010
    assert 0.4 < sum(end < stalls[calls // 2][0] for end in kept) / len(kept) < 0.6


def test_after_a_kill_every_part_and_the_open_one_can_be_read():
    with pacing(10, 5000, "--switch-output=signal", "--slower-than", "4ms") as recorder:
        for _ in range(3):
            wait_until(lambda: Path("perf.data").exists() and events("weir:window"))
            count = len(parts())
            recorder.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(parts()) > count)
        wait_until(lambda: Path("perf.data").exists() and events("weir:window"))
        recorder.kill()
    assert len(parts()) == 3
    assert all(study(part)["kept"] for part in (*parts(), "perf.data"))
