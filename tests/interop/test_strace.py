"""weir trace against strace on real programs, and its tables against the kernel's headers."""

import http.server
import json
import platform
import re
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from harness import ROOT, run, weir
from servers import handled_by

STRACE_LINE = re.compile(r"(\w+)\((.*)\) += (\?|0x[0-9a-f]+|-?\d+)(?: (E[A-Z_]+))?.*")
FLAG = re.compile(r"\b(?:O|AT|PROT|MAP|SEEK|F|AF|SOCK|SOL|SO|MSG|CLONE|RLIMIT|FUTEX)_[A-Z_0-9]+")
PATH_ARGUMENTS = {"filename", "pathname", "path", "oldname", "newname"}

# These results differ from run to run: addresses, ids and times.
VARYING = {"brk", "mmap", "mremap", "set_tid_address", "getpid", "getppid", "gettid", "times"}
VARYING |= {"clone", "clone3", "vfork", "wait4", "rt_sigreturn"}
# These calls, and any with this result, come and go with timing and with malloc's addresses.
UNSTEADY = {"poll", "rt_sigaction", "futex", "brk", "getrandom", "EAGAIN"}


def by_strace(command, *options):
    """Each thread's calls as (name, result, text of the arguments), in the order of their ids."""
    run("strace", "-ff", "-o", "strace", "-s", "0", "-e", "signal=none", "-qq", *options, *command)
    threads = []
    for path in sorted(Path().glob("strace.*"), key=lambda path: int(path.suffix[1:])):
        found = [STRACE_LINE.fullmatch(line) for line in path.read_text().splitlines()]
        threads.append([(each[1], each[4] or each[3], each[2]) for each in found])
        path.unlink()
    return threads


def by_weir(command, *options):
    weir("trace", "--json", "-s", "0", "-o", "weir.json", *options, "--", *command)
    threads = defaultdict(list)
    for event in map(json.loads, Path("weir.json").read_text().splitlines()):
        if event["event"] == "syscall":
            threads[event["tid"]].append(event["fields"])
    Path("weir.json").unlink()
    return [threads[tid] for tid in sorted(threads)]


def compare(command, ignored=frozenset({"brk"})):
    run(*command)
    theirs, ours = by_strace(command), by_weir(command)
    for expected, shown in zip(theirs, ours, strict=True):
        expected = [call for call in expected if ignored.isdisjoint(call[:2])]
        shown = [call for call in shown if ignored.isdisjoint((call["name"], call["errno"]))]
        assert [call["name"] for call in shown] == [name for name, _, _ in expected]
        for (name, result, arguments), call in zip(expected, shown):
            if call["errno"] or result[0] == "E":
                assert call["errno"] == result, call
            elif name not in VARYING:
                assert call["ret"] == (None if result == "?" else int(result, 0)), call
            for key in PATH_ARGUMENTS & set(call["args"]):
                assert json.dumps(call["args"][key]) in arguments.replace("NULL", "null"), call
            assert set(FLAG.findall(json.dumps(call["args"]))) == set(FLAG.findall(arguments)), call
    assert len(ours[0]) > 50


@pytest.fixture
def tree():
    for name in ("tree/a", "tree/b/c"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)
    Path("tree/link").symlink_to("a")


@pytest.mark.live
@pytest.mark.host
@pytest.mark.parametrize(
    "command",
    [
        ["ls", "-l", "tree"],
        ["tar", "cf", "tree.tar", "tree"],
        ["git", "-C", "tree", "--no-optional-locks", "status"],
        [sys.executable, "-I", "-c", "import json, os; os.listdir('tree')"],
    ],
    ids=["ls", "tar", "git", "python"],
)
def test_the_same_calls_as_strace(tree, command):
    run("git", "init", "-q", "tree")
    compare(command)


class Greeter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi")
        self.rfile.read()  # curl makes other calls if it is not the first to close


@pytest.mark.live
@pytest.mark.host
def test_the_same_calls_as_strace_for_curl():
    with handled_by(Greeter) as server:
        compare(["curl", "-q", "-s", "--noproxy", "*", f"{server.url}/"], UNSTEADY)


@pytest.mark.live
@pytest.mark.host
@pytest.mark.parametrize("name", ["file", "desc", "network", "process", "memory", "signal"])
def test_the_same_classes_as_strace(name):
    command = [sys.executable, "-I", "-c", "import os, socket; socket.socketpair(); os.system(':')"]
    selection = ["-e", f"trace=%{name}"]
    theirs = {call[0] for thread in by_strace(command, *selection) for call in thread}
    ours = {call["name"] for thread in by_weir(command, *selection) for call in thread}
    assert ours == theirs != set()


AARCH64_WANTS = "RENAMEAT NEW_STAT SET_GET_RLIMIT SYS_CLONE3 MEMFD_SECRET".split()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the headers of x86")
@pytest.mark.parametrize(
    "column, header", [(1, "asm/unistd_64.h"), (2, "asm/unistd_32.h"), (3, "asm-generic/unistd.h")]
)
def test_the_table_has_every_call_of_the_headers(column, header):
    wants = [f"-D__ARCH_WANT_{want}" for want in AARCH64_WANTS]
    output = run("gcc", "-E", "-dM", "-include", header, *wants, "-xc", "/dev/null").stdout
    macros = dict(re.findall(r"#define (__NR\w+) (\w+)", output))
    numbers = {key[5:]: macros.get(value, value) for key, value in macros.items() if key[4] == "_"}
    numbers.pop("syscalls", None), numbers.pop("arch_specific_syscall", None)
    rows = [line.split() for line in (ROOT / "src/syscalls/calls.txt").read_text().splitlines()]
    table = {row[0]: row[column] for row in rows if row and row[0] != "#" and row[column] != "-"}
    assert len(numbers) > 300 and numbers.items() <= table.items()
