"""Running contenders in turn, and what comes of it."""

import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Command = Sequence[object]
Figures = dict[str, float]
Contenders = dict[str, Callable[[], Figures]]

# How weir, perf record, perf trace and bpftrace say that they lost events.
LOSS = re.compile(r"(\d+) (?:events were lost|lost\b)|(?:lost|Lost|LOST) (\d+) (?:chunks|events)")


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def anonymous_memory(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(1024 * float(size) for size in re.findall(r"RssAnon:\s+(\d+)", status))


def timed(command: Command, watch_memory: bool = False) -> Figures:
    """Runs a command. Times are nanoseconds, and `cpu` includes its children."""
    Path("perf.data").unlink(missing_ok=True)
    peak = 0.0
    with open("stderr", "w") as errors:
        start = time.monotonic_ns()
        process = subprocess.Popen(words(command), stdout=subprocess.DEVNULL, stderr=errors)
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory else 0))[0]:
            peak = max(peak, anonymous_memory(process.pid))
            time.sleep(0.02)
        wall = time.monotonic_ns() - start
    _, process.returncode, usage = ended
    said = Path("stderr").read_text(errors="replace")
    if process.returncode:
        raise RuntimeError(f"{' '.join(words(command))} failed:\n{said[-2000:]}")
    return {
        "wall": wall,
        "cpu": (usage.ru_utime + usage.ru_stime) * 1e9,
        "memory": peak if watch_memory else usage.ru_maxrss * 1024,
        "lost": max((int(a or b) for a, b in LOSS.findall(said)), default=0),
        "size": Path("perf.data").stat().st_size if Path("perf.data").exists() else 0,
    }


def traced(command: Command, steps: int, watch_memory: bool = False) -> Figures:
    """Runs a command that runs `work`. `step` and `tracer` are nanoseconds for each step."""
    figures = timed(command, watch_memory)
    work = json.loads(Path("work.json").read_text())
    Path("work.json").unlink()
    return {
        **figures,
        "step": work["elapsed"] / steps,
        "tracer": max(0, figures["cpu"] - work["cpu"]) / steps,
    }


@dataclass
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(statistics.median(values), min(values), max(values))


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

    def spread(self, name: str, figure: str) -> Spread:
        return Spread.of([each[name][figure] for each in self.rounds])

    def added(self, name: str) -> Spread:
        """The time that a contender adds to a step, against the same round's untraced run."""
        return Spread.of([each[name]["step"] - each["untraced"]["step"] for each in self.rounds])

    def lost(self, name: str) -> int:
        return int(sum(each[name]["lost"] for each in self.rounds))


@dataclass
class Entry:
    name: str
    value: Spread
    tracer_cpu: float | None = None
    lost: int = 0


@dataclass
class Target:
    what: str
    value: float
    limit: float
    is_met: bool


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
        ours, theirs = self.entry(name), self.entry(peer)
        ratio = ours.value.median / max(theirs.value.median, 1e-9)
        self.targets.append(
            Target(f"{name} / {peer}", ratio, limit, ratio <= limit and not ours.lost)
        )

    def bound(self, what: str, value: float, limit: float) -> None:
        self.targets.append(Target(what, value, limit, value <= limit))
