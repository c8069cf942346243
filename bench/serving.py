"""What `weir why` costs a saturated server. The server has one CPU, and its client another."""

import contextlib
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean, median
from subprocess import PIPE
from typing import Any

import servers
from harness import WEIR, run, wait_until
from measure import PROGRAMS, Benchmark, Command, Contenders, Effort, Figures, Race
from measure import interrupt, losses, running, traced, words, work
from tables import OTHERS, SERVERS, UNWATCHED, Line, bound, compare, figure, median_ratio

SERVER_CPU, CLIENT_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
ON_CLIENT_CPU = ("taskset", "-c", CLIENT_CPU)

SLICE = 0.8  # seconds of load that are measured at a time
WARM_UP = 1  # in which weir reads symbols and learns its threshold
SETTLING = 3  # weir holds events back for this long, and only then does all of its work
TURN = 0.024  # seconds for which a floor is measured at a time
TICK = 0.004  # of the scheduler, in Debian's kernels
P99_LIMIT = 110
LEAST = PROGRAMS / "least"
FLOORS = ("timer", "floor")

# A client's run, from a port and a length: its "requests", their "rate" and their "p99".
Client = Callable[[int, float], Figures]


def output(command: Command) -> str:
    return str(run(*command, timeout=None).stdout)


def redis_load(port: int, seconds: float, connections: int = 50) -> Figures:
    command = (*ON_CLIENT_CPU, PROGRAMS / "redis_load", port, connections, round(1000 * seconds))
    requests, elapsed, p99 = map(float, output(command).split())
    return {"requests": requests, "rate": 1e9 * requests / elapsed, "p99": p99}


def catches_interrupts(pid: int) -> bool:
    (caught,) = re.findall(r"SigCgt:\s+(\w+)", Path(f"/proc/{pid}/status").read_text())
    return bool(int(caught, 16) >> signal.SIGINT - 1 & 1)


def wrk(port: int, seconds: float) -> Figures:
    """It counts only whole seconds, but can be interrupted."""
    url = f"http://127.0.0.1:{port}/"
    with running((*ON_CLIENT_CPU, "wrk", "-t1", "-c32", "-d1h", "--latency", url)) as client:
        wait_until(lambda: client.poll() is not None or catches_interrupts(client.pid))
        time.sleep(seconds)
        said = interrupt(client)
    figures = r"99%\s+([\d.]+)(us|ms|s).* (\d+) requests in.*Requests/sec:\s+([\d.]+)"
    found = re.search(figures, said, re.S)
    if not found or "Non-2xx" in said:
        raise RuntimeError(f"wrk got no proper replies:\n{said}")
    if not int(found[3]):
        return wrk(port, 2 * seconds)
    p99 = float(found[1]) * {"us": 1e3, "ms": 1e6, "s": 1e9}[found[2]]
    return {"requests": float(found[3]), "rate": float(found[4]), "p99": p99}


def pgbench_command(port: int, *options: object) -> Command:
    return (*ON_CLIENT_CPU, "pgbench", *options, f"postgresql://postgres@127.0.0.1:{port}/postgres")


