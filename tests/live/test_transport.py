"""Every record is delivered or counted, and in time order."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import IN_GUEST, WEIR, Program, Scriptlet, events, peak_memory, run, started, weir

pytestmark = pytest.mark.live

NUMBERED = Program("numbered.c")
FLOOD = Scriptlet("tests/scriptlets/flood.c")
LSEEK = "syscalls:sys_enter_lseek"


def numbers(recorded, name):
    return [event["fields"]["number"] for event in recorded if event["event"] == name]


def lost(recorded, channel):
    losses = [event["fields"] for event in recorded if event["event"] == "weir:lost"]
    return sum(loss["count"] for loss in losses if loss["channel"] == channel)


def summary(stderr, name):
    delivered, missing = re.search(rf"(\d+)  {name}(?:, and (\d+) lost)?$", stderr, re.M).groups()
    return int(delivered), int(missing or 0)


def test_a_flood_is_counted_and_costs_a_quiet_channel_nothing():
    count = 100_000 if IN_GUEST else 1_000_000
    every = count // 50
    said = weir(
        "record", "-m", 1, "-e", FLOOD, "--set", f"quiet_every={every}", "--", NUMBERED, count
    ).stderr
    recorded = events()

    flood = numbers(recorded, "bpf:flood")
    assert flood == sorted(set(flood))
    assert len(flood) + lost(recorded, "flood") == count
    assert summary(said, "bpf:flood") == (len(flood), count - len(flood))
    assert numbers(recorded, "bpf:quiet") == list(range(0, count, every))


def test_a_stopped_recorder_costs_counted_events_and_no_stall():
    script = f"echo ready; read go; {NUMBERED} 20000; echo done"
    with started(WEIR, "record", "-m", 4, "-e", FLOOD, "--", "sh", "-c", script) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        assert "events were lost" in recorder.communicate()[1]
    recorded = events()
    assert 0 < len(numbers(recorded, "bpf:flood")) == 20000 - lost(recorded, "flood") < 20000
    assert "lost" in run("perf", "report", "--stdio").stderr


@pytest.mark.host
def test_a_loss_stands_where_the_gap_began():
    script = f"kill -STOP $PPID; {NUMBERED} 20000; /bin/true; kill -CONT $PPID"
    probes = f"{FLOOD},sched:sched_process_exit"
    weir("record", "-m", 4, "-e", probes, "--set", "quiet_every=1M", "--", "sh", "-c", script)
    names = [event["event"] for event in events()]
    assert names.index("weir:lost") < names.index("sched:sched_process_exit")


@pytest.mark.host
def test_a_backlog_of_later_records_does_not_hold_up_earlier_ones():
    """Each CPU's ring holds more than the recorder's memory does, and one's are all later."""
    count = 100_000
    floods = "; ".join(f"taskset -c {cpu} {NUMBERED} {count}" for cpu in (0, 1))
    script = f"kill -STOP $PPID; {floods}; kill -CONT $PPID"
    probes = ("-e", f"{LSEEK},syscalls:sys_exit_lseek", "--call-graph", "dwarf", "-m", "64M")
    said = weir("record", "-o", "/dev/null", *probes, "--", "sh", "-c", script).stderr
    assert sum(summary(said, LSEEK)) == 2 * count


@pytest.mark.host
def test_one_call_and_an_exit_is_one_record_every_time():
    workload = str(NUMBERED)

    def records(attempt):
        weir("record", "-o", attempt, "-e", LSEEK, "--filter", "fd == 777", "--", workload, 1)
        return len(events(LSEEK, attempt))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(records, range(200))) == [1] * 200


def test_program_order_is_kept_across_cpus_and_channels():
    count = 300 if IN_GUEST else 2000
    weir("record", "-e", FLOOD, "--", NUMBERED, count, "hop")
    recorded = events()

    assert [(event["fields"]["number"], event["event"]) for event in recorded] == [
        (number, name) for number in range(count) for name in ("bpf:flood", "bpf:quiet")
    ]
    assert len({event["cpu"] for event in recorded}) > 1


def test_many_writers_lose_nothing_and_keep_their_order():
    writers, count = 8, 1000 if IN_GUEST else 5000
    script = f"for i in $(seq {writers}); do {NUMBERED} {count} & done; wait"
    weir("record", "-m", "16M", "-g", "-e", f"cpu-clock,{FLOOD}", "--", "sh", "-c", script)
    recorded = events()

    times = [event["time_ns"] for event in recorded]
    assert times == sorted(times)
    by_writer = {}
    for event in recorded:
        if event["event"] == "bpf:flood":
            by_writer.setdefault(event["pid"], []).append(event["fields"]["number"])
    assert list(by_writer.values()) == [list(range(count))] * writers


def test_weir_stop_ends_the_run_at_that_very_hit():
    weir("record", "-e", FLOOD, "--set", "stop_at=500", "--", NUMBERED, 10**12)
    assert numbers(events(), "bpf:flood") == list(range(501))


def test_a_period_keeps_every_nth_hit():
    weir("record", "-e", f"{LSEEK}/period=10/", "--filter", "fd == 777", "--", NUMBERED, 100)
    kept = [(event["fields"]["offset"], event["period"]) for event in events(LSEEK)]
    assert kept == [(offset, 10) for offset in range(9, 100, 10)]


@pytest.mark.host
def test_memory_does_not_follow_the_number_of_events():
    count = 10_000_000
    with started(WEIR, "record", "-o", "/dev/null", "-e", LSEEK, "--", NUMBERED, count) as recorder:
        assert 0 < peak_memory(recorder) < 100e6
        assert sum(summary(recorder.stderr.read(), LSEEK)) == count
