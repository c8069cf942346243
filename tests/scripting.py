"""What the tests of scriptlets share."""

import contextlib
import os
import platform
from pathlib import Path

from harness import Program, weir

NUMBERED = Program("numbered.c")
IS_X86 = platform.machine() == "x86_64"
CALLS_32 = Program("calls_32.c", "-m32", "-static") if IS_X86 else None
WRITE = "syscalls:sys_enter_write"
LSEEK = "syscalls:sys_enter_lseek"

# 1,000 small writes and 1,000 large ones.
DD = ["dd", "if=/dev/zero", "of=/dev/null", "count=1000", "status=none"]
SMALL_AND_LARGE = ["sh", "-c", '"$@" bs=512; "$@" bs=8192', "sh", *DD]


def saved(text, name="scriptlet.c"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def on_lseek(body, before=""):
    """A scriptlet whose BODY, from line 6 on, runs for each `number` of the workload NUMBERED."""
    return (
        f"#include <weir.h>\n{' '.join(before.splitlines())}\n"
        'SEC("tp/syscalls/sys_enter_lseek") int on_lseek(struct trace_event_raw_sys_enter *ctx)\n'
        "{\n"
        "    long number = ctx->args[1]; if (ctx->args[0] != 777) return 0;\n"
        f"{body}\n}}\n"
    )


def fields(recorded, name, field=None):
    """The fields of one stream's events, or one field of each."""
    found = [event["fields"] for event in recorded if event["event"] == name]
    return [each[field] for each in found] if field else found


def refusal(*arguments):
    """What `weir record` says when it refuses to start, which must leave no trace."""
    said = weir("record", *arguments, "--", "touch", "ran", status=125).stderr
    assert not Path("ran").exists() and not Path("perf.data").exists()
    return said


@contextlib.contextmanager
def null_as_777():
    """Makes the calls of NUMBERED reach /dev/null, if the result is passed on as `pass_fds`."""
    with open(os.devnull) as null:
        os.dup2(null.fileno(), 777)
    try:
        yield [777]
    finally:
        os.close(777)
