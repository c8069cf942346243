"""What one event costs, and what it takes to start, to stop and to read."""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from statistics import median

from harness import ROOT, WEIR
from measure import FLOOR, PROGRAMS, Benchmark, Command, Contenders, Effort, Figures
from measure import in_turns, running, timed, traced, under, words, work
from peers import Versions
from tables import ADDED, OTHERS, Line, bound, compare

EMIT = ROOT / "bench/scriptlets/emit.c"
WRITE = "syscalls:sys_enter_write"
FORK = "sched:sched_process_fork"

RECORD = (WEIR, "record")
# No build ids and no BPF events is perf at its quickest, and large rings let it keep up.
PERF_RECORD = ("record", "--no-bpf-event", "--no-buildid", "-m", "8M")
OWN_WRITES = f"tracepoint:{WRITE} /pid == cpid/"
PRINT_WRITES = OWN_WRITES + ' { printf("%d %p %d\\n", args->fd, args->buf, args->count); }'


def each(versions: Versions, contender: Callable[[str], Callable[[], Figures]]) -> Contenders:
    return {name: contender(path) for name, path in versions.items()}


def under_bpftrace(script: str, steps: int, path: str) -> Callable[[], Figures]:
    command = ("env", "BPFTRACE_PERF_RB_PAGES=2048", path, "-o", "lines", "-e", script)
    return partial(traced, (*command, "-c", " ".join(words(work("write", steps)))), steps)


