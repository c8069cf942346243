"""What people type who come from perf, strace and bpftrace."""

import re
import time

import pytest
from harness import weir

pytestmark = [pytest.mark.live, pytest.mark.host]


def test_times_of_day():
    before = time.time()
    weir("record", "-e", "exit_group", "true")
    after = time.time()
    since_epoch = weir("trace", "-i", "perf.data", "-ttt").stdout.split()[0]
    of_day = weir("trace", "-i", "perf.data", "-ftt").stdout.split()[0]
    seconds, fraction = since_epoch.split(".")

    assert before - 0.01 <= float(since_epoch) <= after + 0.01
    assert of_day == time.strftime("%H:%M:%S.", time.localtime(int(seconds))) + fraction


def test_a_recording_as_an_operand():
    weir("record", "-o", "other.data", "-e", "sched:sched_process_exit", "true")

    assert "sched:sched_process_exit" in weir("report", "other.data").stdout


def test_stacks_as_in_strace():
    assert re.search(r"\n\t.*_[eE]xit", weir("trace", "-k", "-e", "exit_group", "true").stderr)


@pytest.mark.parametrize(
    "words, advice",
    [
        (["trace", "-yy", "true"], "does not look up the addresses"),
        (["script", "perf.data"], "weir script -i perf.data"),
        (["report", "-D"], "weir script --json"),
        (["record", "-D", "100", "true"], "attach later with -p"),
        (["record", "-k", "mono", "true"], "always those of CLOCK_MONOTONIC"),
        (["record", "--duration", "5s", "true"], "the length of a run is --for"),
        (["trace", "-e", 'BEGIN { printf("hello, world"); }'], "a program for bpftrace"),
        (["stat", "-e", "kprobe:vfs_read{@[comm]=count()}"], "a program for bpftrace"),
    ],
)
def test_a_refusal_gives_the_way_or_the_reason(words, advice):
    result = weir(*words, status=None)

    assert result.returncode and advice in result.stderr
