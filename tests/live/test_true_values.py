"""A value that could not be read, or that is in other terms, does not pass for a real one."""

import os
from pathlib import Path

import pytest
from harness import WEIR, Program, events, run, started, wait_until, weir

pytestmark = [pytest.mark.live, pytest.mark.host]

WRITES = Program("writes.c")
RING_WORKER = Program("ring_worker.c")
AT_FDCWD = -100


def test_a_negative_argument_is_shown_as_a_filter_matches_it():
    weir("record", "-e", "syscalls:sys_enter_openat", "--filter", f"dfd == {AT_FDCWD}", "true")
    assert {event["fields"]["dfd"] for event in events()} == {AT_FDCWD}


@pytest.mark.parametrize("expression", ["*(char *)count == 0", 'str(count) == ""'])
def test_reads_that_fail_in_a_filter_are_counted(expression):
    flags = ["-e", "syscalls:sys_enter_pwrite64", "--filter"]
    said = weir("stat", *flags, expression, WRITES, input="1 0 a\n2 0 b\n3 0 c\n").stderr
    assert "3 reads of memory failed" in said
    assert "failed" not in weir("stat", *flags, 'str(buf) == "a"', WRITES, input="1 0 a\n").stderr


def test_a_label_that_cannot_be_read_says_so():
    flags = ["--window", "pwrite64", "--label", "str(pos ? buf : count)"]
    weir("record", *flags, WRITES, input="1 1 good\n1 0 bad\n")
    labels = [event["fields"]["label"] for event in events("weir:window")]
    assert labels == ["good", "<unreadable>"]


@pytest.mark.parametrize(
    "flags",
    [
        ["record", "-e", "sched:sched_process_exit"],
        ["stat", "-e", "sched:sched_switch", "--filter", "prev_pid == 2"],
        ["stat", "-e", "tp_btf:sched_process_exit", "--filter", "arg1->tgid == 2"],
    ],
)
def test_the_kernel_s_ids_are_said_to_be_of_another_namespace(flags):
    said = run("unshare", "--pid", "--fork", "--mount-proc", WEIR, *flags, "true").stderr
    assert said.count("root pid namespace") == 1
    is_nested = os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC
    assert ("namespace" in weir(*flags, "true").stderr) == is_nested


def test_a_worker_of_io_uring_is_in_no_system_call():
    with started(RING_WORKER) as process:
        assert process.stdout.readline() == "ready\n"
        tasks = Path(f"/proc/{process.pid}/task")
        wait_until(lambda: all(") S " in path.read_text() for path in tasks.glob("*/stat")))
        assert any("iou-wrk" in path.read_text() for path in tasks.glob("*/comm"))
        shown = weir("trace", "-o", "-", "--for", "50ms", "-p", process.pid).stdout
    assert " read(" in shown and "io_uring_enter" not in shown
