"""A busy HTTP server in each language, with and without `weir why`."""

import contextlib
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import Command, Figures, Race, Row, words
from rows import ROOT, Effort, against_untraced, attached, running

APPS = ROOT / "tests/workloads/servers"
HOST = "127.0.0.1"
WARM_UP_SECONDS = 10


def commands(port: int) -> dict[str, Command]:
    gunicorn = ("/usr/bin/python3", "-Bm", "gunicorn", "--pythonpath", APPS, "--threads", 4)
    return {
        "Python": (*gunicorn, "-b", f"{HOST}:{port}", "app:app"),
        "Java": ("java", APPS / "App.java", port),
        "Node": ("node", APPS / "app.js", port),
        "Go": ("./app", port),
    }


@contextlib.contextmanager
def serving(command: Command, port: int) -> Iterator[int]:
    """Gives the process that does the work. It has one CPU, and its client another."""
    with running(("taskset", "-c", min(os.sched_getaffinity(0)), *command)) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection((HOST, port)) as peer:
                peer.sendall(b"GET / HTTP/1.0\r\n\r\n")
                peer.recv(1)
                break
            time.sleep(0.05)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        yield int(children or process.pid)


def load(server: int, port: int, seconds: int = 1) -> Figures:
    def server_cpu() -> int:
        threads = Path(f"/proc/{server}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads)

    client = ("taskset", "-c", max(os.sched_getaffinity(0)), "wrk", "-t1", "-c8", "-d", seconds)
    before = server_cpu()
    said = subprocess.check_output(words((*client, f"http://{HOST}:{port}/item")), text=True)
    count, rate = re.findall(r"(\d+) requests in.*Requests/sec: +([\d.]+)", said, re.S)[0]
    return {"step": 1e9 / float(rate), "cpu": (server_cpu() - before) / int(count), "lost": 0}


def load_under_why(server: int, port: int) -> Figures:
    with attached("-p", server, command="why") as recorder:
        figures = load(server, port)
        recorder.terminate()
        return {**figures, "lost": "were lost" in recorder.communicate()[1]}


def languages(effort: Effort) -> list[Row]:
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    subprocess.check_call(["go", "build", "-o", "app", APPS / "app.go"])
    rows = []
    for name, command in commands(port).items():
        with serving(command, port) as server:
            if seconds := int(WARM_UP_SECONDS * effort.scale):
                load(server, port, seconds)
            contenders = {"untraced": load, "weir": load_under_why}
            race = Race.run(
                {who: partial(run, server, port) for who, run in contenders.items()},
                3 * effort.rounds - 2,
            )
        row = against_untraced(f"A {name} server under weir why", race, "step")
        row.at_most("weir", "untraced", 1 / 0.95)
        rows += [row, against_untraced(f"The same, in {name}'s CPU time", race, "cpu")]
    return rows
