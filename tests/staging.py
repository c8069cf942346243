"""What it takes to plant a cause of latency, and to read the chain that weir finds for it."""

import contextlib
import ctypes
import json
import os
import socket
import threading
from pathlib import Path

from harness import run, wait_until, weir

CLONE_NEWNET = 0x40000000
# On a busy machine these come on top of any planted cause.
NOISE = {"cpu-contention", "steal", "interrupts", "unknown"}


@contextlib.contextmanager
def own_network():
    """Puts this thread, and all that it starts, in a new network namespace with only loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as home:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            run("ip", "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0


@contextlib.contextmanager
def limited(pid, controller, v1, v2):
    """Puts a process in a new cgroup, with the settings of its version, and yields its name."""
    top = Path("/sys/fs/cgroup")
    is_unified = (top / "cgroup.controllers").exists()
    if is_unified:
        (top / "cgroup.subtree_control").write_text(f"+{controller}")
        parent = top
    else:
        lines = [line.split(":") for line in Path(f"/proc/{pid}/cgroup").read_text().split()]
        (path,) = [path for _, names, path in lines if controller in names.split(",")]
        parent = top / controller / path.lstrip("/")
    group = parent / f"weir-test-{os.getpid()}"
    group.mkdir()

    def is_removed():
        for member in (group / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                (parent / "cgroup.procs").write_text(member)
        with contextlib.suppress(OSError):
            group.rmdir()
        return not group.exists()

    try:
        for name, value in (v2 if is_unified else v1).items():
            (group / name).write_text(str(value))
        (group / "cgroup.procs").write_text(str(pid))
        yield group.name
    finally:
        wait_until(is_removed)


def cpu_quota(pid, quota_us, period_us):
    v1 = {"cpu.cfs_period_us": period_us, "cpu.cfs_quota_us": quota_us}
    return limited(pid, "cpu", v1, {"cpu.max": f"{quota_us} {period_us}"})


def memory_limit(pid, size):
    return limited(pid, "memory", {"memory.limit_in_bytes": size}, {"memory.max": size})


@contextlib.contextmanager
def answering(connection, answer):
    """Calls ANSWER on a thread, again and again, until it gives nothing."""
    thread = threading.Thread(target=lambda: all(iter(answer, None)))
    thread.start()
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        thread.join()


def report_on(label):
    """The report on the requests with this label, in the recording that was made last."""
    return json.loads(weir("report", "--json", "--label", label).stdout)


def mechanisms(suspect):
    """Those of its chain, less any noise at the end."""
    names = [step["mechanism"] for step in suspect["chain"]]
    while names and names[-1] in NOISE:
        names.pop()
    return names


def causes(report):
    """The suspects and then the leads, without those that are only noise."""
    (study,) = report["windows"]
    named = study["suspects"] + study["leads"]
    return [each for each in named if mechanisms(each) not in ([], ["queue"])]


def step_of(suspect, mechanism):
    return next(step for step in suspect["chain"] if step["mechanism"] == mechanism)
