"""A request follows its goroutine: where it parked, who readied it, and who held it up."""

import contextlib
import os
import random
import re
import signal
import struct
from pathlib import Path

import pytest
from golang import builds, go_fixture, newer_builds
from harness import peak_memory, weir
from servers import HttpClient, free_port, serving
from staging import causes, mechanisms, report_on
from watching import MILLISECOND, end_of, watching

pytestmark = pytest.mark.live
host = pytest.mark.host

SOURCE = "stalling_goroutines.go"
DEBIAN = [builds(SOURCE, "-ldflags=-s -w")]
PROGRAMS = [
    builds(SOURCE, "-ldflags=-s -w", marks=host),
    *newer_builds(SOURCE, "-ldflags=-s -w", "-buildmode=pie"),
]
GOROUTINE = 1 << 30


@contextlib.contextmanager
def stalling_server(program, debug=""):
    port = free_port()
    environment = {**os.environ, "GODEBUG": debug}
    with serving(port, HttpClient, program(), port, probe="/fast", env=environment) as server:
        yield server


def stall(server, *paths):
    """Watches a request for each path. Also gives how long the server says that each was held."""
    options = ("why", "--slower-than", "50ms", "-p", server.pid)
    with watching(*options) as watch, server.connect() as client:
        for path in ("/fast", "/sleep"):
            client.ask(path)
        held = {path: int(client.ask(path)) for path in paths}
        client.ask("/fast")
    return watch, held


def names(event):
    return [frame["symbol"] for frame in event.get("stack", [])]


class Request:
    """The last request for a path, and what was recorded while it lasted."""

    def __init__(self, watch, path):
        self.watch = watch
        self.window = [w for w in watch.windows if w["label"] == f"GET {path}"][-1]
        self.tid = self.window["tid"]
        assert self.tid >= GOROUTINE and self.window["end_tid"] == self.tid

    def events(self, name, tid=None):
        return [
            event
            for event in self.watch.fields(name)
            if self.window["start_ns"] <= event["time_ns"] <= end_of(self.window)
            and tid in (None, event["tid"])
        ]

    def time_in(self, name, *functions, tid=None):
        """Of that stream's intervals whose stacks have all these functions."""
        start, end = self.window["start_ns"], end_of(self.window)
        return sum(
            max(0, min(each["time_ns"], end) - max(each["time_ns"] - each["period"], start))
            for each in self.watch.fields(name)
            if each["tid"] == (tid or self.tid) and set(functions) <= set(names(each))
        )

    def waker(self, function):
        """The goroutine that readied this one from FUNCTION."""
        wakeups = [w for w in self.events("weir:wakeup") if w["fields"]["sleeper"] == self.tid]
        (tid,) = {wakeup["tid"] for wakeup in wakeups if function in names(wakeup)}
        assert tid >= GOROUTINE and tid != self.tid
        return tid

    def ran(self, tid, function):
        """On a loaded machine it may have had only waits for a CPU, and no sample."""
        seen = self.events("cpu-clock", tid) + self.events("weir:runnable", tid)
        return any(function in names(event) for event in seen)

    def check_waits_add_up(self):
        waits = self.events("offcpu-time", self.tid) + self.events("weir:runnable", self.tid)
        spans = sorted((wait["time_ns"] - wait["period"], wait["time_ns"]) for wait in waits)
        assert all(earlier[1] <= later[0] for earlier, later in zip(spans, spans[1:]))


