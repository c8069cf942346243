"""A server whose slow requests are those that its client asks to be, and `weir why` upon it."""

import contextlib
import http.client
import os
import signal
from pathlib import Path

from harness import WEIR, Program, started, wait_until

SERVER = Program("napping_server.c")
NAP = 0.15


@contextlib.contextmanager
def napping(cgroup=None):
    """Yields the process, with its `port`."""
    enter = f"echo $$ >{cgroup}/cgroup.procs; " if cgroup else ""
    with started("sh", "-c", f"{enter}exec {SERVER}") as server:
        server.port = int(server.stdout.readline())
        yield server


def ask(server, usual, naps, headers=None):
    """Makes the requests on one connection, and returns how many they were."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        for path in ["/"] * usual + ["/nap"] * naps:
            connection.request("GET", path, headers=headers or {})
            assert connection.getresponse().read() == b"ok"
    return usual + naps


def parts():
    return sorted(Path().glob("perf.data.2*"))


@contextlib.contextmanager
def watching(*command, status=0, **variables):
    """Runs a command line of weir's until the block ends. What it says is in `out` and `err`."""
    environment = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": os.getcwd(), **variables}
    with open("out", "w") as out, open("err", "w") as err:
        with started(*command, stdout=out, stderr=err, env=environment) as watcher:
            wait_until(lambda: Path("perf.data").exists() or watcher.poll() is not None)
            yield watcher
            watcher.send_signal(signal.SIGTERM)
            assert watcher.wait() == status, Path("err").read_text()


def why(server, *options, **variables):
    command = (WEIR, "why", "-p", server.pid, "--slower-than", "100ms", *options)
    return watching(*command, **variables)
