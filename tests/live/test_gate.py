"""One store opens or closes sampling on every CPU."""

import bisect
import os
from collections import Counter

import pytest
from harness import IN_GUEST, Program, Scriptlet, events, weir

pytestmark = pytest.mark.live

FRAMES = Program("frames.c")
SWITCHERS = Program("switchers.c")
NUMBERED = Program("numbered.c")
FRAME_GATE = Scriptlet("tests/scriptlets/frame_gate.c")
SWITCH_GATE = Scriptlet("tests/scriptlets/switch_gate.c")
GETPPID = "syscalls:sys_enter_getppid"


def rows(output, kind):
    lines = map(str.split, output.splitlines())
    return [tuple(map(int, words[1:])) for words in lines if words[0] == kind]


def test_every_cpu_is_sampled_during_frames_and_only_then():
    count, scale = (10, 20) if IN_GUEST else (100, 1)
    period = 100_000 * scale
    output = weir(
        "record", "-e", f"cpu-clock,{FRAME_GATE}", "-c", period, "--", FRAMES, count, scale
    ).stdout
    frames, samples = rows(output, "frame"), events("cpu-clock")

    def is_near_a_frame(time):
        index = bisect.bisect(frames, (time + 100_000,)) - 1
        return index >= 0 and time <= frames[index][1] + 100_000

    assert sum(is_near_a_frame(sample["time_ns"]) for sample in samples) >= 0.99 * len(samples)
    open_time = sum(end - begin for begin, end in frames)
    by_cpu = Counter(sample["cpu"] for sample in samples)
    for cpu, ran in rows(output, "cpu"):
        assert 0.8 * ran / period <= by_cpu[cpu] <= 1.1 * open_time / period


def test_the_gate_governs_plain_tracepoints_unless_they_are_ungated():
    exits = "syscalls:sys_exit_lseek"
    probes = f"{SWITCH_GATE},{exits},{exits}/ungated,name=always/"
    weir("record", "-e", probes, "--", NUMBERED, 100)
    assert len(events(exits)) == 50
    assert len(events("always")) == 100


def test_the_gate_can_be_told_how_to_start():
    weir("record", "-e", GETPPID, "--sampling", "off", "--", "sh", "-c", "true")
    assert events() == []
    weir("record", "-e", f"{GETPPID},{SWITCH_GATE}", "--sampling", "on", "--", "sh", "-c", "true")
    assert len(events(GETPPID)) == 1


@pytest.mark.guest
def test_all_cpus_agree_with_the_last_of_a_million_racing_calls():
    assert os.cpu_count() >= 4
    output = weir("record", "-a", "-F", 200, "-e", SWITCH_GATE, "--", SWITCHERS, 500_000).stdout
    samples = events("cpu-clock")

    def cpus_sampled(begin, end):
        return {sample["cpu"] for sample in samples if begin <= sample["time_ns"] <= end}

    assert [cpus_sampled(*phase) for phase in rows(output, "on")] == [
        set(range(os.cpu_count()))
    ] * 2
    assert [cpus_sampled(*phase) for phase in rows(output, "off")] == [set()]
