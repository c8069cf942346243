"""A run sees the tasks and CPUs in its scope, all of them and no others."""

import contextlib
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import WEIR, Program, Scriptlet, events, recording, run, started, wait_until, weir

pytestmark = pytest.mark.live

FAMILY = Program("family.c")
NUMBERED = Program("numbered.c")
BURNER = Program("burner.c")
WHO_CALLS_F = Scriptlet("tests/scriptlets/who_calls_f.c")
GETPPID = "syscalls:sys_enter_getppid"
NUMBERED_CALLS = ("-e", "syscalls:sys_enter_lseek", "--filter", "fd == 777")
EVERYONE = {"main", "old-thread", "new-thread", "old-child", "new-child"}
ONE_PROCESS = {"main", "old-thread", "new-thread"}


def calls_of(roles, output):
    """What the family says: 100 calls for the (pid, tid) of each of these roles."""
    lines = [line.split() for line in output.splitlines() if line != "ready"]
    assert {role for role, _, _ in lines} == EVERYONE
    return {(int(pid), int(tid)): 100 for role, pid, tid in lines if role in roles}


def calls_in(recorded):
    return Counter((event["pid"], event["tid"]) for event in recorded)


@contextlib.contextmanager
def waiting_family():
    with started(FAMILY) as family:
        assert family.stdout.readline() == "ready\n"
        yield family


@pytest.mark.parametrize("flags, roles", [([], EVERYONE), (["--no-inherit"], ONE_PROCESS)])
def test_a_process_with_its_old_and_new_descendants(flags, roles):
    with waiting_family() as family, waiting_family() as stranger:
        with recording("-e", WHO_CALLS_F, "-p", family.pid, *flags) as recorder:
            stranger.communicate("\n")
            output = family.communicate("\n")[0]
            assert recorder.wait() == 0
    recorded = events("bpf:callers")
    assert calls_in(recorded) == calls_of(roles, output)
    assert {event["comm"] for event in recorded} == {"family"}


def test_a_command_with_its_descendants_and_a_term_without_them():
    own = f"{GETPPID}/no-inherit,name=own/"
    output = weir("record", "-e", f"{GETPPID},{own}", "--", FAMILY).stdout
    assert calls_in(events(GETPPID)) == calls_of(EVERYONE, output)
    assert calls_in(events("own")) == calls_of(ONE_PROCESS, output)


def test_one_thread():
    with waiting_family() as family:
        (thread,) = set(os.listdir(f"/proc/{family.pid}/task")) - {str(family.pid)}
        with recording("-e", GETPPID, "-t", thread) as recorder:
            output = family.communicate("\n")[0]
            assert recorder.wait() == 0
    assert calls_in(events()) == calls_of({"old-thread"}, output)


@pytest.mark.parametrize("nested", [[], ["unshare", "--pid", "--fork"]])
def test_ids_are_those_of_the_recorders_pid_namespace(nested):
    probes = ("-e", GETPPID) if nested else ("-e", WHO_CALLS_F)
    inside = ("unshare", "--pid", "--fork", "--mount-proc", WEIR, "record", *probes)
    output = run(*inside, "--", *nested, FAMILY).stdout
    recorded = events()
    if nested:
        # The family's ids are of a namespace further in, so only their number can be compared.
        assert list(calls_in(recorded).values()) == [100] * len(EVERYONE)
        assert all(2 < event["tid"] < 100 and event["comm"] == "family" for event in recorded)
    else:
        assert calls_in(recorded) == calls_of(EVERYONE, output)
        assert calls_in(event["fields"] for event in recorded) == calls_of(EVERYONE, output)


def test_cpus_narrow_a_command():
    cpus = os.cpu_count()
    weir("record", *NUMBERED_CALLS, "-C", 1, "--", NUMBERED, 10 * cpus, "hop")
    seen = [(event["cpu"], event["fields"]["offset"]) for event in events()]
    assert seen == [(1, number) for number in range(1, 10 * cpus, cpus)]


