"""Running contenders in turn, and what comes of it."""

import contextlib
import ctypes
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import ROOT
from peers import Peers
from tables import Line, Series

Command = Sequence[object]
Figures = dict[str, float]
Contenders = dict[str, Callable[[], Figures]]

# How weir, perf record, perf trace and bpftrace say that they lost events.
LOSS = re.compile(r"(\d+) (?:events were lost|lost\b)|(?:lost|Lost|LOST) (\d+) (?:chunks|events)")
PR_SET_CHILD_SUBREAPER = 36
PROGRAMS = ROOT / "build/bench"
FLOOR = PROGRAMS / "floor"


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def note_memory(peaks: Figures, pid: int) -> None:
    """ru_maxrss will not do, as it is never less than this interpreter's own."""
    status = Path(f"/proc/{pid}/status").read_text()
    for name, size in re.findall(r"(RssAnon|VmHWM):\s+(\d+)", status):
        peaks[name] = max(peaks[name], 1024 * float(size))


def adopt_orphans() -> None:
    """perf trace does not wait for its command, which traced() then has to."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def timed(command: Command, watch_memory: bool = False, folder: Path = Path()) -> Figures:
    """Runs a command. Times are nanoseconds, and `cpu` includes the children that it waited for."""
    recording = folder / "perf.data"
    recording.unlink(missing_ok=True)
    peaks = {"RssAnon": 0.0, "VmHWM": 0.0}
    with open(folder / "stderr", "w") as errors:
        start = time.monotonic_ns()
        process = subprocess.Popen(
            words(command), cwd=folder, stdout=subprocess.DEVNULL, stderr=errors
        )
        try:
            while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory else 0))[0]:
                note_memory(peaks, process.pid)
                time.sleep(0.02)
        except BaseException:
            process.terminate()
            raise
        wall = time.monotonic_ns() - start
    _, process.returncode, usage = ended
    said = (folder / "stderr").read_text(errors="replace")
    if process.returncode:
        raise RuntimeError(f"{' '.join(words(command))} failed:\n{said[-2000:]}")
    return {
        "wall": wall,
        "cpu": (usage.ru_utime + usage.ru_stime) * 1e9,
        "private": peaks["RssAnon"],
        "resident": peaks["VmHWM"],
        "lost": losses(said),
        "size": recording.stat().st_size if recording.exists() else 0,
    }


def traced(
    command: Command, steps: int, watch_memory: bool = False, folder: Path = Path()
) -> Figures:
    """Runs a command that runs `work`. `step` and `tracer` are nanoseconds for each step."""
    figures = timed(command, watch_memory, folder)
    work = json.loads((folder / "work.json").read_text())
    (folder / "work.json").unlink()
    with contextlib.suppress(ChildProcessError):
        os.waitpid(work["pid"], 0)
        figures["cpu"] += work["cpu"]
    return {
        **figures,
        "step": work["elapsed"] / steps,
        "tracer": max(0, figures["cpu"] - work["cpu"]) / steps,
    }


def work(kind: str, steps: int, threads: int = 1) -> Command:
    return ("./work", kind, steps // threads, threads)


def under(tracer: Command, kind: str, steps: int, threads: int = 1) -> Callable[[], Figures]:
    return partial(traced, (*tracer, *work(kind, steps, threads)), steps)


def in_turns(commands: dict[str, Command], steps: int) -> dict[str, Figures]:
    """Runs all at once, with their workloads taking turns of milliseconds on one CPU.

    They then meet the same machine, but this suits only tracers that cost other tasks nothing.
    """
    with contextlib.ExitStack() as stack:
        folders = [Path(stack.enter_context(TemporaryDirectory(dir="."))) for _ in commands]
        for folder, following in zip(folders, folders[1:] + folders[:1]):
            os.link("work", folder / "work")
            os.mkfifo(folder / "turn")
            (folder / "next").symlink_to(following.absolute() / "turn")
        # A FIFO keeps a token only while it is open.
        turns = [stack.enter_context(open(each / "turn", "r+b", buffering=0)) for each in folders]
        turns[0].write(b"!")
        pool = stack.enter_context(ThreadPoolExecutor(len(commands)))
        runs = {
            name: pool.submit(traced, commands[name], steps, folder=folder)
            for name, folder in zip(commands, folders)
        }
    return {name: run.result() for name, run in runs.items()}


@contextlib.contextmanager
def running(command: Command, ready: str | None = None) -> Iterator["subprocess.Popen[str]"]:
    """A command that runs meanwhile, from when it has said READY."""
    with subprocess.Popen(
        words(command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            said = ""
            while ready and ready not in said:
                assert process.stdout
                if not (line := process.stdout.readline()):
                    raise RuntimeError(f"{' '.join(words(command))} failed:\n{said}")
                said += line
            yield process
        finally:
            process.kill()


def interrupt(process: "subprocess.Popen[str]") -> str:
    """Presses Ctrl-C, and gives what the process goes on to say."""
    process.send_signal(signal.SIGINT)
    said = process.communicate()[0]
    if process.returncode:
        raise RuntimeError(f"{process.args!r} failed:\n{said}")
    return said


def losses(said: str) -> int:
    return max((int(a or b) for a, b in LOSS.findall(said)), default=0)


@dataclass
class Race:
    """The figures of each contender in each round."""

    rounds: list[dict[str, Figures]]

    def series(self, name: str, figure: str, unit: float = 1) -> Series:
        values = [each[name][figure] / unit for each in self.rounds]
        return Series(name, values, int(sum(each[name].get("lost", 0) for each in self.rounds)))

    def added(self, name: str) -> Series:
        """The time that a contender adds to a step, against the same round's untraced run."""
        ours, untraced = self.series(name, "step"), self.series("untraced", "step")
        return replace(ours, values=[a - b for a, b in zip(ours.values, untraced.values)])


@dataclass
class Effort:
    """What one benchmark has to work with."""

    peers: Peers
    scale: float
    deadline: float
    races: list[Race] = field(default_factory=list)

    def steps(self, full: int) -> int:
        return max(1000, int(full * self.scale))

    def seconds(self, full: float) -> float:
        return max(0.05, full * self.scale)

    def first(self, share: float) -> "Effort":
        """With only this share of the time that is left."""
        now = time.monotonic()
        return replace(self, deadline=now + share * (self.deadline - now))

    def repeat(self, play: Callable[[int], dict[str, Figures]]) -> Race:
        """Plays one round, and as many more as there is time for."""
        race, start = Race([]), time.monotonic()
        while True:
            race.rounds.append(play(len(race.rounds)))
            now = time.monotonic()
            if now + (now - start) / len(race.rounds) > self.deadline:
                self.races.append(race)
                return race

    def race(self, contenders: Contenders) -> Race:
        """The order rotates, so that no contender always runs in another's wake."""
        names = list(contenders)

        def play(number: int) -> dict[str, Figures]:
            first = number % len(names)
            return {name: contenders[name]() for name in names[first:] + names[:first]}

        return self.repeat(play)


@dataclass
class Benchmark:
    seconds: float  # its share of the run
    run: Callable[[Effort], list[Line]]
