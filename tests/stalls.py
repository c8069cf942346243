"""Recordings of the stalling server, for the tests of the report, its page and the exports."""

import json
import os

from harness import Program, run, weir

SERVER = Program("stalling_server.c", name="server")
WINDOW = ("--window", "./server:handle", "--label", "str(arg1)")
SLOW = ("--slower-than", "15ms")

MARKUP = "</script><img src=x onerror=alert(1)>"
BROKEN = "cache;get\nnext 7"
ODD_THREAD = "<b>a;b\nc</b>"


def record(cause, *options):
    """Writes perf.data, and returns the numbers that the server printed."""
    os.fspath(SERVER)
    said = weir("record", *options, "--", "./server", *cause.split(" ")).stdout
    return {name: int(value) for name, value in map(str.split, said.splitlines())}


def record_odd_names():
    """The mutex, with hostile names for its waiter, its holder and the holder's thread."""
    renames = [f"--redefine-sym=rebuild_index={MARKUP}", f"--redefine-sym=cache_get={BROKEN}"]
    # objcopy takes the first '=' for the end of the old name.
    run("objcopy", "--strip-debug", *renames, SERVER)
    return record(f"mutex {ODD_THREAD}", *WINDOW, *SLOW, "-e", "syscalls:sys_enter_futex")


def report(*options):
    return json.loads(weir("report", "--json", *options).stdout)
