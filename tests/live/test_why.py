"""`weir why` as a person on call meets it."""

import contextlib
import json
import os
import pty
import re
import signal
import socket
import sys
import time
from pathlib import Path

import pytest
import servers
from harness import WEIR, recording, started, wait_until, weir
from watching import MILLISECOND, watching

pytestmark = [pytest.mark.live, pytest.mark.host]


def ask_with_stalls(server):
    with server.connect() as client:
        for _ in range(3):
            for _ in range(300):
                client.ask("GET key")
            client.ask("DEBUG SLEEP 0.2")


def test_the_recording_of_a_killed_run_does_not_call_every_request_slow():
    def study():
        said = weir("report", "--json", status=None).stdout
        return next(iter(json.loads(said or "{}").get("windows", [])), {"kept": 0})

    options = ("--window", "%request", "--slower-than", "auto")
    with servers.redis() as server, recording(*options, "-p", server.pid) as recorder:
        wait_until(lambda: ask_with_stalls(server) or study()["kept"] >= 3)
        recorder.kill()
    found = study()
    assert found["finding"].startswith(f"{found['kept']} of ") and found["kept"] < found["count"]


def test_it_answers_and_leaves_its_recording():
    with servers.redis() as server, watching("why", "-p", server.pid) as watch:
        ask_with_stalls(server)
    (study,) = watch.report["windows"]
    assert (study["name"], study["count"]) == ("%request", 903)
    assert watch.labels.count("DEBUG") == 3
    assert " ".join(watch.report["finding"].split()) in " ".join(watch.stdout.split())
    assert "weir:window" not in watch.stderr


def test_json_and_html_are_the_reports():
    with servers.redis() as server:
        scope = ("-p", server.pid)
        with watching("why", "--json", *scope) as watch:
            with watching("why", "--html", "page.html", "-o", "other.data", *scope):
                ask_with_stalls(server)
    assert json.loads(watch.stdout) == watch.report
    assert "DEBUG" in Path("page.html").read_text()


def test_a_window_and_a_threshold_replace_the_defaults():
    options = ("--window", "syscall:clock_nanosleep", "--slower-than", "40ms")
    done = weir("why", "--json", *options, "--", "sh", "-c", "sleep 0.05; exit 3", status=3)
    (study,) = json.loads(done.stdout)["windows"]
    assert "nanosleep" in study["name"] and study["threshold_ns"] == 40 * MILLISECOND


def test_trace_prints_each_request():
    with servers.redis() as server:
        ask = ("redis-cli", "-p", server.address, "-r", 3, "PING")
        done = weir("trace", "--window", "%request", "-p", server.pid, "--", *ask)
    assert len(re.findall("%request.*PING", done.stdout + done.stderr)) == 3


def test_a_terminal_shows_the_figures_so_far_of_a_connection_that_has_gone_quiet():
    screen, terminal = pty.openpty()
    shown = ""

    def await_text(pattern):
        nonlocal shown
        while not re.search(pattern, shown):
            shown += os.read(screen, 4096).decode()

    with servers.redis() as server, server.connect() as client:
        with started(WEIR, "why", "-p", server.pid, stderr=terminal) as process:
            os.close(terminal)
            await_text("Ctrl-C")
            for _ in range(5):
                client.ask("PING")
            await_text(r" 5 requests +\d+ kept +p50 \S+ \S+ +p99 ")
            process.send_signal(signal.SIGINT)
            assert process.communicate()[0] and process.returncode == 0
    os.close(screen)


@contextlib.contextmanager
def python(code):
    """It has run the first line of CODE, and runs the rest when it is given a line."""
    first, _, rest = code.partition("\n")
    script = f"from socket import *\n{first}\nprint(flush=True); input()\n{rest}\nprint(); input()"
    with started(sys.executable, "-uc", script) as process:
        process.stdout.readline()
        yield process


BOUND = "s = socket(type=SOCK_DGRAM); s.bind(('127.0.0.1', 0))"
LISTENING = "s = create_server(('127.0.0.1', 0))"


@pytest.mark.parametrize(
    "code, message",
    [
        ("pass", "read no request from any socket.*--window FUNCTION"),
        (f"{BOUND}\ns.sendto(b'x', s.getsockname()); s.recv(1)", "reads UDP.*--window"),
        (BOUND, r"only on UDP port \d+.*--window"),
        (LISTENING, r"nothing was asked on its TCP port \d+\. Run weir while"),
        (f"{LISTENING}; c = create_connection(s.getsockname())", "stuck, with 1 connection"),
        ("a, b = socketpair()\na.send(b'x')", "opened itself.*-p"),
    ],
    ids=["nothing", "UDP", "idle UDP", "idle", "stuck", "client"],
)
def test_without_requests_one_message_says_what_it_did(code, message):
    with python(code) as process, watching("why", "-p", process.pid) as watch:
        print(file=process.stdin, flush=True)
        process.stdout.readline()
    (warning,) = re.findall("warning: no request was served: (.*)", watch.stderr)
    assert re.search(message, warning) and not watch.stdout


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("why -p 4194303", "4194303"),
        ("why -o - -- true", "needs a file"),
        ("why --html perf.data -- true", "the recording itself"),
        ("why --html no/such/page -- true", "no/such/page"),
        ("why --json --html page -- true", "exclude each other"),
        ("why --port 80,70000 -- true", "from 1 to 65535, and not 70000"),
        ("why --window %loop --port 80 -- true", "--port needs --window %request"),
        ("why --label arg0 -- true", "takes no --filter, --label or --key"),
        ("record --start %request --stop write -- true", "goes with --window"),
    ],
)
def test_refusals_come_before_the_run(arguments, message):
    assert message in weir(*arguments.split(), status=125).stderr
    assert os.listdir() == []


def test_without_root():
    with open(WEIR, "rb") as program:
        command = (f"/proc/self/fd/{program.fileno()}", "why", "-o", "/dev/null", "--", "true")
        with started(*command, user="nobody", cwd="/", pass_fds=[program.fileno()]) as process:
            complaint = process.communicate()[1]
    assert process.returncode == 125 and "sudo" in complaint


def test_a_stall_before_accepting_is_kept_from_its_beginning():
    busy = "t = time.thread_time()\nwhile time.thread_time() < t + 0.1: pass\ntime.sleep(3.5)"
    serve = "c = s.accept()[0]; c.recv(9); c.send(b'x'); c.close()"
    port = servers.free_port()
    code = f"import time; s = create_server(('127.0.0.1', {port}))\n{serve}; input()\n"
    why = ("why", "--slower-than", "1s", "-p")
    with python(f"{code}{busy}\n{serve}") as process, watching(*why, process.pid) as watch:
        for _ in range(2):
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.send(b"x")
                began = time.monotonic_ns()
                print(file=process.stdin, flush=True)
                client.recv(1)
    (window,) = watch.windows
    assert window["queued_ns"] >= 3500 * MILLISECOND
    samples = [each["time_ns"] for each in watch.fields("cpu-clock") if each["time_ns"] > began]
    assert len(samples) >= 25
