"""Bugs of some kernels, with which tracing could crash the machine or the traced program."""

import ctypes
import os
import re
import struct
from pathlib import Path

import pytest
from harness import (
    WEIR,
    Program,
    Scriptlet,
    descriptor_notes,
    events,
    recording,
    run,
    started,
    weir,
)

pytestmark = pytest.mark.live

CROWD = Program("crowd.c")
CANARY = Scriptlet("tests/scriptlets/stack_canary.c")
BY_STRINGS = ("--filter", 'comm == "a" || str(arg1) == "b"')

# x86-64 code that points r9 at this CPU's copy of a private stack: a mov, then add %gs:...
PRIVATE_STACK = re.compile(rb"\x49(\xb9.{8}|\xc7\xc1.{4})\x65\x4c\x03", re.DOTALL)


def bpf(command, attributes):
    buffer = ctypes.create_string_buffer(attributes)
    result = ctypes.CDLL(None).syscall(321, command, buffer, len(attributes))
    assert result >= 0
    return result


def machine_code(program_id):
    """A loaded program's name, and what the kernel compiled it to."""
    code, info = ctypes.create_string_buffer(1 << 20), ctypes.create_string_buffer(80)
    struct.pack_into("I4xQ", info, 16, len(code), ctypes.addressof(code))
    fd = bpf(13, struct.pack("I", program_id))
    bpf(15, struct.pack("IIQ", fd, len(info), ctypes.addressof(info)))
    os.close(fd)
    (size,) = struct.unpack_from("I", info, 16)
    assert 0 < size <= len(code)
    return info.raw[64:].rstrip(b"\0").decode(), code.raw[:size]


def private_stacks(*options):
    """For each program that a run with these options has on a probe, whether it has one."""
    with started(CROWD, 1, 1) as crowd:
        crowd.stdout.readline()
        with recording(*options, "-p", crowd.pid) as recorder:
            notes = descriptor_notes(recorder.pid)
            ids = re.findall(r"prog_type:\s+2\n(?:.*\n)*?prog_id:\s+(\d+)", notes)
            programs = [machine_code(int(each)) for each in set(ids)]
    assert programs
    return [name for name, code in programs if PRIVATE_STACK.search(code)]


@pytest.mark.newest
def test_a_private_stack_would_be_seen():
    """On a kernel function it is safe, as the program is not preempted there."""
    assert private_stacks("-e", "kprobe:do_sys_openat2", *BY_STRINGS)


@pytest.mark.newest
@pytest.mark.parametrize(
    "options",
    [
        ("--window", "./crowd:serve", "--label", "str(arg1)", "--call-graph", "dwarf"),
        ("-e", "./crowd:serve", *BY_STRINGS),
        ("-e", CANARY),
    ],
    ids=["label", "filter", "scriptlet"],
)
def test_no_program_on_a_user_probe_has_a_private_stack(options):
    assert private_stacks(*options) == []


@pytest.mark.newest
def test_a_preempted_program_keeps_its_stack():
    assert "(full)" in Path("/sys/kernel/debug/sched/preempt").read_text()
    weir("record", "-e", CANARY, "--", CROWD, 8, 100)
    canaries = [event["fields"] for event in events() if event["event"].endswith("canaries")]
    assert len(canaries) == 800
    assert [each for each in canaries if each["found"] != each["written"]] == []


def on_linux(release, *arguments, build="#1 SMP", **options):
    """Runs weir where the kernel gives another version."""
    Path("osrelease").write_text(release + "\n")
    Path("version").write_text(build + "\n")
    script = 'for f in osrelease version; do mount --bind $f /proc/sys/kernel/$f; done; exec "$@"'
    return run("unshare", "-m", "sh", "-ec", script, "-", WEIR, *arguments, **options)


@pytest.mark.newest
def test_no_stack_is_copied_in_an_interrupt_where_that_can_freeze():
    def record(patch, *options, **keywords):
        build = f"#1 SMP PREEMPT_DYNAMIC Debian 6.1.{patch}-1 (2023-05-08)"
        return on_linux("6.1.0-9-amd64", "record", *options, CROWD, 1, 1, build=build, **keywords)

    said = record(35, "--call-graph", "dwarf", status=125).stderr
    assert "can freeze" in said and "--call-graph fp" in said
    record(35, "--call-graph", "fp")
    record(35, "--call-graph", "dwarf", "-e", "./crowd:serve")
    record(36, "--call-graph", "dwarf")
    assert "no   stack copies" in on_linux("6.2.16", "doctor").stdout


@pytest.mark.newest
def test_returns_are_probed_without_uretprobes_where_those_kill():
    def record(release, *options, **keywords):
        probe = ("-e", "./crowd:serve%return")
        return on_linux(release, "record", *probe, *options, CROWD, 1, 3, **keywords)

    def places():
        assert [event["fields"]["retval"] for event in events()] == [1, 2, 3]
        return {event["stack"][0]["symbol"] for event in events()}

    record("6.12.13")
    assert places() == {"serve"}
    assert "seccomp" in record("6.13.2", "--returns", "uretprobe", status=125).stderr
    record("6.12.14")
    assert places() == {"work"}
    assert "no   uretprobes" in on_linux("6.11.0", "doctor").stdout


@pytest.mark.host
def test_doctor_fails_where_record_does():
    """With so few descriptors each feature works alone, but not all of them at once."""
    limited = ("prlimit", "--nofile=12", WEIR)
    run(*limited, "record", "true", status=125)
    said = run(*limited, "doctor", status=1).stdout
    assert "yes  raw tracepoints" in said and "no   recording" in said and "ulimit -n" in said
