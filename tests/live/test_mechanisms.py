"""Each mechanism with a planted cause, beside a twin that looks alike and is another."""

import contextlib
import ctypes
import json
import os
import socket
import struct
import threading
import time
from pathlib import Path

import pytest
import servers
from harness import Program, events, run, started, weir
from staging import answering, causes, cpu_quota, mechanisms, memory_limit, own_network
from staging import step_of
from watching import MILLISECOND, watching

pytestmark = pytest.mark.live
host = pytest.mark.host

TROUBLES = Program("troubles.c")
STALL = 0.08
SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27


@pytest.fixture
def server():
    with servers.application(TROUBLES) as running:
        yield running


def ask_why(server, trouble, *options, times=4):
    """The report on a few troubled requests among many. TROUBLE is a path, or takes a client."""
    why = ("why", "-p", server.pid, "--slower-than", "40ms", *options)
    with watching(*why) as watch, server.connect() as client:
        for _ in range(times):
            for _ in range(8):
                client.ask("/usual")
            trouble(client) if callable(trouble) else client.ask(trouble)
        client.ask("/usual")
    return watch.report


def first_cause(server, trouble, *options):
    return causes(ask_why(server, trouble, *options))[0]


def steps(suspect):
    return [(step["mechanism"], step["function"]) for step in suspect["chain"]][
        : len(mechanisms(suspect))
    ]


@pytest.mark.parametrize(
    "path, chain, words",
    [
        pytest.param("crunch", [("code", "crunch")], "running `crunch`", marks=host),
        pytest.param("nap", [("sleep", "nap")], "under `nap`, for a timer", marks=host),
        ("busy-holder", [("lock", "look_up"), ("code", "rebuild")], "thread `helper`"),
        pytest.param(
            "deep-holder", [("lock", "look_up"), ("code", "crunch")], "under `compact`", marks=host
        ),
        pytest.param("sleeping-holder", [("lock", "look_up"), ("sleep", "doze")], "", marks=host),
        pytest.param("polled-lock", [("lock", "poll_lock"), ("code", "rebuild")], "", marks=host),
        ("file-lock", [("lock", "want_file"), ("code", "hold_file")], "/the.lock`"),
        pytest.param("child", [("child", "run_child"), ("code", "crunch")], "child", marks=host),
        pytest.param("touch", [("code", "touch"), ("page-fault", "touch")], "faults", marks=host),
    ],
)
def test_a_chain_leads_to_its_root(server, path, chain, words):
    suspect = first_cause(server, f"/{path}")
    assert steps(suspect) == chain
    assert words in suspect["summary"] and suspect["advice"].endswith(".")
    assert ("a timer" in suspect["summary"]) == (chain[-1][0] == "sleep")


@host
def test_a_path_adds_up_and_is_in_every_view(server):
    (study,) = ask_why(server, "/busy-holder")["windows"]
    chosen = next(each for each in study["slowest"] if each["label"] == "GET /busy-holder")
    window = json.loads(weir("report", "--json", "--window-id", chosen["id"]).stdout)["window"]

    assert sum(span["time_ns"] for span in window["path"]) == window["duration_ns"]
    assert "lock" in {span["mechanism"] for span in window["path"]}
    assert "helper" in {thread["comm"] for thread in window["timeline"][:3]}
    parts = ("queued_ns", "on_cpu_ns", "runnable_ns", "blocked_ns")
    assert sum(window["budget"][part] for part in parts) == window["duration_ns"]
    assert "woken by thread helper" in weir("report", "--window-id", chosen["id"]).stdout
    trace = json.loads(weir("export", "--format", "perfetto").stdout)["traceEvents"]
    assert "lock" in {each["name"] for each in trace if each["cat"] == "path"}


@host
def test_code_without_names_has_its_offset_and_a_remedy():
    (start,) = [line[:16] for line in run("nm", TROUBLES).stdout.split("\n") if "t crunch" in line]
    run("strip", "-o", "bare", TROUBLES)
    with servers.application("./bare") as server:
        suspect = first_cause(server, "/crunch")
    assert suspect["function"] == f"[bare+{int(start, 16):#x}]" and "-dbgsym" in suspect["advice"]


@host
def test_a_functions_window_has_the_same_chain(server):
    suspect = first_cause(server, "/sleeping-holder", "--window", f"{TROUBLES}:handle")
    assert steps(suspect) == [("lock", "look_up"), ("sleep", "doze")]


