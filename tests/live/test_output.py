"""Where a recording goes, and what is left of it when things go wrong."""

import contextlib
import fcntl
import os
import random
import re
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import WEIR, Program, events, perf, recording, run, started, wait_until, weir

NUMBERED = Program("numbered.c")
TICKER = Program("ticker.c")
SEEK = "syscalls:sys_enter_lseek"
SEEKS = ("-e", SEEK, "--filter", "fd == 777")
THINNED = ("--start", SEEK, "--stop", "syscalls:sys_exit_lseek", "--slower-than", "p50")
NOBODY = 65534

pytestmark = [pytest.mark.live, pytest.mark.host]


def numbers(path="perf.data"):
    return [int(n) for n in re.findall(r"offset=(\d+)", weir("script", "-i", path).stdout)]


def stock_numbers(path="perf.data"):
    text = run("perf", "script", "-i", path).stdout
    return [int(number, 16) for number in re.findall(r"offset: 0x(\w+)", text)]


def ask(ticker):
    """How many calls the ticker has made by now."""
    print(file=ticker.stdin, flush=True)
    return int(ticker.stdout.readline())


@contextlib.contextmanager
def ticking(*options):
    with started(TICKER) as ticker:
        ticker.stdout.readline()
        with recording(*SEEKS, "-m", 1024, *options, "-p", ticker.pid) as recorder:
            print(file=ticker.stdin, flush=True)
            yield ticker, recorder


def stop(recorder):
    recorder.send_signal(signal.SIGINT)
    return recorder.communicate()[1]


def parts():
    return sorted(Path().glob("perf.data.2*"))


def test_the_old_file_is_kept_and_the_new_one_is_private():
    Path("perf.data").write_text("earlier")
    Path("perf.data").chmod(0o666)
    weir("record", "-e", "nonsense:event", "true", status=125)
    weir("record", "./missing", status=127)
    assert os.listdir() == ["perf.data"] and Path("perf.data").read_text() == "earlier"
    weir("record", *SEEKS, NUMBERED, 3, umask=0)
    assert Path("perf.data.old").read_text() == "earlier"
    assert stat.S_IMODE(Path("perf.data").stat().st_mode) == 0o600
    assert numbers() == [0, 1, 2]


@pytest.mark.parametrize("options", [(), THINNED], ids=["plain", "thinned"])
def test_runs_with_one_output_each_keep_their_recording(options):
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(ticking(*options)) for _ in range(3)]
        for ticker, recorder in runs:
            ask(ticker)
        paths = [re.search(r" to (perf\S+) ", stop(recorder))[1] for _, recorder in runs]
    assert paths[1:] == ["perf.data.old", "perf.data"]
    for (ticker, _), path in zip(runs, paths):
        assert {event["pid"] for event in events(SEEK, path)} == {ticker.pid}


def test_a_switch_leaves_another_runs_recording_alone():
    with ticking("--switch-output") as (ticker, recorder):
        ask(ticker)
        weir("record", *SEEKS, NUMBERED, 3)
        stop(recorder)
    assert numbers() == [0, 1, 2]
    assert [{event["pid"] for event in events(SEEK, part)} for part in parts()] == [{ticker.pid}]


@pytest.mark.parametrize("target, output", [("real/file", "link"), ("real", "link/file")])
def test_only_ones_own_symbolic_link_is_followed(target, output):
    Path("real").mkdir()
    Path("real/file").write_text("precious")
    os.symlink(target, "link")
    os.lchown("link", NOBODY, NOBODY)
    refusal = weir("record", "-o", output, "touch", "ran", status=125).stderr
    assert "symbolic link of another user" in refusal and not Path("ran").exists()
    assert os.listdir("real") == ["file"] and Path("real/file").read_text() == "precious"
    os.lchown("link", 0, 0)
    weir("record", *SEEKS, "-o", output, NUMBERED, 3)
    assert Path("link").is_symlink() and numbers("real/file") == [0, 1, 2]