def is_most(time, held):
    """The server's own figure also has the time that a loaded machine took to run it again."""
    return min(held, 200 * MILLISECOND) / 2 < time < held + 50 * MILLISECOND


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_parked_goroutine_has_its_stack_and_its_waker(program):
    paths = ("/lock", "/channel", "/close", "/sleep", "/network", "/syscall", "/code")
    with stalling_server(program) as server:
        watch, held = stall(server, *paths)
    requests = {path: Request(watch, path) for path in paths}
    for path, where in {
        "/lock": ("main.readCatalog", "sync.(*Mutex).Lock"),
        "/channel": ("main.awaitReport", "runtime.chanrecv"),
        "/close": ("main.awaitCache", "runtime.chanrecv"),
        "/sleep": ("main.backOff", "time.Sleep"),
        "/network": ("main.askBackend", "net.(*conn).Read"),
        "/syscall": ("main.napInKernel", "syscall.Nanosleep"),
    }.items():
        assert is_most(requests[path].time_in("offcpu-time", *where), held[path]), path
        requests[path].check_waits_add_up()
    lock, channel, close, sleep, network, _, code = requests.values()
    assert lock.ran(lock.waker("main.rebuildCatalog"), "main.rebuildCatalog")
    assert channel.ran(channel.waker("main.renderReport"), "main.renderReport")
    warmer = close.waker("main.warmCache")
    assert is_most(close.time_in("offcpu-time", "time.Sleep", tid=warmer), held["/close"])
    assert not [w for w in sleep.events("weir:wakeup") if w["fields"]["sleeper"] == sleep.tid]
    assert [wait["kind"] for wait in network.events("weir:socket_wait", network.tid)][-1] == "call"
    assert code.ran(code.tid, "main.spin")
    assert code.time_in("offcpu-time", "runtime.netpollblock") < held["/code"] / 2


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_runnable_goroutine_waits_for_others(program):
    with stalling_server(program) as server:
        watch, _ = stall(server, "/crowd")
    crowd = Request(watch, "/crowd")
    turns = [t for t in crowd.events("weir:runnable", crowd.tid) if "runtime.Gosched" in names(t)]
    holders = [turn for turn in turns if crowd.ran(turn["fields"]["holder_tid"], "main.crunch")]
    assert sum(turn["period"] for turn in holders) > sum(turn["period"] for turn in turns) / 2


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_stopped_world_is_not_taken_for_a_sleep(program):
    with stalling_server(program, "asyncpreemptoff=1") as server:
        watch, held = stall(server, "/gc")
    paused = Request(watch, "/gc").time_in("offcpu-time", "[gc]", "main.napThroughCollection")
    assert held["/gc"] / 2 < paused < held["/gc"] + 50 * MILLISECOND


@pytest.mark.parametrize("program", DEBIAN)
@pytest.mark.parametrize(
    "path, chain, words",
    [
        # An emulated PAUSE takes so long that the waiter spins instead of parking.
        pytest.param(
            "/lock", ["lock", "code"], ["main.readCatalog", "a goroutine", "main.spin"], marks=host
        ),
        ("/close", ["channel", "sleep"], ["awaitCache", "warmCache"]),
        pytest.param("/channel", ["channel", "code"], ["awaitReport", "main.spin"], marks=host),
        pytest.param("/timer", ["sleep"], ["main.awaitTimer"], marks=host),
        pytest.param("/network", ["peer"], ["main.askBackend"], marks=host),
        pytest.param("/gc", ["gc"], ["garbage collection"], marks=host),
    ],
)
def test_why_names_the_cause(program, path, chain, words):
    with stalling_server(program, "asyncpreemptoff=1") as server:
        options = ("why", "--slower-than", "100ms", "-p", server.pid)
        with watching(*options) as watch, server.connect() as client:
            for each in ["/fast"] * 20 + [path, "/fast"] * 3:
                client.ask(each)
    assert mechanisms(causes(watch.report)[0])[: len(chain)] == chain
    assert all(word in watch.report["finding"] for word in words), watch.report["finding"]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_parked_goroutine_that_its_deadline_wakes_has_timed_out(program):
    with stalling_server(program) as server:
        stall(server, *["/fast"] * 10, *["/deadline"] * 3)
    cause = causes(report_on("GET /deadline"))[0]
    assert (mechanisms(cause), cause["function"]) == (["sleep"], "main.awaitDeadline")
    assert "timeout" in cause["advice"]