@host
def test_a_holder_that_waits_for_its_client_is_idle(server):
    def meet_open_transaction(client):
        holder.ask("/begin")
        client.send("/look-up")
        time.sleep(STALL)
        holder.ask("/commit")
        client.finish()

    with server.connect() as holder:
        suspect = first_cause(server, meet_open_transaction)
        port = holder.socket.getsockname()[1]
    assert mechanisms(suspect) == ["lock", "idle"]
    detail = step_of(suspect, "idle")["detail"]
    assert (detail["label"], detail["peer"]) == ("GET /begin", f"127.0.0.1:{port}")


@host
def test_a_fork_and_a_wait_for_the_address_space(server):
    found = causes(ask_why(server, "/mmap"))
    waiter = next(each for each in found if "mmap-lock" in mechanisms(each))
    assert "populate" in waiter["chain"][1]["stack"]
    server.ask("/grow")
    assert ("fork", "snapshot") in [steps(each)[0] for each in causes(ask_why(server, "/fork"))]


@pytest.fixture
def table(server):
    """A fast disk answers sooner than a busy machine gives the CPU back to an ordinary thread."""
    os.sched_setscheduler(server.pid, os.SCHED_FIFO, os.sched_param(1))
    with open("table.dat", "wb") as file:
        file.write(bytes(64 << 20))
        os.fsync(file.fileno())
    yield Path("table.dat").resolve()
    os.remove("table.dat")


def cause_with(report, mechanism):
    """What a fast disk leaves to the CPU may be the greater part."""
    found = [each for each in causes(report) if mechanisms(each) == [mechanism]]
    assert found, report["finding"]
    return found[0]["chain"][0]


@host
def test_the_disk_is_named_with_its_file_and_operation(server, table):
    synced = cause_with(ask_why(server, "/sync"), "disk")
    assert (synced["function"], synced["detail"]["operation"]) == ("save", "sync")
    assert synced["detail"]["file"] == str(table.with_name("journal.log"))

    read = cause_with(ask_why(server, "/read"), "disk")
    assert (read["detail"]["operation"], read["detail"]["file"]) == ("read", str(table))
    assert read["detail"]["device"]


@host
def test_a_fault_from_disk_against_reclaim(server, table):
    report = ask_why(server, "/scan")
    fault = cause_with(report, "page-fault")
    assert (fault["function"], fault["detail"]["file"]) == ("scan_table", str(table))
    assert "memory" not in report["finding"]

    with memory_limit(server.pid, 1 << 20) as group:
        pressure = cause_with(ask_why(server, "/scan"), "memory-pressure")
    assert pressure["detail"]["cgroup"].endswith(f"/{group}")
    assert pressure["detail"]["limit"] == 1 << 20


@contextlib.contextmanager
def sharing_a_cpu(server, *policy):
    """A process that spins on the one CPU that the server is allowed."""
    cpu = max(os.sched_getaffinity(0))
    server.pin(cpu)
    with started("taskset", "-c", cpu, *policy, "sha1sum", "/dev/zero") as spinner:
        yield spinner


def test_a_quota_is_not_the_fault_of_whoever_runs_meanwhile(server):
    with sharing_a_cpu(server, "chrt", "-i", 0), cpu_quota(server.pid, 10_000, 100_000) as group:
        report = ask_why(server, "/crunch")
    suspect = causes(report)[0]
    detail = step_of(suspect, "cpu-quota")["detail"]
    assert detail["cgroup"].endswith(f"/{group}") and "sha1sum" not in suspect["summary"]
    assert (detail["quota_ns"], detail["period_ns"]) == (10 * MILLISECOND, 100 * MILLISECOND)


@host
def test_a_hog_is_named_and_never_sampled(server):
    with sharing_a_cpu(server) as hog, cpu_quota(server.pid, 100_000, 100_000):
        report = ask_why(server, "/crunch")
    (study,) = report["windows"]
    steps = [each["chain"][0] for each in study["suspects"] + study["leads"]]
    (holders,) = [step["detail"]["holders"] for step in steps if "holders" in step["detail"]]
    assert ("sha1sum", hog.pid) in [(each["comm"], each["pid"]) for each in holders]
    assert sum(each["share"] for each in holders) <= 1.001 and "quota" not in report["finding"]
    assert hog.pid not in {event["pid"] for event in events()}