def test_a_fifo_and_a_device_are_written_not_replaced():
    os.mkfifo("fifo")
    with started(WEIR, "script", "-i", "fifo") as script:
        weir("record", *SEEKS, "-o", "fifo", NUMBERED, 3)
        assert script.communicate()[0].count(SEEK) == 3
    os.chown("fifo", NOBODY, NOBODY)
    assert "another user" in weir("record", "-o", "fifo", "true", status=125).stderr
    os.mknod("null", stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
    weir("record", *SEEKS, "-o", "null", NUMBERED, 3)
    assert Path("fifo").is_fifo() and Path("null").is_char_device()
    assert not list(Path().glob("*.old"))


@pytest.mark.parametrize(
    "options, reason",
    [
        (("-o", "."), "Is a directory"),
        (("-o", "missing/perf.data"), "No such file"),
        (("-o", "-", "--switch-output"), "needs a file"),
        (("--switch-max-files", 2), "needs --switch-output"),
        (("--switch-output=10",), "not a size"),
        (("--max-size", "0"), "more than 0"),
    ],
)
def test_a_bad_output_is_refused_before_the_command_starts(options, reason):
    assert reason in weir("record", *options, "--", "touch", "ran", status=125).stderr
    assert not os.listdir()


@pytest.mark.parametrize("compression", [(), ("-z",)])
def test_events_reach_the_file_while_it_is_recorded(compression):
    with ticking(*compression) as (ticker, recorder):
        made = ask(ticker)
        ticker.send_signal(signal.SIGSTOP)
        wait_until(lambda: len(numbers()) >= made)
        recorder.kill()
    assert "cut short" in weir("script").stderr
    assert numbers() == stock_numbers() == list(range(len(numbers())))


def kill_once(seed):
    """The moment is anywhere from before the file exists to its closing after Ctrl-C."""
    chance, path = random.Random(seed), Path(f"{seed}.data")
    with started(TICKER) as ticker:
        ticker.stdout.readline()
        options = (*SEEKS, "-o", path, *["-z"] * (seed % 2), "-p", ticker.pid)
        with started(WEIR, "record", *options) as recorder:
            print(file=ticker.stdin, flush=True)
            if seed % 10:
                wait_until(path.exists)
            time.sleep(chance.uniform(0, 0.45))
            if seed % 3 == 0:
                recorder.send_signal(signal.SIGINT)
                time.sleep(chance.uniform(0, 0.2))
        assert ask(ticker) > 0
    if not path.exists():
        return 0
    read = weir("script", "-i", path)
    found = [int(number) for number in re.findall(r"offset=(\d+)", read.stdout)]
    assert seed % 3 == 0 or "cut short" in read.stderr
    assert found == stock_numbers(path)
    assert all(later == earlier + 1 for earlier, later in zip(found, found[1:]))
    return len(found)


def test_a_hundred_kills_leave_files_that_open():
    str(TICKER)
    with ThreadPoolExecutor(6) as pool:
        assert any(list(pool.map(kill_once, range(100))))


@pytest.mark.parametrize("compression", [(), ("-z",)])
def test_a_full_disk_ends_the_run_and_keeps_what_fitted(compression):
    Path("small").mkdir()
    on_small_disk = 'mount -t tmpfs -o size=128k none small; "$@"; s=$?; cp small/* .; exit $s'
    command = (WEIR, "record", *SEEKS, *compression, "-m", 4096, "-o", "small/perf.data")
    result = run(
        "unshare", "-m", "sh", "-c", on_small_disk, "sh", *command, NUMBERED, 100000, status=125
    )
    assert "No space left" in result.stderr and "can be read" in result.stderr
    assert "cut short" in weir("script").stderr
    assert numbers() == stock_numbers() == list(range(len(numbers())))
    assert len(numbers()) > 1000


def test_a_signal_ends_a_run_whose_reader_has_stalled():
    with started(WEIR, "record", "-o", "-", *SEEKS, NUMBERED, 10**12) as recorder:
        wait_until(lambda: "pipe_write" in Path(f"/proc/{recorder.pid}/wchan").read_text())
        recorder.terminate()
        assert recorder.wait() == 125 and "nothing was reading" in recorder.stderr.read()


def test_a_full_disk_lets_the_command_finish():
    Path("small").mkdir()
    on_small_disk = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=128k x small; exec "$@"')
    command = ("sh", "-c", f"{NUMBERED} 100000; read line; echo finished")
    record = (WEIR, "record", *SEEKS, "-m", 4096, "-o", "small/perf.data", "--", *command)
    with started(*on_small_disk, "-", *record) as recorder:
        said = recorder.stderr.readline()
        assert "No space left" in said and "recording has stopped" in said
        assert recorder.communicate("\n")[0].endswith("finished\n") and recorder.returncode == 125


def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    return open(reader), open(writer, "w")


@pytest.mark.parametrize(
    "arguments, stalled",
    [
        (("stat", "-q", "--json", "-I", "1ms"), "stdout"),
        (("stat",), "stderr"),
        (("record",), "stderr"),
        (("trace",), "stderr"),
    ],
)
def test_a_signal_ends_a_run_whichever_output_has_stalled(arguments, stalled):
    reader, writer = full_pipe()
    with reader, writer, started("sleep", 300) as target:
        with started(WEIR, *arguments, *SEEKS, "-p", target.pid, **{stalled: writer}) as stuck:
            wait_until(lambda: "pipe_write" in Path(f"/proc/{stuck.pid}/wchan").read_text())
            stuck.terminate()
            assert stuck.wait(60) == (125 if stalled == "stdout" else 0)


def test_max_size_ends_the_run():
    with ticking("--max-size", "100K") as (ticker, recorder):
        said = recorder.communicate()[1]
        assert "--max-size" in said and f" {len(numbers())}  {SEEK}" in said
        assert recorder.returncode == 0 and ask(ticker) > 0
    assert 100 <= Path("perf.data").stat().st_size / 1024 < 110
    assert numbers() == list(range(perf("script").count(SEEK)))
    assert "cut short" not in weir("script").stderr


@pytest.mark.parametrize("when", ["60K", "50ms", "signal"])
def test_each_part_stands_alone(when):
    with ticking("-g", "--switch-output", when) as (ticker, recorder):
        for count in range(1, 4):
            if when == "signal":
                ask(ticker)
                recorder.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(parts()) >= count)
        stop(recorder)
    assert not Path("perf.data").exists()
    assert len(parts()) == 4 if when == "signal" else len(parts()) >= 4
    everything = [number for part in parts() for number in numbers(part)]
    assert everything == list(range(len(everything)))

    late = [part for part in parts()[1:] if numbers(part)][-1]
    for event in events(SEEK, late):
        assert event["comm"] == "ticker"
        assert "tick" in [frame["symbol"] for frame in event["stack"]]
    assert perf("script", "-i", late).count(" tick+0x") == len(numbers(late))


def test_only_the_last_parts_are_kept():
    options = ("--switch-output=100K", "--switch-max-files=2", "-m", 1024)
    weir("record", *SEEKS, *options, NUMBERED, 10000)
    assert len(parts()) == 2 and all(part.stat().st_size < 120 * 1024 for part in parts())
    kept = numbers(parts()[0]) + numbers(parts()[1])
    assert kept == list(range(kept[0], 10000))
    assert {event["comm"] for event in events(SEEK, parts()[0])} == {"numbered"}
