"""Runs weir on a server's requests for as long as a `with` block lasts."""

import contextlib
import dataclasses
import functools
import json
import signal

from harness import PATIENCE, WEIR, events, started, weir

MILLISECOND = 10**6
EVERY_REQUEST = ("record", "--window", "%request", "-F", 99)


@dataclasses.dataclass
class Watch:
    process: object
    stdout: str = ""
    stderr: str = ""

    @functools.cached_property
    def events(self):
        return events()

    def fields(self, name):
        """Of each such event, with its ids and its time beside them."""
        return [{**each, **each.get("fields", {})} for each in self.events if each["event"] == name]

    @functools.cached_property
    def windows(self):
        return sorted(self.fields("weir:window"), key=lambda window: window["start_ns"])

    @property
    def labels(self):
        return [window["label"] for window in self.windows]

    def waits(self, kind):
        return [wait for wait in self.fields("weir:socket_wait") if wait["kind"] == kind]

    @functools.cached_property
    def report(self):
        return json.loads(weir("report", "--json").stdout)


@contextlib.contextmanager
def watching(*arguments):
    """ARGUMENTS start with the command. What the Watch has is there once the block is over."""
    with started(WEIR, *arguments) as process:
        watch = Watch(process)
        while not watch.stderr.endswith("press Ctrl-C to stop\n"):
            line = process.stderr.readline()
            assert line, watch.stderr
            watch.stderr += line
        yield watch
        process.send_signal(signal.SIGINT)
        watch.stdout, rest = process.communicate(timeout=PATIENCE)
        watch.stderr += rest
        assert process.returncode == 0, watch.stderr


def end_of(window):
    return window["start_ns"] + window["duration_ns"]
