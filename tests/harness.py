"""What the live and interop tests share: running weir and perf, and building their inputs.

Declare inputs at module level, as in `WRITER = Program("writer.c")`. They are built on first use
and kept in build/fixtures. `pytest --prepare` builds them all, so that no guest has to.
"""

import contextlib
import fcntl
import functools
import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WEIR = Path(os.environ.get("WEIR", ROOT / "build/weir"))
FIXTURES = ROOT / "build/fixtures"
GUEST = os.environ.get("WEIR_GUEST")
IN_GUEST = bool(GUEST)
PATIENCE = 240 if IN_GUEST else 120
# Stock perf needs a mounted tracefs.
MOUNT_TRACEFS = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing"
WITH_TRACEFS = ("unshare", "-m", "sh", "-c", f'{MOUNT_TRACEFS}; exec "$@"', "sh")


def run(*command, status=0, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    options = {"encoding": "utf-8", "timeout": PATIENCE, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True, **options)
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
    return result


def weir(*arguments, **options):
    return run(WEIR, *arguments, **options)


def perf(*arguments, **options):
    """The output of stock perf, which must have nothing to complain of."""
    result = run("perf", *arguments, **options)
    assert result.stderr == ""
    return result.stdout


def assert_in_every_view(function):
    """FUNCTION's frames reach all that shows a recording's stacks, and stock perf reads it."""
    weir("report", "--html", "page.html")
    weir("export", "--format=pprof", "-o", "profile.gz")
    assert function in Path("page.html").read_text()
    assert function.encode() in gzip.decompress(Path("profile.gz").read_bytes())
    for view in (["script"], ["export", "--format=folded"], ["export", "--format=perfetto"]):
        assert function in weir(*view).stdout, view
    assert "cpu-clock" in perf("script", "-F", "event")


def events(name=None, path="perf.data"):
    """A recording's events from `weir script --json`: all of them, or those of one stream."""
    lines = weir("script", "--json", "-i", path).stdout.split("\n")[:-1]
    return [event for event in map(json.loads, lines) if name in (None, event["event"])]


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes to it, which is killed at the end if it still runs."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [str(word) for word in command], **{"encoding": "utf-8", **pipes, **options}
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def recording(*arguments, **options):
    """A `weir record` without a command, from the moment when it is recording."""
    with started(WEIR, "record", *arguments, **options) as recorder:
        said = []
        while "weir: recording" not in (line := recorder.stderr.readline()):
            assert line, "".join(said)
            said.append(line)
        yield recorder


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def peak_memory(process):
    """Waits for a process, and gives the most bytes that it was seen to hold beside its rings."""
    peak = 0

    def has_ended():
        nonlocal peak
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = max([peak, *map(int, re.findall(r"RssAnon:\s+(\d+)", status))])
        return process.poll() is not None

    wait_until(has_ended)
    return peak * 1024


def descriptor_notes(pid):
    """What the kernel says of a running process's descriptors, which may close meanwhile."""
    notes = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            notes.append(path.read_text())
    return "".join(notes)


def private_copy(path):
    """A copy in the test's folder of a file, or of a program on PATH, so that it may be probed."""
    source = Path(path if "/" in str(path) else shutil.which(path))
    return Path(shutil.copy(source, Path.cwd() / source.name))


@functools.cache
def debian13(*words):
    """What scripts/debian13 prints, as for ("wrap", "linux-perf", "perf"). For `extra` tests."""
    return Path(run(ROOT / "scripts/debian13", *words, timeout=None).stdout.strip())


@functools.cache
def conda(*packages):
    """The folder of an environment with conda-forge's packages, as "go=1.24". For `extra` tests."""
    folder = Path.home() / ".cache/weir-conda" / re.sub(r"[^\w.]+", "-", " ".join(packages))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            create = ("micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge")
            run(*create, "-p", folder, *packages, timeout=None)
            (folder / "complete").touch()
    return folder


class Fixture:
    """A file built from a source by a command, and rebuilt when either changes."""

    declared = []

    def __init__(self, source, name, command, depends=()):
        self.source, self.name, self.command, self.depends = source, name, command, depends
        Fixture.declared.append(self)

    @functools.cached_property
    def built(self):
        digest = hashlib.sha256(repr(self.command("")).encode())
        for path in (self.source, *self.depends):
            digest.update(path.read_bytes())
        output = FIXTURES / digest.hexdigest()[:16] / self.name
        if not output.exists():
            output.parent.mkdir(parents=True, exist_ok=True)
            partial = output.with_name(f"{os.getpid()}.{self.name}")
            run(*self.command(partial))
            partial.rename(output)
        return output


class Program(Fixture):
    """A workload from tests/workloads. As a string, it is a private copy in the test's folder."""

    def __init__(self, source, *flags, name=None, compiler=None):
        source = ROOT / "tests/workloads" / source
        compiler = compiler or {".c": "gcc", ".cc": "g++"}[source.suffix]
        usual = ["-O2", "-g", "-D_GNU_SOURCE", "-fno-omit-frame-pointer", "-pthread"]
        usual += ["-Wall", "-Werror"]
        super().__init__(
            source,
            name or source.stem,
            lambda output: [compiler, *usual, source, *flags, "-o", output],
            [ROOT / "tests/workloads/workload.h"],
        )

    def __str__(self):
        copy = Path.cwd() / self.name
        return str(copy if copy.exists() else private_copy(self.built))

    __fspath__ = __str__


class Scriptlet(Fixture):
    """A scriptlet by its path in the project. As a string, its source; in a guest, its object."""

    def __init__(self, source):
        source = ROOT / source
        super().__init__(
            source,
            source.stem + ".o",
            lambda output: [WEIR, "compile", source, "-o", output],
            sorted((ROOT / "include").rglob("*.h")),
        )

    def __str__(self):
        return str(self.built if IN_GUEST else self.source)

    __fspath__ = __str__