@pytest.fixture
def cgroup():
    root = run("findmnt", "-nft", "cgroup2", "-o", "TARGET").stdout.strip()
    path = Path(root) / f"weir-test-{os.getpid()}"
    (path / "below").mkdir(parents=True)
    yield path
    # A task leaves its cgroup a moment after it has been waited for.
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text())
    (path / "below").rmdir()
    path.rmdir()


def test_a_cgroup_narrows_a_command(cgroup):
    script = f"{NUMBERED} 3; echo $$ >{cgroup}/below/cgroup.procs; {NUMBERED} 5"
    weir("record", *NUMBERED_CALLS, "-G", cgroup.name, "--", "sh", "-c", script)
    assert len(events()) == 5


def test_a_cgroup_alone(cgroup):
    script = f"echo $$ >{cgroup}/below/cgroup.procs; exec {BURNER} 200 wait"
    with started("sh", "-c", script) as member:
        assert member.stdout.readline() == "ready\n"
        with recording("-G", cgroup, "-F", 500, "-g") as recorder:
            run(BURNER, 50)
            member.communicate("\n")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    recorded = events()
    assert {event["pid"] for event in recorded} == {member.pid}
    assert "inner" in {event["stack"][0]["symbol"] for event in recorded}


def test_a_running_process_is_sampled_by_name():
    with started(BURNER, 200, "wait") as burner:
        assert burner.stdout.readline() == "ready\n"
        with recording("-p", burner.pid, "-F", 500, "-g") as recorder:
            burner.communicate("\n")
            assert recorder.wait() == 0
    stacks = [[frame["symbol"] for frame in event["stack"]] for event in events()]
    assert sum(stack[0] == "inner" for stack in stacks) > len(stacks) / 2


@pytest.mark.guest
def test_the_whole_machine_but_never_weir_itself():
    with recording("-a", "-e", "raw_syscalls:sys_enter") as recorder:
        output = run(FAMILY).stdout
        recorder.send_signal(signal.SIGTERM)
        assert recorder.wait() == 0
    recorded = events()
    getppid = [event for event in recorded if event["fields"]["id"] == 110]
    assert calls_in(getppid) == calls_of(EVERYONE, output)
    assert recorder.pid not in {event["pid"] for event in recorded}


@pytest.mark.guest
def test_a_user_alone():
    workload = Path("/tmp/numbered-for-anyone")
    workload.write_bytes(Path(NUMBERED).read_bytes())
    workload.chmod(0o755)
    with recording("-u", "nobody", *NUMBERED_CALLS) as recorder:
        run(workload, 3)
        run(workload, 5, user="nobody", cwd="/")
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
    assert len(events()) == 5


@pytest.mark.guest
def test_cpus_alone():
    with recording("-C", 1, *NUMBERED_CALLS) as recorder:
        run(NUMBERED, 10 * os.cpu_count(), "hop")
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
    assert [event["cpu"] for event in events()] == [1] * 10


@pytest.mark.guest
def test_an_unscoped_event_sees_strangers():
    with waiting_family() as family:
        probes = f"{GETPPID},{GETPPID}/unscoped,name=anyone/"
        with recording("-e", probes, "-p", family.pid) as recorder:
            stranger = run(FAMILY).stdout
            output = family.communicate("\n")[0]
            assert recorder.wait() == 0
    ours = calls_of(EVERYONE, output)
    assert calls_in(events(GETPPID)) == ours
    assert calls_in(events("anyone")) == {**ours, **calls_of(EVERYONE, stranger)}


@pytest.mark.guest
def test_a_cpu_that_comes_online_is_recorded_or_warned_of():
    online = Path("/sys/devices/system/cpu/cpu1/online")
    script = f"echo 1 >{online}; taskset -c 1 {BURNER} 100"
    try:
        online.write_text("0")
        assert "CPU 1 has come online" in weir("record", "-a", "--", "sh", "-c", script).stderr
        online.write_text("0")
        weir("record", "-F", 500, "--", "sh", "-c", script)
    finally:
        online.write_text("1")
    assert (1, "burner") in {(event["cpu"], event["comm"]) for event in events()}
