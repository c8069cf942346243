"""Windows on a real server, against its own log of slow commands."""

import contextlib
import json
import signal

import pytest
from harness import events, private_copy, recording, run, started, wait_until

pytestmark = [pytest.mark.live, pytest.mark.host]

FILL = "for i = 1, 150000 do redis.call('SET', 'item:' .. i, 'x', unpack(ARGV)) end"


def redis_cli(*arguments, **options):
    return run("redis-cli", "-s", "redis.sock", *arguments, **options).stdout


def ask(*command):
    return json.loads(redis_cli("--json", *command))


@pytest.fixture
def server():
    settings = ("--port", 0, "--unixsocket", "redis.sock", "--save", "", "--logfile", "log")
    with started(private_copy("redis-server"), *settings, "--enable-debug-command", "yes") as redis:
        wait_until(lambda: "PONG" in redis_cli("PING", status=None))
        yield redis


@contextlib.contextmanager
def recording_under_load(server, *options):
    with recording(*options, "-e", "cpu-clock", "-p", server.pid) as recorder:
        with started("redis-benchmark", "-s", "redis.sock", "-t", "get", "-c", 4, "-l", "-q"):
            wait_until(lambda: "cmdstat_get" in redis_cli("INFO", "commandstats"))
            yield
        recorder.send_signal(signal.SIGINT)
        recorder.communicate()


def is_in(function, sample):
    return any(frame["symbol"] == function for frame in sample["stack"])


def share_of_samples_in(function):
    samples = events("cpu-clock")
    return sum(is_in(function, each) for each in samples) / len(samples)


def test_slow_commands_are_those_of_the_slow_log(server):
    ask("EVAL", FILL, 0)
    ask("CONFIG", "SET", "slowlog-log-slower-than", 10_000)
    ask("SLOWLOG", "RESET")
    with recording_under_load(server, "--window", "./redis-server:call", "--slower-than", "10ms"):
        for _ in range(3):
            redis_cli("KEYS", "*")
    logged = ask("SLOWLOG", "GET", 1000)
    windows = [each["fields"] for each in events("weir:window")]
    assert sum(entry[3][0] == "KEYS" for entry in logged) == 3
    # The n-th slowest window encloses a command at least as slow as the n-th in the log.
    timed = sorted((each["duration_ns"] for each in windows), reverse=True)
    told = sorted((entry[2] * 1000 for entry in logged), reverse=True)
    assert len(timed) >= len(told) and all(ours >= its * 0.99 for ours, its in zip(timed, told))

    times = [each["time_ns"] for each in events("cpu-clock") if is_in("keysCommand", each)]

    def ran_keys(window):
        return any(0 <= time - window["start_ns"] <= window["duration_ns"] for time in times)

    assert sum(map(ran_keys, windows)) == 3
    assert share_of_samples_in("keysCommand") > 0.8


def test_a_stall_outside_any_command_is_a_slow_turn_of_the_loop(server):
    ask("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    ask("EVAL", FILL, 0, "PX", 1)
    with recording_under_load(server, "--window", "%loop", "--slower-than", "10ms"):
        ask("DEBUG", "SET-ACTIVE-EXPIRE", 1)
        wait_until(lambda: ask("DBSIZE") < 1000)
    assert share_of_samples_in("activeExpireCycle") > 0.5
