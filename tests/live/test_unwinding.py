"""Whole stacks from copies of the stack, and the hint where frame pointers give broken ones."""

import json

import pytest
from harness import Program, events, run, weir

pytestmark = pytest.mark.live

NO_POINTERS = "-fomit-frame-pointer"
NO_TABLES = "-fno-asynchronous-unwind-tables"
PLAIN = Program("unwound.c", NO_POINTERS)
FRAMED = Program("unwound.c", name="framed")
HOT_PROBE = Program("hot_probe.c", NO_POINTERS)
ONE_LOOP = Program("named.c")
VARIANTS = {
    "lld": Program("unwound.c", NO_POINTERS, "-fuse-ld=lld"),
    "fixed-address": Program("unwound.c", NO_POINTERS, "-no-pie", "-fcf-protection"),
    "static": Program("unwound.c", NO_POINTERS, "-static"),
    "debug-frame": Program("unwound.c", NO_POINTERS, NO_TABLES),
    "no-rules": Program("unwound.c", "-O0", "-g0", NO_TABLES),
}


def has_torn_registers(event):
    """For a signal, the kernel changes the program counter and the stack pointer one by one."""
    names = [frame["symbol"] or "" for frame in event["stack"]]
    return any(name.endswith(("_rt_frame", "_rt_sigreturn")) for name in names)


def stacks_of_work(output):
    """The user frames of each sample in the time that the workload reported."""
    start, end = map(int, output.split())
    lines = weir("script", "--json", "--no-inline").stdout.splitlines()
    return [
        [frame for frame in event["stack"] if int(frame["address"], 16) < 1 << 63]
        for event in map(json.loads, lines)
        if start < event["time_ns"] < end and not has_torn_registers(event)
    ]


def assert_whole(output):
    stacks = stacks_of_work(output)
    names = [[frame["symbol"] for frame in stack] for stack in stacks]
    assert [stack for stack in names if "main" not in stack or stack[-1] != "_start"] == []
    for function, caller in ("compare", "in_callback"), ("handler", "in_handler"):
        inside = [stack for stack in names if function in stack]
        assert inside
        assert all(stack[stack.index(caller):][1:3] == ["work", "main"] for stack in inside)
    return stacks


def record(program):
    options = ["-e", "cpu-clock", "-F", "2000", "-m", "2048", "--call-graph", "dwarf"]
    return weir("record", *options, program)


def test_every_stack_is_whole_without_frame_pointers():
    result = record(PLAIN)
    stacks = assert_whole(result.stdout)
    assert "--call-graph" not in result.stderr
    in_vdso = {stack[0]["symbol"] for stack in stacks if stack[0]["object"] == "[vdso]"}
    assert "clock_gettime" in in_vdso


@pytest.mark.host
@pytest.mark.parametrize("variant", VARIANTS)
def test_however_the_program_was_built(variant):
    assert_whole(record(VARIANTS[variant]).stdout)


@pytest.mark.host
def test_stack_copies_in_a_recording_by_perf():
    options = ["-N", "-e", "cpu-clock", "-F", "2000", "-k", "monotonic", "--call-graph", "dwarf"]
    assert_whole(run("perf", "record", "-o", "perf.data", *options, PLAIN).stdout)


@pytest.mark.host
def test_broken_stacks_come_with_the_remedy():
    assert "--call-graph dwarf" in weir("record", "-g", PLAIN).stderr
    assert "--call-graph dwarf" in weir("report").stderr
    assert "--call-graph" not in weir("record", "-g", ONE_LOOP).stderr


@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_probes_at_entries_and_returns_leave_stacks_as_they_are(mode):
    """While `work` runs, a trampoline stands in for its return address."""
    program = PLAIN if mode == "dwarf" else FRAMED
    probes = [f"{program}:work%return", f"{program}:in_handler/name=entry/"]
    weir("record", "--call-graph", mode, "--returns", "uretprobe", "-e", ",".join(probes), program)
    stacks = {
        tuple(frame["symbol"] for frame in event["stack"][:3])
        for event in events()
        if event["event"].endswith("entry")
    }
    assert stacks == {("in_handler", "work", "main")}


@pytest.mark.host
def test_samples_in_the_trap_of_a_probe_have_whole_stacks():
    """The probe is on a push, which the rules for the next byte take to have happened."""
    probe = ("-e", f"{HOT_PROBE}:pushes", "--filter", "arg1 < 0")
    weir("record", *probe, "-e", "cpu-clock", "-F", 10000, "--call-graph", "dwarf", HOT_PROBE)
    stacks = [[frame["symbol"] for frame in event["stack"]] for event in events()]
    trapped = [stack[stack.index("pushes"):][:3] for stack in stacks if "pushes" in stack[1:]]
    # To emulate the push, the kernel changes the stack pointer and the pc one by one.
    assert trapped.count(["pushes", "repeat", "main"]) > 0.95 * len(trapped) > 20
