"""Running contenders in turn, and what comes of it."""

import contextlib
import ctypes
import json
import os
import random
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

Command = Sequence[object]
Figures = dict[str, float]
Contenders = dict[str, Callable[[], Figures]]

# How weir, perf record, perf trace and bpftrace say that they lost events.
LOSS = re.compile(r"(\d+) (?:events were lost|lost\b)|(?:lost|Lost|LOST) (\d+) (?:chunks|events)")
PR_SET_CHILD_SUBREAPER = 36
RESAMPLINGS = 2000


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def anonymous_memory(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(1024 * float(size) for size in re.findall(r"RssAnon:\s+(\d+)", status))


def adopt_orphans() -> None:
    """perf trace does not wait for its command, which traced() then has to."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def timed(command: Command, watch_memory: bool = False, folder: Path = Path()) -> Figures:
    """Runs a command. Times are nanoseconds, and `cpu` includes the children that it waited for."""
    recording = folder / "perf.data"
    recording.unlink(missing_ok=True)
    peak = 0.0
    with open(folder / "stderr", "w") as errors:
        start = time.monotonic_ns()
        process = subprocess.Popen(
            words(command), cwd=folder, stdout=subprocess.DEVNULL, stderr=errors
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory else 0))[0]:
            peak = max(peak, anonymous_memory(process.pid))
            time.sleep(0.02)
        wall = time.monotonic_ns() - start
    _, process.returncode, usage = ended
    said = (folder / "stderr").read_text(errors="replace")
    if process.returncode:
        raise RuntimeError(f"{' '.join(words(command))} failed:\n{said[-2000:]}")
    return {
        "wall": wall,
        "cpu": (usage.ru_utime + usage.ru_stime) * 1e9,
        "memory": peak if watch_memory else usage.ru_maxrss * 1024,
        "lost": max((int(a or b) for a, b in LOSS.findall(said)), default=0),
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


@dataclass
class Race:
    """The figures of each contender in each round."""

    rounds: list[dict[str, Figures]]

    @staticmethod
    def run(contenders: Contenders, count: int) -> "Race":
        """The order rotates, so that no contender always runs in another's wake."""
        names = list(contenders)
        orders = (names[i % len(names) :] + names[: i % len(names)] for i in range(count))
        return Race([{name: contenders[name]() for name in order} for order in orders])

    def figure(self, name: str, figure: str) -> list[float]:
        return [each[name][figure] for each in self.rounds]

    def added(self, name: str) -> list[float]:
        """The time that a contender adds to a step, against the same round's untraced run."""
        return [each[name]["step"] - each["untraced"]["step"] for each in self.rounds]

    def lost(self, name: str) -> int:
        return int(sum(each[name]["lost"] for each in self.rounds))


def quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[round(share * (len(values) - 1))]


@dataclass
class Entry:
    name: str
    values: list[float]  # one for each round
    tracer_cpu: float | None = None
    lost: int = 0
    median: float = field(init=False)
    quartiles: tuple[float, float] = field(init=False)

    def __post_init__(self) -> None:
        self.median = statistics.median(self.values)
        self.quartiles = (quantile(self.values, 0.25), quantile(self.values, 0.75))


@dataclass
class Target:
    what: str
    value: float
    limit: float
    is_met: bool
    interval: tuple[float, float] | None = None


def ratio_of_medians(pairs: Sequence[tuple[float, float]]) -> float:
    ours, theirs = zip(*pairs)
    return float(statistics.median(ours) / max(statistics.median(theirs), 1e-9))


def likely_ratios(pairs: Sequence[tuple[float, float]]) -> tuple[float, float] | None:
    """Where the ratio falls for nine in ten resamplings of the rounds."""
    draw = random.Random(0).choices
    ratios = [ratio_of_medians(draw(pairs, k=len(pairs))) for _ in range(RESAMPLINGS)]
    return (quantile(ratios, 0.05), quantile(ratios, 0.95)) if len(pairs) > 1 else None


@dataclass
class Row:
    title: str
    unit: str
    entries: list[Entry] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)

    def entry(self, name: str) -> Entry:
        return next(entry for entry in self.entries if entry.name == name)

    def at_most(self, name: str, peer: str, limit: float) -> None:
        """A run of weir that loses events meets no target."""
        pairs = list(zip(self.entry(name).values, self.entry(peer).values))
        ratio = ratio_of_medians(pairs)
        is_met = ratio <= limit and not self.entry(name).lost
        self.targets.append(Target(f"{name} / {peer}", ratio, limit, is_met, likely_ratios(pairs)))

    def bound(self, what: str, value: float, limit: float) -> None:
        self.targets.append(Target(what, value, limit, value <= limit))