def writes(effort: Effort) -> list[Line]:
    steps, peers = effort.steps(300_000), effort.peers
    loop = partial(under, kind="write", steps=steps)
    race = effort.race(
        {
            "untraced": loop(()),
            "floor": loop((FLOOR, "tp_btf/sys_enter", "--")),
            "weir": loop((*RECORD, "-e", WRITE)),
            "weir on a long run": under((*RECORD, "-e", WRITE), "write", 10 * steps),
            "scriptlet": loop((*RECORD, "-e", EMIT)),
            **each(peers.perf, lambda path: loop((path, *PERF_RECORD, "-e", WRITE))),
            **each(peers.bpftrace, partial(under_bpftrace, PRINT_WRITES, steps // 6)),
        }
    )
    against = partial(compare, ADDED, "Record a `write`", race.added("weir"))
    perfs = [race.added(name) for name in peers.perf]
    short, long = (race.series(name, "tracer").values for name in ("weir", "weir on a long run"))
    return [
        against(perfs, 1 / 3),
        against([race.added(name) for name in peers.bpftrace], 1 / 6),
        against([race.added("floor")], 2.5),
        compare(ADDED, "The same from a scriptlet", race.added("scriptlet"), perfs, 1 / 3),
        bound(f"weir's own CPU for each of {10 * steps:,} `write`s, ns", median(long), 150),
        bound(f"The same for {steps:,}, where its start weighs more", median(short), 150),
    ]


def out_of_scope(steps: int) -> Figures:
    with running(("sleep", 1000)) as idle:
        with running((*RECORD, "-o", "idle.data", "-e", WRITE, "-p", idle.pid), "weir: recording"):
            return traced(work("write", steps), steps)


def drops(effort: Effort) -> list[Line]:
    steps = effort.steps(100_000)
    loop = partial(under, kind="write", steps=steps)
    ways: Contenders = {
        "Drop a hit by `--filter`": loop((*RECORD, "-e", WRITE, "--filter", "count == 0")),
        "Drop it in a scriptlet": loop((*RECORD, "-e", EMIT, "--set", "emits=0")),
        "Drop it as out of scope": partial(out_of_scope, steps),
    }
    floor = loop((FLOOR, "tp_btf/sys_enter", "--"))
    race = effort.race({"untraced": loop(()), "floor": floor, **ways})
    return [compare(ADDED, way, race.added(way), [race.added("floor")], 1.25) for way in ways]


def counts(effort: Effort) -> list[Line]:
    steps, bpftraces = effort.steps(500_000), effort.peers.bpftrace
    script = OWN_WRITES + " { @[tid] = count(); }"
    race = effort.race(
        {
            "untraced": under((), "write", steps),
            "weir": under((WEIR, "stat", "-e", WRITE, "--by", "tid"), "write", steps),
            **each(bpftraces, partial(under_bpftrace, script, steps)),
        }
    )
    peers = [race.added(name) for name in bpftraces]
    return [compare(ADDED, "Count it by thread", race.added("weir"), peers, 1)]


def trace(effort: Effort) -> list[Line]:
    """The peers get fewer steps, as each takes them so much longer."""
    steps, peers = effort.steps(400_000), effort.peers

    def tracing(share: int, *tool: object) -> Callable[[], Figures]:
        return under((*tool, "-e", "write", "-o", "lines"), "write", steps // share)

    race = effort.race(
        {
            "untraced": under((), "write", steps),
            "weir": tracing(1, WEIR, "trace"),
            "floor": under((FLOOR, "tp_btf/sys_enter", "tp_btf/sys_exit", "--"), "write", steps),
            **each(peers.perf, lambda path: tracing(20, path, "trace", "-m", "32M")),
            **each(peers.strace, partial(tracing, 100)),
        }
    )
    against = partial(compare, ADDED, "Print it with `weir trace`", race.added("weir"))
    return [
        against([race.added(name) for name in peers.perf], 1 / 10),
        against([race.added(name) for name in peers.strace], 1 / 40),
        against([race.added("floor")]),
    ]


def sustained(effort: Effort) -> list[Line]:
    steps = effort.steps(5_000_000)
    contenders = {
        "record": under((*RECORD, "-e", "syscalls:sys_enter_getppid"), "getppid", steps),
        "trace": under((WEIR, "trace", "-e", "getppid", "-o", "lines"), "getppid", steps),
    }
    race = effort.race(contenders)
    lost = sum(race.series(name, "step").lost for name in contenders)
    return [bound(f"Events lost in recording and tracing {steps:,} `getppid`s", lost, 0)]


def windows(effort: Effort) -> list[Line]:
    calls = partial(under, kind="handle", steps=effort.steps(50_000))
    window = ("--window", "./work:handle", "--slower-than", "1s", "--no-off-cpu")
    floor = calls((FLOOR, "uprobe/./work:handle", "uretprobe/./work:handle", "--"))
    race = effort.race({"untraced": calls(()), "weir": calls((*RECORD, *window)), "floor": floor})
    return [compare(ADDED, "Time a function", race.added("weir"), [race.added("floor")], 1.25)]


def sampling(effort: Effort) -> list[Line]:
    steps, perfs = effort.steps(100_000), effort.peers.perf
    timer = ("-e", "cpu-clock", "-F", 10000, "-g")
    tracers: dict[str, Command] = {
        "untraced": (),
        "open": (*RECORD, *timer),
        "closed": (*RECORD, *timer, "--sampling", "off"),
        **{name: (path, *PERF_RECORD, *timer) for name, path in perfs.items()},
    }
    commands: dict[str, Command] = {
        name: (*tracer, *work("compute", steps)) for name, tracer in tracers.items()
    }
    race = effort.repeat(lambda _: in_turns(commands, steps))
    peers = [race.added(name) for name in perfs]
    return [
        compare(ADDED, "Sample a short computation at 10 kHz", race.added("open"), peers, 1.1),
        compare(ADDED, "The same with the gate closed", race.added("closed"), peers, 1),
    ]


def file_size(effort: Effort) -> list[Line]:
    requests = partial(under, kind="request", steps=effort.steps(10_000))
    name, perf = next(iter(effort.peers.perf.items()))
    window = ("--window", "./work:request", "--slower-than", "5ms")
    tools = {"weir": (*RECORD, *window), name: (perf, *PERF_RECORD, "-g")}
    race = effort.race({tool: requests(command) for tool, command in tools.items()})
    ours, theirs = (race.series(tool, "size", 1024) for tool in tools)
    return [compare(OTHERS, "File when 1 call in 1,000 is slow, KiB", ours, [theirs], 1 / 20)]


def cold_start() -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        return timed(("env", f"XDG_CACHE_HOME={cache}", *RECORD, "-e", EMIT, "true"))


def start_up(effort: Effort) -> list[Line]:
    def true(*tool: object) -> Callable[[], Figures]:
        return partial(timed, (*tool, "/bin/true"))

    peers, record = effort.peers, ("record", "--no-bpf-event")
    forks = {f"{name} `-e`": path for name, path in peers.perf.items()}
    contenders: Contenders = {
        "plain": true(*RECORD),
        "cached": true(*RECORD, "-e", EMIT),
        "cold": cold_start,
        "tracepoint": true(*RECORD, "-e", FORK),
        "floor": true(FLOOR, f"tp/{FORK.replace(':', '/')}", "--"),
        **each(peers.perf, lambda path: true(path, *record)),
        **each(forks, lambda path: true(path, *record, "-e", FORK)),
        **each(peers.bpftrace, lambda path: true(path, "-e", PRINT_WRITES, "-c")),
    }
    contenders["cached"]()
    wall = partial(effort.race(contenders).series, figure="wall", unit=1e6)
    return [
        compare(OTHERS, title, wall(ours), [wall(name) for name in theirs], limit)
        for title, ours, theirs, limit in (
            ("Record `true`, ms", "plain", list(peers.perf), 2 / 3),
            ("With a cached scriptlet", "cached", list(peers.perf), 2 / 3),
            ("With a scriptlet to compile", "cold", list(peers.bpftrace), 1),
            ("With a tracepoint", "tracepoint", list(forks), 2 / 3),
            ("With a tracepoint", "tracepoint", ["floor"], None),
        )
    ]


def probes(effort: Effort) -> list[Line]:
    count, pattern = (1000, "many_*") if effort.scale >= 1 else (10, "many_00*")
    command = (*RECORD, "-e", f"./entries:{pattern}", "./entries", "many")
    seconds = effort.race({"weir": partial(timed, command)}).series("weir", "wall", 1e9)
    return [bound(f"Attach and remove {count:,} user probes, s", median(seconds.values), 2)]


def reading(effort: Effort) -> list[Line]:
    perfs = effort.peers.perf
    record = (next(iter(perfs.values())), "record", "-g", "-F", 50_000, "-o", "samples.data")
    timed((*record, *work("compute_for", round(1000 * effort.seconds(4)))))

    def contenders(*views: str, watch_memory: bool = False) -> Contenders:
        return {
            f"{name} {view}": partial(timed, (path, view, "-i", "samples.data"), watch_memory)
            for view in views
            for name, path in {"weir": WEIR, **perfs}.items()
        }

    # Watching the memory blurs the time, so that has a round of its own.
    sizes = effort.first(0).race(contenders("script", watch_memory=True))
    times = effort.race(contenders("script", "report"))

    def line(title: str, view: str, figure: str, limit: float | None = None) -> Line:
        race = times if figure == "wall" else sizes
        ours, *theirs = (race.series(f"{name} {view}", figure, 1e6) for name in ("weir", *perfs))
        for series, name in zip(theirs, perfs):
            series.name = name
        return compare(OTHERS, title, ours, theirs, limit)

    return [
        line("`script` on 4 s of `perf record -g -F 50000`, ms", "script", "wall", 1 / 4),
        line("`report` on the same, ms", "report", "wall", 1 / 3),
        line("Memory of that `script`, MB", "script", "resident", 1),
        line("The same without mapped files", "script", "private"),
    ]


def growth(effort: Effort) -> list[Line]:
    def recorded(steps: int, threads: int) -> Figures:
        figures = traced((*RECORD, "-e", WRITE, *work("write", steps, threads)), steps, True)
        return {**figures, "event": figures["cpu"] / steps}

    steps = effort.steps(500_000)
    larger: Contenders = {
        "Ten times the events, ns of all CPU each": partial(recorded, 10 * steps, 2),
        "Ten times the threads, the same": partial(recorded, steps, 20),
    }
    race = effort.race({"a tenth": partial(recorded, steps, 2), **larger})
    tenth = [race.series("a tenth", "event")]
    peak = max(max(race.series(name, "private", 1e6).values) for name in larger)
    return [
        *(compare(OTHERS, name, race.series(name, "event"), tenth, 1.2) for name in larger),
        bound("weir's memory beside its rings at full rate, MB", peak, 100),
    ]


def merge(effort: Effort) -> list[Line]:
    def merged(streams: int) -> Figures:
        command = words((PROGRAMS / "merge", streams, effort.steps(5_000_000)))
        return {"step": float(subprocess.check_output(command))}

    race = effort.race({f"{count} rings": partial(merged, count) for count in (2, 128)})
    many, few = race.series("128 rings", "step"), race.series("2 rings", "step")
    return [compare(OTHERS, "Merge 128 rings, ns a record", many, [few])]


BENCHMARKS = {
    run.__name__: Benchmark(seconds, run)
    for seconds, run in (
        (28, writes),
        (10, drops),
        (10, counts),
        (18, trace),
        (6, sustained),
        (5, windows),
        (12, sampling),
        (11, file_size),
        (16, start_up),
        (4, probes),
        (22, reading),
        (10, growth),
        (2, merge),
    )
}