@host
@pytest.mark.parametrize("program", DEBIAN)
def test_the_http_client_waits_for_its_peer_and_not_for_its_channel(program):
    with stalling_server(program) as server:
        stall(server, *["/fast"] * 10, *["/fetch"] * 3)
    cause = causes(report_on("GET /fetch"))[0]
    assert (mechanisms(cause)[0], cause["function"]) == ("peer", "main.fetchPrices")
    assert "channel" not in cause["summary"] + cause["advice"]


@host
@pytest.mark.parametrize("program", PROGRAMS)
def test_help_for_the_collector_is_the_requests_own(program):
    with stalling_server(program) as server:
        watch, _ = stall(server, "/litter")
    litter = Request(watch, "/litter")
    seen = litter.events("cpu-clock", litter.tid) + litter.events("offcpu-time", litter.tid)
    assert any({"runtime.gcAssistAlloc1", "main.litter"} <= set(names(each)) for each in seen)
    holders = {turn["fields"]["holder_tid"] for turn in litter.events("weir:runnable", litter.tid)}
    assert any(litter.ran(holder, "runtime.gcDrain") for holder in holders)


@host
@pytest.mark.parametrize("program", DEBIAN)
def test_a_probe_that_fires_often_is_taken_off_and_the_others_stay(program):
    with stalling_server(program) as server:
        watch, _ = stall(server, "/chatter", "/lock")
    assert "sends to a waiting goroutine too often to be probed throughout" in watch.stderr
    assert Request(watch, "/lock").waker("main.rebuildCatalog")


def ruin_goroutines(pid, chance):
    """Gives each g of a stopped process a stack that is cyclic, endless or nowhere."""
    mappings = re.findall(r"^(c0\w{8})-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M)
    count = 0
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        for start, end in ((int(a, 16), int(b, 16)) for a, b in mappings):
            heap = os.pread(memory.fileno(), end - start, start)
            for index, (word,) in enumerate(struct.iter_unpack("Q", heap)):
                if word != start + 8 * index - 72:
                    continue
                count += 1
                pick = [word, word + 104, 8, 2**64 - 8, chance.getrandbits(64)]
                for offset in (8, 48, 56, 104, 152):
                    value = chance.choice([0] * 9 + pick if offset == 48 else pick)
                    os.pwrite(memory.fileno(), struct.pack("Q", value), word + offset)
    return count


@host
@pytest.mark.parametrize("program", DEBIAN)
def test_ruined_goroutines_cost_little(program):
    with stalling_server(program) as server:
        with watching("why", "-p", server.pid) as watch, server.connect() as client:
            for path in ("/breed", "/sleep"):
                client.ask(path)
            client.send("/sleep")
            server.signal(signal.SIGSTOP)
            chance = random.Random(1)
            assert all(ruin_goroutines(server.pid, chance) > 200 for _ in range(3))
            watch.process.send_signal(signal.SIGINT)
            assert peak_memory(watch.process) < 200 * 2**20
    assert "GET /sleep" in watch.labels


@pytest.mark.parametrize("program", [*DEBIAN, *PROGRAMS[1:]])
def test_doctor_names_the_release(program):
    with stalling_server(program) as server:
        said = weir("doctor", "-p", server.pid).stdout
        image = Path(f"/proc/{server.pid}/exe").read_bytes()
    release = re.search(rb"Go buildinf:.{19}go([\d.]+)", image, re.S)[1].decode()
    assert f"Go {release}\n" in said and "goroutines" in said


@pytest.mark.extra
def test_an_idle_thread_is_no_cause_where_goroutines_cannot_be_followed():
    with stalling_server(lambda: go_fixture(SOURCE, release="1.18").built) as server:
        watch, _ = stall(server, *["/close"] * 3)

    assert "cannot follow the goroutines" in watch.stderr
    assert "its goroutine was not followed" in watch.report["finding"]
    assert not causes(watch.report)