@contextlib.contextmanager
def peer(before_answer=lambda: None):
    """Yields a port where each eight bytes get two back, and the list of its connections."""

    def serve():
        connections.append(listener.accept()[0])
        while connections[0].recv(8, socket.MSG_WAITALL):
            before_answer()
            connections[0].send(b"ok")

    connections = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1], connections


def test_a_slow_peer_outside_is_named_with_how_to_look_inside(server):
    with peer(lambda: time.sleep(STALL)) as (port, _):
        suspect = first_cause(server, f"/ask/{port}")
    assert steps(suspect) == [("peer", "ask_peer")] and f"-p {os.getpid()}" in suspect["advice"]
    detail = suspect["chain"][0]["detail"]
    assert (detail["address"], detail["port"], detail["pid"]) == ("127.0.0.1", port, os.getpid())


@host
def test_nagle_is_not_the_peers_fault(server):
    with peer() as (port, _):
        suspect = first_cause(server, f"/pieces/{port}")
    assert mechanisms(suspect) == ["delayed-ack"] and "TCP_NODELAY" in suspect["advice"]
    assert suspect["chain"][0]["detail"]["port"] == port


@host
def test_a_lost_packet_is_not_the_peers_fault():
    refuse_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))

    def lose_the_question(client):
        if not connections:
            client.ask(f"/ask/{port}")
        program = struct.pack("HP", 1, ctypes.addressof(refuse_all))
        connections[0].setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
        client.send(f"/ask/{port}")
        time.sleep(STALL)
        connections[0].setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
        client.finish()

    with own_network(), servers.application(TROUBLES) as server, peer() as (port, connections):
        suspect = first_cause(server, lose_the_question)
    assert mechanisms(suspect) == ["retransmit"] and suspect["chain"][0]["detail"]["port"] == port


@host
def test_a_client_that_reads_slowly(server):
    def read_late(client):
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        client.send("/large")
        time.sleep(2 * STALL)
        client.finish()

    assert mechanisms(first_cause(server, read_late)) == ["slow-reader"]


@host
def test_a_name_server_that_answers_late():
    def answer_late():
        question, asker = name_server.recvfrom(512)
        if question:
            time.sleep(STALL)
            return name_server.sendto(question[:2] + b"\x81\x83" + question[4:], asker)

    Path("resolv.conf").write_text("nameserver 127.0.0.1\n")
    script = 'mount --bind resolv.conf /etc/resolv.conf && exec "$@"'
    with own_network(), socket.socket(type=socket.SOCK_DGRAM) as name_server:
        name_server.bind(("127.0.0.1", 53))
        command = ("unshare", "-m", "sh", "-c", script, "-", TROUBLES)
        with answering(name_server, answer_late), servers.application(*command) as server:
            assert steps(first_cause(server, "/resolve")) == [("dns", "resolve")]


@host
def test_a_stopped_server_needs_no_more_workers(server):
    def ask_while_stopped(client):
        with server.stopped():
            client.send("/usual")
            time.sleep(STALL)
        client.finish()

    report = ask_why(server, ask_while_stopped)
    assert "stopped by a signal" in report["finding"]
    assert report["windows"][0]["suspects"][0]["advice"].startswith("Find what stops the process")


@host
def test_time_whose_events_were_lost_is_unknown(server):
    server.pin(max(os.sched_getaffinity(0)))  # on another CPU its ring would have room
    with watching("why", "-p", server.pid, "--slower-than", "40ms", "-m", 16) as watch:
        with server.connect() as client:
            client.ask("/usual")
            with servers.Server(watch.process.pid, None, None).stopped():
                for _ in range(18):  # 7 fill the scheduler's ring, and 39 that of the requests
                    client.ask("/usual")
                    time.sleep(0.01)
                client.ask("/nap")
                client.ask("/usual")
    naps = [each for each in watch.report["windows"][0]["slowest"] if each["label"] == "GET /nap"]
    window = json.loads(weir("report", "--json", "--window-id", naps[0]["id"]).stdout)["window"]
    longest = max(window["path"], key=lambda span: span["time_ns"])
    assert watch.report["lost"] and longest["mechanism"] == "unknown"
