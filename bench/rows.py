"""The rows of the benchmark. Each runs its contenders on the same work, in the current folder."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median

from measure import Command, Contenders, Entry, Figures, Race, Row, in_turns, timed, traced, words

ROOT = Path(__file__).resolve().parent.parent
WEIR = ROOT / "build/weir"
FLOOR = ROOT / "build/bench/floor"
MERGE = ROOT / "build/bench/merge"
EMIT = ROOT / "bench/scriptlets/emit.c"
WRITE = "syscalls:sys_enter_write"
FORK = "sched:sched_process_fork"

RECORD = (WEIR, "record")
# No build ids and no BPF events is perf at its quickest, and large rings let it keep up.
PERF_RECORD = ("perf", "record", "--no-bpf-event", "--no-buildid", "-m", "8M")
PRINT_WRITES = (
    f"tracepoint:{WRITE} /pid == cpid/ "
    '{ printf("%d %p %d\\n", args->fd, args->buf, args->count); }'
)


@dataclass
class Effort:
    rounds: int
    scale: float

    @property
    def short_rounds(self) -> int:
        """A small difference shows through a drifting speed only in many short runs."""
        return 15 * self.rounds - 14

    def steps(self, full: int) -> int:
        return max(1000, int(full * self.scale))


def work(kind: str, steps: int, threads: int = 1) -> Command:
    return ("./work", kind, steps // threads, threads)


def under(tracer: Command, kind: str, steps: int, threads: int = 1) -> Callable[[], Figures]:
    return partial(traced, (*tracer, *work(kind, steps, threads)), steps)


def added_time(title: str, race: Race, *names: str) -> Row:
    base = median(race.figure("untraced", "step"))
    row = Row(title, f"ns added to {base:.0f}")
    for name in names:
        cpu = median(race.figure(name, "tracer"))
        row.entries.append(Entry(name, race.added(name), cpu, race.lost(name)))
    return row


def figure_of(title: str, unit: str, race: Race, figure: str, divisor: float = 1) -> Row:
    row = Row(title, unit)
    for name in race.rounds[0]:
        values = [value / divisor for value in race.figure(name, figure)]
        row.entries.append(Entry(name, values, lost=race.lost(name)))
    return row


@contextlib.contextmanager
def running(command: Command) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        words(command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def attached(*arguments: object, command: str = "record") -> Iterator["subprocess.Popen[str]"]:
    with running((WEIR, command, *arguments)) as recorder:
        assert recorder.stderr
        if not any("weir: recording" in line for line in recorder.stderr):
            raise RuntimeError(f"weir {command} {arguments} failed")
        yield recorder


def out_of_scope(steps: int) -> Figures:
    with running(("sleep", 1000)) as idle, attached("-o", "idle.data", "-e", WRITE, "-p", idle.pid):
        return traced(work("write", steps), steps)


def writes(effort: Effort) -> list[Row]:
    steps = effort.steps(300_000)
    loop = partial(under, kind="write", steps=steps)
    bpftrace = ("env", "BPFTRACE_PERF_RB_PAGES=2048", "bpftrace", "-o", "lines", "-e", PRINT_WRITES)
    few = steps // 4
    contenders: Contenders = {
        "untraced": loop(()),
        "floor": loop((FLOOR, "tp_btf/sys_enter", "--")),
        "weir": loop((*RECORD, "-e", WRITE)),
        "scriptlet": loop((*RECORD, "-e", EMIT)),
        "perf record": loop((*PERF_RECORD, "-e", WRITE)),
        "bpftrace": partial(traced, (*bpftrace, "-c", " ".join(words(work("write", few)))), few),
    }
    race = Race.run(contenders, 3 * effort.rounds - 2)
    row = added_time("Record every write", race, *list(contenders)[1:])
    for name in ("weir", "scriptlet"):
        row.at_most(name, "perf record", 1 / 3)
        row.at_most(name, "bpftrace", 1 / 6)
        row.at_most(name, "floor", 2.5)
    return [row]


def drops(effort: Effort) -> list[Row]:
    steps = effort.steps(100_000)
    loop = partial(under, kind="write", steps=steps)
    contenders: Contenders = {
        "untraced": loop(()),
        "floor": loop((FLOOR, "tp_btf/sys_enter", "--")),
        "--filter": loop((*RECORD, "-e", WRITE, "--filter", "count == 0")),
        "scriptlet": loop((*RECORD, "-e", EMIT, "--set", "emits=0")),
        "out of scope": partial(out_of_scope, steps),
    }
    race = Race.run(contenders, effort.short_rounds)
    row = added_time("Drop every hit", race, *list(contenders)[1:])
    for name in list(contenders)[2:]:
        row.at_most(name, "floor", 1.25)
    return [row]


def straces() -> dict[str, str]:
    """Each version of strace on PATH."""
    paths = filter(None, (shutil.which("strace", path=folder) for folder in os.get_exec_path()))
    versions = (
        (subprocess.check_output([path, "-V"], text=True).split()[3], path) for path in paths
    )
    return {f"strace {version}": path for version, path in versions}


def trace(effort: Effort) -> list[Row]:
    """The peers get fewer steps, as each takes them so much longer."""
    steps = effort.steps(1_000_000)
    peers = {
        name: under((path, "-e", "write", "-o", "lines"), "write", steps // 25)
        for name, path in straces().items()
    }
    perf_trace = ("perf", "trace", "-m", "32M", "-e", "write", "-o", "lines")
    contenders = {
        "untraced": under((), "write", steps),
        "weir trace": under((WEIR, "trace", "-e", "write", "-o", "lines"), "write", steps),
        "floor": under((FLOOR, "tp_btf/sys_enter", "tp_btf/sys_exit", "--"), "write", steps),
        "perf trace": under(perf_trace, "write", steps // 5),
        **peers,
    }
    row = added_time(
        "Trace every write", Race.run(contenders, effort.rounds), *list(contenders)[1:]
    )
    row.at_most("weir trace", "perf trace", 1 / 10)
    for name in peers:
        row.at_most("weir trace", name, 1 / 40)
    return [row]


def sustained(effort: Effort) -> list[Row]:
    steps = effort.steps(10_000_000)
    contenders = {
        "weir": under((*RECORD, "-e", "syscalls:sys_enter_getppid"), "getppid", steps),
        "weir trace": under((WEIR, "trace", "-e", "getppid", "-o", "lines"), "getppid", steps),
    }
    race = Race.run(contenders, min(effort.rounds, 3))
    row = figure_of(
        "Record the fastest system calls, with default settings", "ns a call", race, "step"
    )
    for name in contenders:
        row.bound(f"events that {name} lost", race.lost(name), 0)
    return [row]


def windows(effort: Effort) -> list[Row]:
    calls = partial(under, kind="handle", steps=effort.steps(50_000))
    window = ("--window", "./work:handle", "--slower-than", "1s", "--no-off-cpu")
    contenders = {
        "untraced": calls(()),
        "weir": calls((*RECORD, *window)),
        "floor": calls((FLOOR, "uprobe/./work:handle", "uretprobe/./work:handle", "--")),
    }
    race = Race.run(contenders, effort.short_rounds)
    row = added_time("Windows that are all fast", race, "weir", "floor")
    row.at_most("weir", "floor", 1.25)
    return [row]


def private_libc() -> Path:
    """A copy that may be probed."""
    copy = Path("libc.so.6").absolute()
    if not copy.exists():
        mapped = Path("/proc/self/maps").read_text().split()
        shutil.copy(next(path for path in mapped if path.endswith(f"/{copy.name}")), copy)
    return copy


@contextlib.contextmanager
def redis_server() -> Iterator[int]:
    """Server and client each get a CPU. Left to the scheduler, their rate swings threefold."""
    socket = Path("redis.socket")
    server = ("redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    with running((*pinned, "env", f"LD_PRELOAD={private_libc()}", *server)) as process:
        while not socket.exists():
            if process.poll() is not None:
                raise RuntimeError("redis-server failed")
            time.sleep(0.01)
        yield process.pid


def redis_requests(server: int, count: int, *floor: object) -> Figures:
    def server_cpu() -> int:
        return int(Path(f"/proc/{server}/schedstat").read_text().split()[0])

    client = ("taskset", "-c", max(os.sched_getaffinity(0)), "redis-benchmark")
    load = (*floor, *client, "-s", "redis.socket", "-t", "get,set", "-n", count, "--csv")
    before = server_cpu()
    lines = subprocess.check_output(words(load), text=True).splitlines()[1:]
    return {
        "step": mean(1e9 / float(line.split(",")[1].strip('"')) for line in lines),
        "cpu": (server_cpu() - before) / (count * len(lines)),
        "lost": 0,
    }


def redis_with_windows(server: int, count: int, *window: object) -> Figures:
    with attached("-p", server, *window, "--slower-than", "p99") as recorder:
        figures = redis_requests(server, count)
        recorder.terminate()
        return {**figures, "lost": "were lost" in recorder.communicate()[1]}


def against_untraced(title: str, race: Race, figure: str) -> Row:
    base = race.figure("untraced", figure)
    row = Row(title, f"% of {median(base):,.0f} ns a request")
    for name in race.rounds[0]:
        shares = [100 * ours / theirs for ours, theirs in zip(race.figure(name, figure), base)]
        row.entries.append(Entry(name, shares, lost=race.lost(name)))
    return row


def redis(effort: Effort) -> list[Row]:
    wait = f"{private_libc()}:epoll_wait"
    with redis_server() as server:
        plain = partial(redis_requests, server, effort.steps(15_000))
        recorded = partial(redis_with_windows, server, effort.steps(15_000))
        contenders: Contenders = {
            "untraced": plain,
            "floor": partial(plain, FLOOR, "tp_btf/sys_enter", "tp_btf/sys_exit", "--"),
            "weir": partial(recorded, "--window", "%loop"),
            "weir on libc": partial(
                recorded, "--start", f"{wait}%return", "--stop", wait, "--no-inherit"
            ),
        }
        race = Race.run(contenders, effort.short_rounds)
    row = against_untraced("Redis with its slowest loop turns kept", race, "step")
    row.at_most("weir", "untraced", 1 / 0.95)
    row.at_most("floor", "untraced", 1 / 0.95)
    return [row, against_untraced("The same, in the server's CPU time", race, "cpu")]


def sampling(effort: Effort) -> list[Row]:
    steps = effort.steps(100_000)
    timer = ("-e", "cpu-clock", "-F", 10000, "-g")
    tracers: dict[str, Command] = {
        "untraced": (),
        "gate open": (*RECORD, *timer),
        "gate closed": (*RECORD, *timer, "--sampling", "off"),
        "perf record": (*PERF_RECORD, *timer),
    }
    commands: dict[str, Command] = {
        name: (*tracer, *work("compute", steps)) for name, tracer in tracers.items()
    }
    race = Race([in_turns(commands, steps) for _ in range(2 * effort.rounds - 1)])
    row = added_time("Sample at 10 kHz with stacks", race, *list(tracers)[1:])
    row.at_most("gate open", "perf record", 1.1)
    row.at_most("gate closed", "perf record", 1)
    return [row]


def file_size(effort: Effort) -> list[Row]:
    requests = partial(under, kind="request", steps=effort.steps(20_000))
    contenders = {
        "weir": requests((*RECORD, "--window", "./work:request", "--slower-than", "5ms")),
        "perf record": requests((*PERF_RECORD, "-g")),
    }
    row = figure_of("One request in 1,000 is slow", "KiB", Race.run(contenders, 1), "size", 1024)
    row.at_most("weir", "perf record", 1 / 20)
    return [row]


def cold_start() -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        return timed(("env", f"XDG_CACHE_HOME={cache}", *RECORD, "-e", EMIT, "true"))


def start_up(effort: Effort) -> list[Row]:
    perf = ("perf", "record", "--no-bpf-event")
    contenders: Contenders = {
        "weir": partial(timed, (*RECORD, "true")),
        "cached scriptlet": partial(timed, (*RECORD, "-e", EMIT, "true")),
        "cold scriptlet": cold_start,
        "weir -e sched": partial(timed, (*RECORD, "-e", FORK, "true")),
        "its floor": partial(timed, (FLOOR, f"tp/{FORK.replace(':', '/')}", "--", "true")),
        "perf record": partial(timed, (*perf, "true")),
        "perf record -e write": partial(timed, (*perf, "-e", WRITE, "true")),
        "perf record -e sched": partial(timed, (*perf, "-e", FORK, "true")),
        "bpftrace": partial(timed, ("bpftrace", "-e", PRINT_WRITES, "-c", "/bin/true")),
    }
    contenders["cached scriptlet"]()
    race = Race.run(contenders, 2 * effort.rounds - 1)
    row = figure_of("Start to finish on true", "ms", race, "wall", 1e6)
    row.at_most("weir", "perf record", 2 / 3)
    row.at_most("cached scriptlet", "perf record", 2 / 3)
    row.at_most("cached scriptlet", "perf record -e write", 2 / 3)
    row.at_most("cold scriptlet", "bpftrace", 1)
    row.at_most("weir -e sched", "perf record -e sched", 2 / 3)
    return [row]


def reading(effort: Effort) -> list[Row]:
    seconds = effort.steps(1_000_000) / 40_000 / 2
    timer = ("-e", "cpu-clock", "-F", 40_000, "-g", "-o", "samples.data", "--for", f"{seconds}s")
    timed((*RECORD, *timer, *work("compute", 10**12, 2)))
    contenders: Contenders = {
        f"{Path(tool).name} {view[0]}": partial(timed, (tool, *view, "-i", "samples.data"))
        for view in (["script"], ["report"])
        for tool in (str(WEIR), "perf")
    }
    race = Race.run(contenders, min(effort.rounds, 3))
    title = f"Read {effort.steps(1_000_000):,} samples with stacks"
    rows = [figure_of(title, "ms", race, "wall", 1e6), figure_of(title, "MB", race, "memory", 1e6)]
    for row, limit in zip(rows, (1 / 3, 1)):
        row.at_most("weir script", "perf script", limit)
        row.at_most("weir report", "perf report", limit)
    return rows


def growth(effort: Effort) -> list[Row]:
    def recorded(steps: int, threads: int) -> Figures:
        figures = traced((*RECORD, "-e", WRITE, *work("write", steps, threads)), steps, True)
        return {**figures, "event": figures["cpu"] / steps}

    steps = effort.steps(1_000_000)
    contenders: Contenders = {
        "2 threads": partial(recorded, steps, 2),
        "10x the events": partial(recorded, 10 * steps, 2),
        "10x the threads": partial(recorded, steps, 20),
    }
    race = Race.run(contenders, min(effort.rounds, 3))
    row = figure_of("Ten times as much", "ns of CPU an event, with the workload's", race, "event")
    row.at_most("10x the events", "2 threads", 1.2)
    row.at_most("10x the threads", "2 threads", 1.2)
    peak = max(max(race.figure(name, "memory")) for name in contenders)
    row.bound("MB beside the rings", peak / 1e6, 100)
    return [row]


def merge(effort: Effort) -> list[Row]:
    def merged(streams: int) -> Figures:
        command = words((MERGE, streams, effort.steps(5_000_000)))
        return {"step": float(subprocess.check_output(command)), "lost": 0}

    contenders: Contenders = {
        f"{streams} streams": partial(merged, streams) for streams in (2, 16, 128)
    }
    return [
        figure_of(
            "Merge synthetic streams", "ns a record", Race.run(contenders, effort.rounds), "step"
        )
    ]


BENCHMARKS = {
    function.__name__: function
    for function in (
        writes,
        drops,
        trace,
        sustained,
        windows,
        redis,
        sampling,
        file_size,
        start_up,
        reading,
        growth,
        merge,
    )
}
