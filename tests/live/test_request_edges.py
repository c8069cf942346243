"""Where a request begins and ends, and what it waited for, on a server that the test steers."""

import contextlib
import ctypes
import os
import socket
import struct
import sys
import time

import pytest
import servers
from harness import Program, run, started
from watching import EVERY_REQUEST, MILLISECOND, end_of, watching

pytestmark = [pytest.mark.live, pytest.mark.host]

RING_SERVER = Program("ring_server.c", "-luring")
SO_ATTACH_FILTER = 26
PAUSE = 0.03
GET = b"GET /a HTTP/1.1\r\n\r\n"


class Puppet:
    """Each step gives the times between which it happened."""

    def __init__(self, process, listener):
        self.process, self.listener = process, listener
        self.sockets = contextlib.ExitStack()

    def begin(self, line):
        print(line, file=self.process.stdin, flush=True)

    def finish(self):
        return int(self.process.stdout.readline() or self.process.stderr.read())

    def do(self, line):
        began = time.monotonic_ns()
        self.begin(line)
        return began, self.finish()

    def connect(self, accepts=True):
        """The puppet's end is `c`."""
        client = self.sockets.enter_context(socket.socket(self.listener.family))
        client.connect(self.listener.getsockname())
        if accepts:
            self.do("c = listener.accept()[0]")
        return client

    def backend(self):
        """The end, in this process, of the puppet's connection `b`."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.do(f"b = socket.create_connection({listener.getsockname()})")
            return self.sockets.enter_context(listener.accept()[0])


@contextlib.contextmanager
def watched_puppet(*options, family=socket.AF_INET, command=EVERY_REQUEST):
    address = {socket.AF_INET: ("127.0.0.1", 0), socket.AF_INET6: ("::1", 0)}.get(family, "socket")
    with socket.create_server(address, family=family) as listener:
        program = (sys.executable, servers.APPS / "puppet.py", listener.fileno())
        with started(*program, pass_fds=[listener.fileno()]) as process:
            puppet = Puppet(process, listener)
            with puppet.sockets, watching(*command, *options, "-p", process.pid) as watch:
                yield puppet, watch


def send(connection, data):
    began = time.monotonic_ns()
    connection.sendall(data)
    return began, time.monotonic_ns()


def within(moment, step):
    """Loopback may deliver a packet only after the call that sent it has returned."""
    return step[0] <= moment <= step[1] + 2 * MILLISECOND


def last_wait(watch, window):
    """The time that stands for it, or 0. That late delivery is a wait too, and is passed over."""
    late = {w["time_ns"]: w["after_ns"] for w in watch.waits("send") if w["holdup"] == "none"}
    return late.get(window["after_ns"], window["after_ns"])


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6, socket.AF_UNIX], ids=str)
def test_from_the_accept_queue_to_the_last_piece_by_any_call_and_thread(family):
    reads = ("os.read(c.fileno(), 99)", "os.readv(c.fileno(), [bytearray(99)])", "c.recvmsg(99)")
    reads += ("c.recv(1, socket.MSG_PEEK); c.recv(2); c.recv(99)",)
    writes = ("os.write(c.fileno(), b'x')", "os.writev(c.fileno(), [b'x'])", "c.sendmsg([b'x'])")
    writes += (f"os.sendfile(c.fileno(), os.open({__file__!r}, 0), 0, 1)",)
    steps = []
    with watched_puppet(family=family) as (puppet, watch):
        client = puppet.connect(accepts=False)
        for read, write in zip(reads, writes):
            arrival = send(client, GET)
            time.sleep(PAUSE)
            if not steps:
                puppet.do("c = listener.accept()[0]")
                if family != socket.AF_UNIX:
                    puppet.do("c.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)")
            reading = puppet.do(read)
            puppet.do("c.send(b'HTTP')")
            last = puppet.do(f"t = threading.Thread(target=lambda: {write}); t.start(); t.join()")
            assert client.recv(5, socket.MSG_WAITALL)
            steps.append((arrival, reading, last))
        name = client.getsockname()
    peers = {socket.AF_INET: "{}:{}", socket.AF_INET6: "[{}]:{}"}
    assert watch.labels == ["GET /a"] * 4
    for window, (arrival, reading, last) in zip(watch.windows, steps):
        assert within(window["start_ns"], arrival) and within(end_of(window), last)
        assert within(window["start_ns"] + window["queued_ns"], reading)
        assert window["tid"] == puppet.process.pid != window["end_tid"]
        assert window["peer"] == peers.get(family, f"pid {os.getpid()}").format(*name)


def test_what_is_no_request_and_what_is_one():
    with watched_puppet() as (puppet, watch):
        puppet.connect().close()
        puppet.do("c.recv(9); c.close()")

        client = puppet.connect()
        puppet.do("c.send(b'a greeting')")
        batch = send(client, GET * 3)
        puppet.do("c.recv(999); c.send(b'1'); c.send(b'2'); c.send(b'3')")
        time.sleep(PAUSE)

        head = send(client, b"PUT /up HTTP/1.1\r\nExpect: 100-continue\r\n\r\n")
        puppet.do(r"c.recv(99); c.send(b'HTTP/1.1 100 Continue\r\n\r\n')")
        time.sleep(PAUSE)
        body = send(client, bytes(5000))
        answer = puppet.do("c.recv(5000, socket.MSG_WAITALL); c.send(b'HTTP/1.1 200 OK')")

        send(client, b"GET /chat HTTP/1.1\r\n\r\n")
        puppet.do("c.recv(99); c.send(b'HTTP/1.1 101 Switching Protocols')")
        send(client, b"frame")
        puppet.do("c.recv(99); c.send(b'frame')")

        backend = puppet.backend()
        backend.sendall(GET)
        puppet.do("b.recv(99); b.send(b'x')")
    assert watch.labels == ["GET /a", "PUT /up"]
    pipelined, upload = watch.windows
    assert within(pipelined["start_ns"], batch) and within(end_of(pipelined), (batch[0], head[1]))
    assert within(upload["start_ns"], head) and end_of(upload) >= answer[0]
    (wait,) = watch.waits("upload")
    assert within(wait["ready_ns"], body) and last_wait(watch, upload) == wait["time_ns"]
    assert "1 connection went untimed, as a WebSocket" in watch.stderr


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX], ids=str)
def test_requests_without_a_reply_are_incomplete(family):
    with watched_puppet(family=family) as (puppet, watch):
        gone = puppet.connect()
        gone.sendall(b"GET /gone HTTP/1.1\r\n")
        gone.close()
        puppet.do("c.recv(99); c.recv(99); c.close()")

        refused = puppet.connect()
        refused.sendall(b"GET /refused HTTP/1.1\r\n\r\n")
        puppet.do("c.recv(99); c.close()")
        assert not refused.recv(1)

        puppet.connect().sendall(b"GET /hung HTTP/1.1\r\n\r\n")
        puppet.do("hung = c; c.recv(99)")

        unread = puppet.connect()
        unread.sendall(GET)
        puppet.do("c.recv(99); c.send(b'x')")
        unread.sendall(GET)
        time.sleep(0.15)
    assert [(window["label"], window["ended_by"]) for window in watch.windows] == [
        ("GET /gone", "close"),
        ("GET /refused", "close"),
        ("GET /hung", "run_over"),
        ("GET /a", "end"),
        ("", "run_over"),
    ]
    assert watch.windows[-1]["queued_ns"] == watch.windows[-1]["duration_ns"]


@pytest.mark.parametrize("client_leaves", [False, True])
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_what_a_server_drains_after_its_reply_is_no_request(family, client_leaves):
    with watched_puppet(family=family) as (puppet, watch):
        client = puppet.connect()
        send(client, b"question and padding")
        puppet.do("c.recv(8); c.send(b'answer')")
        assert client.recv(100) == b"answer"
        if client_leaves:
            client.close()
        puppet.do("c.shutdown(socket.SHUT_WR); c.recv(100); c.close()")
    assert [window["complete"] for window in watch.windows] == [True]


def test_a_quiet_connection_is_counted_and_a_reply_that_pauses_is_kept_whole():
    with watched_puppet("--slower-than", "1s") as (puppet, watch):
        quiet = puppet.connect()
        quiet.sendall(GET)
        puppet.do("quiet = c; c.recv(99); c.send(b'x')")
        puppet.connect().sendall(GET)
        head = r"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        puppet.do(f"c.recv(99); c.send(b'{head}'); t = time.thread_time()")
        puppet.do(r"os.writev(c.fileno(), [b'4\r\n', b'part', b'\r\n'])")
        busy = puppet.do("while time.thread_time() < t + 0.1: pass")
        time.sleep(3.5)
        last = puppet.do(r"c.send(b'0\r\n\r\n'); quiet.send(b'a notification')")
    (usual,), (slow,) = watch.fields("weir:baseline_window"), watch.windows
    assert end_of(usual) < slow["start_ns"] and slow["complete"] and end_of(slow) > last[0]
    samplers = ("cpu-clock", "cycles")
    assert any(within(e["time_ns"], busy) for e in watch.events if e["event"] in samplers)
    assert "1 connection got bytes after a pause" in watch.stderr


def test_a_reply_without_end_is_given_up_at_the_limit():
    with watched_puppet("--window-limit", "200ms") as (puppet, watch):
        puppet.connect().sendall(GET)
        puppet.do("c.recv(99)")
        puppet.do("for _ in range(25): c.send(b'event'); time.sleep(0.04)")
    assert [window["ended_by"] for window in watch.windows] == ["limit"]


def test_more_open_requests_than_slots_are_counted():
    with watched_puppet("--max-windows", 1) as (puppet, watch):
        for _ in range(2):
            puppet.connect().sendall(GET)
            puppet.do("c.recv(99); c.send(b'x'); c.detach()")
        for _ in range(3):
            puppet.connect().sendall(GET)
            puppet.do("c.recv(99); c.detach()")
    assert [window["ended_by"] for window in watch.windows] == ["end", "end", "run_over"]
    assert "2 windows overflowed" in watch.stderr


def test_io_uring():
    port = servers.free_port()
    with servers.serving(port, servers.RedisClient, RING_SERVER, port, probe="PING") as server:
        with watching(*EVERY_REQUEST, "-p", server.pid) as watch, server.connect() as client:
            for _ in range(3):
                client.ask("PING")
    assert len(watch.windows) == 3
    for window, timing in zip(watch.windows, server.timings):
        assert within(window["start_ns"], (timing.began, timing.sent))
        assert timing.began + 30 * MILLISECOND <= end_of(window) <= timing.answered + MILLISECOND


def test_a_call_names_its_peer_and_an_idle_connection_its_last_request():
    with watched_puppet() as (puppet, watch):
        client, backend = puppet.connect(), puppet.backend()
        client.sendall(GET)
        answers = []
        puppet.do("c.recv(99)")
        for _ in range(2):
            puppet.do("b.send(b'?')")
            backend.recv(1)
            time.sleep(PAUSE)
            answers.append(send(backend, b"!"))
            puppet.do("b.recv(1)")
        puppet.do("c.send(b'x')")
        time.sleep(PAUSE)
        again = send(client, GET)
        puppet.do("c.recv(99); c.send(b'x')")
        port = backend.getsockname()[1]
    first, second = watch.waits("call")[-2:]
    for wait, answer in zip((first, second), answers):
        assert within(wait["ready_ns"], answer)
        assert wait["ready_ns"] - wait["start_ns"] >= 30 * MILLISECOND
        assert (wait["address"], wait["port"], wait["holdup"]) == ("127.0.0.1", port, "none")
        assert (wait["peer_pid"], wait["peer_tid"]) == (os.getpid(), 0) and wait["peer_comm"]
    assert second["after_ns"] == first["time_ns"]
    assert [last_wait(watch, window) for window in watch.windows] == [second["time_ns"], 0]
    (idle,) = watch.waits("idle")
    assert idle["label"] == "GET /a" and within(idle["ready_ns"], again)


def test_another_kind_of_window_names_its_peer_too():
    window = ("record", "--window", "recvfrom", "--slower-than", "20ms")
    with watched_puppet(command=window) as (puppet, watch):
        backend = puppet.backend()
        puppet.begin("b.send(b'?'); b.recv(1)")
        backend.recv(1)
        time.sleep(0.3)
        backend.send(b"!")
        puppet.finish()
        port = backend.getsockname()[1]
    assert f"127.0.0.1:{port}" in watch.report["finding"]


def leave_quick_acks(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)


@pytest.fixture
def prompt():
    """An ACK is put off for only 40 ms, so neither end may wait long for a CPU."""
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    os.setpriority(os.PRIO_PROCESS, 0, -20)
    yield
    os.setpriority(os.PRIO_PROCESS, 0, usual)


def test_nagle_against_a_delayed_ack_on_each_leg(prompt):
    quit_quick_acks = "b.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)"
    with watched_puppet() as (puppet, watch):
        client, backend = puppet.connect(), puppet.backend()
        client.sendall(GET)
        leave_quick_acks(backend)
        puppet.begin("c.recv(99); b.send(b'1'); b.send(b'2'); b.recv(1)")
        backend.recv(2, socket.MSG_WAITALL)
        backend.send(b"!")
        puppet.finish()

        puppet.begin(f"{quit_quick_acks}; b.send(b'?'); b.recv(1); b.recv(1)")
        backend.recv(1)
        backend.send(b"1")
        backend.send(b"2")
        puppet.finish()

        leave_quick_acks(client)
        puppet.do("c.send(b'1'); c.send(b'2')")
        client.recv(2, socket.MSG_WAITALL)
    held = [wait for wait in watch.fields("weir:socket_wait") if wait["holdup"] != "none"]
    found = [(wait["kind"], wait["holdup"]) for wait in held]
    assert found == [(kind, "delayed_ack") for kind in ("call", "call", "send")]
    (window,) = watch.windows
    assert end_of(window) == held[-1]["ready_ns"] == window["after_ns"]


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX], ids=str)
def test_a_slow_reader(family):
    size = 16 << 20
    step = "select.select([], [c], []) and c.send(bytes(min(left, 1 << 20)))"
    with watched_puppet(family=family) as (puppet, watch):
        client = puppet.connect()
        client.sendall(GET)
        puppet.do(f"c.recv(99); c.setblocking(False); left = {size}")
        puppet.begin(f"while left: left -= {step}")
        client.recv(1, socket.MSG_PEEK)
        time.sleep(0.3)
        resumed = time.monotonic_ns()
        client.recv(size, socket.MSG_WAITALL)
        puppet.finish()
    (window,) = watch.windows
    (wait,) = [w for w in watch.waits("send") if w["start_ns"] < resumed < w["ready_ns"]]
    assert wait["holdup"] == "slow_reader"
    assert end_of(window) > resumed and window["after_ns"] >= wait["time_ns"]


def attach_filter(connection, instruction):
    """A classic BPF program of one instruction, on this one socket."""
    code = ctypes.create_string_buffer(instruction)
    program = struct.pack("HP", 1, ctypes.addressof(code))
    connection.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)


def test_a_lost_reply_lasts_until_it_is_sent_again():
    accept_all, drop_all = (struct.pack("HBBI", 6, 0, 0, size) for size in (0xFFFF, 0))
    with watched_puppet() as (puppet, watch):
        client = puppet.connect()
        client.sendall(GET)
        puppet.do("c.recv(99)")
        attach_filter(client, drop_all)
        puppet.do("c.send(b'x')")
        mended = time.monotonic_ns()
        attach_filter(client, accept_all)
        client.recv(1)
    (window,), (wait,) = watch.windows, watch.waits("send")
    assert end_of(window) > mended
    assert (wait["holdup"], wait["time_ns"]) == ("retransmit", window["after_ns"])


@pytest.mark.host
def test_a_request_keeps_its_evidence_though_memory_runs_out_before_its_reply_is_known_whole():
    options = ("--slower-than", "30ms", "--baseline", 0, "--max-memory", "8M", "-F", 5000)
    with servers.redis() as redis, redis.connect() as quiet:
        with watching("record", "--window", "%request", *options, "-p", redis.pid) as watch:
            quiet.ask("DEBUG POPULATE 400000")
            run("redis-cli", "-p", redis.address, "-r", 200, "DEBUG", "POPULATE", 20000)
    end = end_of(watch.windows[0])

    assert sum(each["time_ns"] <= end for each in watch.fields("cpu-clock")) > 50
