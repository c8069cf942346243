"""The manual's answers to bpftrace's tutorial, beside bpftrace's own, on one run of a workload."""

import contextlib
import json
import os
import re
import shlex
import signal
from collections import ChainMap, Counter
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, Program, run, started, wait_until, weir
from watching import watching

pytestmark = pytest.mark.guest

LESSONS = Program("lessons.c")
MANUAL = (ROOT / "docs/oneliners.md").read_text()
COMMANDS = {
    int(lesson): shlex.split(command)
    for lesson, command in re.findall(r"^\| (\d+) \|.*\| `weir (.*)` \|$", MANUAL, re.M)
}

# bpftrace 0.17 misses a Ctrl-C that comes between two of its polls, so a null signal to the
# workload ends it.
THEIRS = """
BEGIN { printf("ready\\n"); }
tracepoint:syscalls:sys_enter_kill /args->pid == $1 && args->sig == 0/ { exit(); }
tracepoint:syscalls:sys_enter_openat /pid == $1/ { @lesson3[str(args->filename)] = count(); }
tracepoint:raw_syscalls:sys_enter /pid == $1/ { @lesson4[comm] = count(); }
tracepoint:syscalls:sys_exit_read /pid == $1/ { @lesson5 = hist(args->ret); }
kretprobe:vfs_read /pid == $1/ { @lesson6 = hist(retval); }
kprobe:vfs_read /pid == $1/ { @began = nsecs; }
kretprobe:vfs_read /pid == $1/ { @lesson7[comm] = hist(nsecs - @began); }
tracepoint:sched:sched* /pid == $1/ { @lesson8[probe] = count(); }
profile:hz:99 /pid == $1/ { @lesson9[kstack] = count(); }
tracepoint:sched:sched_switch /pid == $1/ { @lesson10[kstack] = count(); }
tracepoint:block:block_rq_issue /pid == $1/ { @lesson11 = hist(args->bytes); }
kprobe:vfs_open /pid == $1/ {
    @lesson12[str(((struct path *)arg0)->dentry->d_name.name)] = count();
}
"""


def await_stop(process):
    assert os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    wait_until(lambda: "signal" in Path(f"/proc/{process.pid}/wchan").read_text())


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """For each lesson, the lines of JSON that weir printed and the map that bpftrace did."""
    image = tmp_path_factory.mktemp("lessons") / "disk"
    image.write_bytes(bytes(1 << 20))
    with contextlib.ExitStack() as stack:
        disk = run("losetup", "--find", "--show", image).stdout.strip()
        stack.callback(run, "losetup", "--detach", disk)
        workload = stack.enter_context(started(LESSONS.built, disk))
        await_stop(workload)
        peer = stack.enter_context(started("bpftrace", "-f", "json", "-e", THEIRS, workload.pid))
        while "ready" not in (line := peer.stdout.readline()):
            assert line, peer.stderr.read()
        watches = {
            lesson: stack.enter_context(watching(*command, "--json", "-p", workload.pid))
            for lesson, command in COMMANDS.items()
            if command[0] != "list"
        }
        workload.send_signal(signal.SIGCONT)
        await_stop(workload)
        os.kill(workload.pid, 0)
        maps = ChainMap(*(each["data"] for each in parsed(peer.communicate(timeout=PATIENCE)[0])))
    return {
        lesson: (parsed(watch.stdout), maps[f"@lesson{lesson}"])
        for lesson, watch in watches.items()
    }


def parsed(text):
    return [json.loads(line) for line in text.splitlines() if line]


def rows_of(lines):
    (table,) = lines
    (counted,) = table["events"] + table["windows"]
    return counted["rows"]


def stacks(pairs):
    """Counts by the functions of a stack, without the tracers' own code, which weir cannot name."""
    counts = Counter()
    for frames, count in pairs:
        names = (frame.split("+")[0] for frame in frames)
        counts[tuple(name for name in names if not re.match(r"\[unknown|bpf_|0x", name))] += count
    return counts


def both_stacks(answer):
    ours, theirs = answer
    return (
        stacks((row["key"][0], row["count"]) for row in rows_of(ours)),
        stacks((frames.split(), count) for frames, count in theirs.items()),
    )


def test_the_list_of_probes():
    ours = re.findall(r"syscalls:\w+", weir(*COMMANDS[1]).stdout)
    theirs = run("bpftrace", "-l", "tracepoint:syscalls:sys_enter_*").stdout
    assert len(ours) > 300 and set(ours) == set(re.findall(r"syscalls:\w+", theirs))


def test_who_opens_what(answers):
    lines, theirs = answers[3]
    calls = [line["fields"] for line in lines if line["event"] == "syscall"]
    ours = Counter(call["args"]["filename"] for call in calls)
    assert ours.total() == sum(theirs.values()) == 6
    # bpftrace has an empty string where the name's page was not yet mapped.
    assert set(Counter(theirs) - ours) <= {""} and "" not in ours


def test_system_calls_by_program(answers):
    ours, theirs = answers[4]
    assert {row["key"][0]: row["count"] for row in rows_of(ours)} == theirs


@pytest.mark.parametrize("lesson, count", [(5, 657), (6, 657), (11, 8)])
def test_histograms_of_sizes(answers, lesson, count):
    ours, theirs = answers[lesson]
    (row,) = rows_of(ours)
    assert row["count"] == sum(wide["count"] for wide in theirs) == count
    for wide in theirs:
        within = [each for each in row["histogram"] if wide["min"] <= each["low"] <= wide["max"]]
        assert sum(each["count"] for each in within) == wide["count"]


def test_times_of_reads_by_program(answers):
    ours, theirs = answers[7]
    (row,) = rows_of(ours)
    floors = [bucket["min"] for bucket in theirs[row["key"][0]] for _ in range(bucket["count"])]
    assert row["count"] == len(floors)
    assert 0.5 < row["p50_ns"] / floors[len(floors) // 2] < 4


def test_scheduler_events(answers):
    ((table,), theirs) = answers[8]
    ours = {f"tracepoint:{event['name']}": event["count"] for event in table["events"]}
    assert ours["tracepoint:sched:sched_switch"] == theirs["tracepoint:sched:sched_switch"] > 25
    # The kernel skips a tracepoint's program in an interrupt of another program.
    assert ours == pytest.approx({**dict.fromkeys(ours, 0), **theirs}, rel=0.25, abs=5)


def test_a_profile_of_the_kernel(answers):
    for counts in both_stacks(answers[9]):
        busy = sum(count for stack, count in counts.items() if "get_random_bytes_user" in stack)
        assert busy > counts.total() / 2


def test_where_tasks_leave_the_cpu(answers):
    ours, theirs = both_stacks(answers[10])
    assert ours.total() == answers[8][1]["tracepoint:sched:sched_switch"]
    # bpftrace loses the frames of a stack whose hash another one has.
    assert set(theirs - ours) <= {()} and any("schedule" in stack for stack in theirs)


def test_a_member_of_a_kernel_struct(answers):
    lines, theirs = answers[12]
    assert Counter(line["fields"]["name"] for line in lines if "name" in line["fields"]) == theirs
