"""Windows on a real server, against its own log of slow commands."""

import contextlib
import json
import signal
from pathlib import Path

import pytest
from harness import events, private_copy, recording, run, started, wait_until

pytestmark = [pytest.mark.live, pytest.mark.host]

MS = 1_000_000
FILL = "for i = 1, 150000 do redis.call('SET', 'item:' .. i, 'x', unpack(ARGV)) end"


def ask(*command):
    return json.loads(run("redis-cli", "-s", "redis.sock", "--json", *command).stdout)


@pytest.fixture
def server():
    settings = ("--port", 0, "--unixsocket", "redis.sock", "--save", "", "--logfile", "log")
    with started(private_copy("redis-server"), *settings, "--enable-debug-command", "yes") as redis:
        wait_until(Path("redis.sock").exists)
        yield redis


@contextlib.contextmanager
def recording_under_load(server, *options):
    with recording(*options, "-e", "cpu-clock", "-p", server.pid) as recorder:
        with started("redis-benchmark", "-s", "redis.sock", "-t", "get", "-c", 4, "-l", "-q"):
            wait_until(lambda: "cmdstat_get" in run("redis-cli", "-s", "redis.sock", "INFO", "commandstats").stdout)
            yield
        recorder.send_signal(signal.SIGINT)
        recorder.communicate()


def share_of_samples_in(function):
    stacks = [[frame["symbol"] for frame in each["stack"]] for each in events("cpu-clock")]
    return sum(function in stack for stack in stacks) / len(stacks)


def test_slow_commands_are_those_of_the_slow_log(server):
    ask("EVAL", FILL, 0)
    ask("CONFIG", "SET", "slowlog-log-slower-than", 10_000)
    ask("SLOWLOG", "RESET")
    with recording_under_load(server, "--window", "./redis-server:call", "--slower-than", "10ms"):
        for _ in range(3):
            run("redis-cli", "-s", "redis.sock", "KEYS", "*")
    logged = [entry[2] * 1000 for entry in ask("SLOWLOG", "GET", 100) if entry[3][0] == "KEYS"]
    durations = [each["fields"]["duration_ns"] for each in events("weir:window")]
    assert len(logged) == 3
    for duration in logged:
        assert any(duration * 0.99 <= each <= duration * 1.02 + 20 * MS for each in durations)
    assert len(durations) < 30 and share_of_samples_in("keysCommand") > 0.8


def test_a_stall_outside_any_command_is_a_slow_turn_of_the_loop(server):
    ask("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    ask("EVAL", FILL, 0, "PX", 1)
    with recording_under_load(server, "--window", "%loop", "--slower-than", "10ms"):
        ask("DEBUG", "SET-ACTIVE-EXPIRE", 1)
        wait_until(lambda: ask("DBSIZE") < 1000)
    assert share_of_samples_in("activeExpireCycle") > 0.5