def overhear_pgbench(log: Path, seconds: float) -> Figures:
    """A stretch of one that keeps running, so that its backends are older than weir, as in life."""
    start, offset = time.monotonic(), log.stat().st_size
    time.sleep(seconds)
    with log.open() as stream:
        stream.seek(offset)
        lines, elapsed = stream.read().splitlines()[1:-1], time.monotonic() - start
    if not lines:
        return overhear_pgbench(log, 2 * seconds)
    latencies = sorted(1e3 * float(line.split()[2]) for line in lines)
    p99 = latencies[len(lines) * 99 // 100]
    return {"requests": len(lines), "rate": len(lines) / elapsed, "p99": p99}


def cpu_time(pid: int) -> int:
    """Of all the threads of a process, in nanoseconds."""
    return time.clock_gettime_ns(~pid << 3 | 2)


@dataclass
class Subject:
    """A running server. Its cgroup counts its CPU time, with that of its passing children."""

    server: Any
    cgroup: Path
    client: Client

    def used(self) -> float:
        return 1e3 * float((self.cgroup / "cpu.stat").read_text().split()[1])

    def load(self, seconds: float) -> Figures:
        before = self.used()
        figures = self.client(self.server.address, seconds)
        cpu = (self.used() - before) / figures["requests"]
        return {**figures, "cpu": cpu, "busy": cpu * figures["rate"] / 1e7}

    def why(self) -> "contextlib.AbstractContextManager[subprocess.Popen[str]]":
        return running((WEIR, "why", "-p", self.server.pid), "Ctrl-C")

    def own_cpu(self, pid: int, seconds: float) -> Figures:
        """The load's figures, and the percentage of a core that PID used meanwhile."""
        before, start = cpu_time(pid), time.monotonic_ns()
        figures = self.load(seconds)
        return {**figures, "own": 100 * (cpu_time(pid) - before) / (time.monotonic_ns() - start)}


@contextlib.contextmanager
def own_cgroup() -> Iterator[Path]:
    mounts = Path("/proc/self/mounts").read_text()
    cgroup = Path(tempfile.mkdtemp(None, "weir-bench-", re.findall(r"(\S+) cgroup2 ", mounts)[0]))
    try:
        yield cgroup
    finally:
        (cgroup / "cgroup.kill").write_text("1")
        while "populated 1" in (cgroup / "cgroup.events").read_text():
            time.sleep(0.01)
        cgroup.rmdir()


@contextlib.contextmanager
def subject_of(start: Callable[[], Any], client: Client) -> Iterator[Subject]:
    """A runtime sizes its pools by the CPUs that it has at its start."""
    everywhere = os.sched_getaffinity(0)
    with own_cgroup() as cgroup, contextlib.ExitStack() as stack:
        os.sched_setaffinity(0, {SERVER_CPU})
        try:
            server = stack.enter_context(start())
        finally:
            os.sched_setaffinity(0, everywhere)
        for pid in server.family():
            with contextlib.suppress(ProcessLookupError):
                (cgroup / "cgroup.procs").write_text(str(pid))
        yield Subject(server, cgroup, client)


def segments() -> int:
    """That TCP has received. Unlike a client's count of requests, it can be read at any moment."""
    names, counts = re.findall(r"^Tcp: (.*)", Path("/proc/net/snmp").read_text(), re.M)
    return int(counts.split()[names.split().index("InSegs")])


def race_floors(subject: Subject, effort: Effort) -> Race:
    """These need no start, so they can take turns faster than the machine's speed drifts."""
    command = (LEAST, f"{LEAST}.bpf.o", subject.cgroup.stat().st_ino, *subject.server.threads())

    def take_turn(name: str) -> Figures:
        assert least.stdin and least.stdout
        print(name, file=least.stdin, flush=True)
        if not least.stdout.readline():
            raise RuntimeError(f"{LEAST} failed")
        time.sleep(random.uniform(TICK / 2, 1.5 * TICK))
        start, used, count = time.monotonic(), subject.used(), segments()
        time.sleep(TURN)
        count, elapsed = max(segments() - count, 1), time.monotonic() - start
        return {"rate": count / elapsed, "busy": (subject.used() - used) / elapsed}

    with (
        subprocess.Popen(words(command), stdin=PIPE, stdout=PIPE, text=True) as least,
        ThreadPoolExecutor(1) as pool,
    ):
        load = pool.submit(subject.load, max(TURN, effort.deadline - time.monotonic()))
        race = effort.race({name: partial(take_turn, name) for name in ("nothing", *FLOORS)})
        load.result()
    # CPU time is charged at ticks, so only the mean of many turns, begun at random, is right.
    for name in race.rounds[0]:
        busy = max(mean(race.series(name, "busy").values), 1)
        for each in race.rounds:
            each[name]["cpu"] = busy / each[name]["rate"]
    return race


def under_why(subject: Subject, effort: Effort) -> Figures:
    with subject.why():
        subject.load(effort.seconds(WARM_UP))
        return subject.load(effort.seconds(SLICE))


def under_py_spy(path: str, subject: Subject, effort: Effort) -> Figures:
    """At weir's rate, and at its cheapest: without stopping the process or taking native frames."""
    worker = subject.server.family()[-1]
    options = ("--nonblocking", "--rate", 499, "--format", "raw", "-o", "stacks", "-p", worker)
    with running((path, "record", *options), "Sampling") as spy:
        return subject.own_cpu(spy.pid, effort.seconds(SLICE))


def settled_run(subject: Subject, effort: Effort, seconds: float) -> Figures:
    """weir's own CPU time under a longer load, and then the time to its answer."""
    with subject.why() as weir:
        subject.load(effort.seconds(SETTLING))
        figures = subject.own_cpu(weir.pid, effort.seconds(seconds - SETTLING))
        start = time.monotonic()
        said = interrupt(weir)
        return {**figures, "answer": time.monotonic() - start, "lost": losses(said)}


def percent(value: float, is_met: bool = True) -> str:
    return f"{value:.1f}" if is_met else f"**{value:.1f}**"


@dataclass
class Targets:
    """In percent of the unwatched server's figures."""

    throughput: float = 0
    cpu: float = float("inf")
    p99: float = float("inf")


def server_line(title: str, race: Race, name: str, targets: Targets, own: str = "") -> Line:
    def share(key: str) -> list[float]:
        ratio = median_ratio(race.series(name, key), race.series("nothing", key))
        return [100 * part for part in ratio]

    (rate, error), (cpu, _) = share("rate"), share("cpu")
    p99 = None if name in FLOORS else share("p99")[0]
    cells = (
        percent(rate, rate >= targets.throughput),
        f"{error:.1f}",
        percent(cpu, cpu <= targets.cpu),
        "" if p99 is None else percent(p99, p99 <= targets.p99),
    )
    return Line(SERVERS, (title, name, *cells, own))


def watch(
    title: str, subject: Subject, effort: Effort, targets: Targets, spies: Contenders | None = None
) -> list[Line]:
    subject.load(effort.seconds(1))
    settled = settled_run(subject, effort, SETTLING + 1.5)
    floors = race_floors(subject, effort.first(1 / 5))
    race = effort.race(
        {
            "nothing": partial(subject.load, effort.seconds(SLICE)),
            "weir": partial(under_why, subject, effort),
            **(spies or {}),
        }
    )
    unwatched = [median(race.series("nothing", key).values) for key in ("rate", "busy", "p99")]
    rate, busy, p99 = unwatched
    return [
        Line(UNWATCHED, (title, *map(figure, (rate, busy, p99 / 1e6, len(race.rounds))))),
        server_line(title, race, "weir", targets, figure(settled["own"])),
        *(server_line("", floors, name, targets) for name in FLOORS),
        *(
            server_line("", race, name, Targets(), figure(median(race.series(name, "own").values)))
            for name in spies or {}
        ),
    ]


def redis(effort: Effort) -> list[Line]:
    with subject_of(servers.redis, redis_load) as subject:
        return watch("Redis", subject, effort, Targets(95, 110, P99_LIMIT))


def nginx(effort: Effort) -> list[Line]:
    Path("index.html").write_text("x" * 600)
    with subject_of(partial(servers.nginx, workers=1), wrk) as subject:
        return watch("nginx", subject, effort, Targets(97, 105, P99_LIMIT))


def postgresql(effort: Effort) -> list[Line]:
    def overhear(port: int, seconds: float) -> Figures:
        return overhear_pgbench(log, seconds)

    with subject_of(servers.postgresql, overhear) as subject:
        pgbench = partial(pgbench_command, subject.server.address)
        output(pgbench("-i", "-q"))
        with running(pgbench("-S", "-n", "-c4", "-T3600", "--log")) as client:
            log = Path(f"pgbench_log.{client.pid}")
            wait_until(log.exists)
            return watch("PostgreSQL", subject, effort, Targets(97, 105, P99_LIMIT))


def gunicorn(effort: Effort) -> list[Line]:
    with subject_of(servers.gunicorn, wrk) as subject:
        spies: Contenders = {
            name: partial(under_py_spy, path, subject, effort)
            for name, path in effort.peers.py_spy.items()
        }
        return watch("gunicorn", subject, effort, Targets(95, p99=P99_LIMIT), spies)


def application(title: str, start: Callable[[], Any], effort: Effort) -> list[Line]:
    with subject_of(start, wrk) as subject:
        return watch(title, subject, effort, Targets(95, p99=P99_LIMIT))


def minute(effort: Effort) -> list[Line]:
    with subject_of(servers.redis, redis_load) as subject:
        figures = settled_run(subject, effort, 60)
    return [
        bound("weir's own CPU over a minute of that Redis, % of a core", figures["own"], 3),
        bound("From Ctrl-C to the answer after that minute, s", figures["answer"], 1),
        bound("Events lost in that minute", figures["lost"], 0),
    ]


def idle(effort: Effort) -> list[Line]:
    with subject_of(servers.redis, redis_load) as subject, subject.why() as weir:
        time.sleep(effort.seconds(SETTLING))
        before, seconds = cpu_time(weir.pid), effort.seconds(4)
        time.sleep(seconds)
        share = (cpu_time(weir.pid) - before) / seconds / 1e7
    return [bound("weir's own CPU beside an idle Redis, % of a core", share, 0.3)]


def bystander(effort: Effort) -> list[Line]:
    steps = effort.steps(500_000)
    loop = partial(traced, (*ON_CLIENT_CPU, *work("write", steps)), steps)

    def beside_weir() -> Figures:
        with subject.why():
            return loop()

    with subject_of(servers.redis, redis_load) as subject:
        race = effort.race({"no weir": loop, "weir": beside_weir})
    ours, alone = race.series("weir", "step"), race.series("no weir", "step")
    return [compare(OTHERS, "A `write` outside the scope of `weir why`, ns", ours, [alone], 1.02)]


def connections(effort: Effort) -> list[Line]:
    def cost(count: int) -> Figures:
        crowded = replace(subject, client=partial(redis_load, connections=count))
        unwatched = crowded.load(effort.seconds(SLICE))
        return {"cpu": 100 * under_why(crowded, effort)["cpu"] / unwatched["cpu"]}

    with subject_of(servers.redis, redis_load) as subject:
        race = effort.race({"many": partial(cost, 500), "a tenth": partial(cost, 50)})
    many, tenth = race.series("many", "cpu"), race.series("a tenth", "cpu")
    return [compare(OTHERS, "Redis's CPU with 500 connections, % of unwatched", many, [tenth], 1.2)]


BENCHMARKS = {
    "redis": Benchmark(45, redis),
    "nginx": Benchmark(36, nginx),
    "postgresql": Benchmark(36, postgresql),
    "gunicorn": Benchmark(32, gunicorn),
    "node": Benchmark(28, partial(application, "Node", servers.node)),
    "jvm": Benchmark(32, partial(application, "JVM", servers.jvm)),
    "go": Benchmark(28, partial(application, "Go", servers.go)),
    "minute": Benchmark(64, minute),
    "idle": Benchmark(9, idle),
    "bystander": Benchmark(16, bystander),
    "connections": Benchmark(24, connections),
}
