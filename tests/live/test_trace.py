"""weir trace against what its workloads are known to do."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import WEIR, Program, Scriptlet, events, perf, run, started, wait_until, weir
from scripting import CALLS_32, IS_X86

pytestmark = pytest.mark.live

DECODED = Program("decoded_calls.c")
CALLER = Program("caller.c")
CLASSIC_SLEEP = Scriptlet("tests/scriptlets/classic_sleep.c")
GREETING = Scriptlet("tests/scriptlets/greeting.c")

LINE = re.compile(r" *(-?\d+\.\d{3}) \( *(?:(\d+\.\d{3}) ms)?\): (?:(?!LOST)(.+?)/(\d+) )?(.*)")
CONTINUED = "... [continued]: "


class Line(NamedTuple):
    time: float
    duration: float
    comm: str
    tid: str
    text: str
    frames: list


def parse(output):
    lines = []
    for row in output.split("\n")[:-1]:
        if row.startswith("\t"):
            lines[-1].frames.append(row.split()[1].split("+")[0])
        else:
            time, duration, *rest = LINE.fullmatch(row).groups()
            lines.append(Line(float(time), duration and float(duration), *rest, []))
    return lines


def trace(*arguments, **options):
    result = weir("trace", "-o", "trace.txt", *arguments, **options)
    return parse(Path("trace.txt").read_text()), result


def finished(lines):
    """The text of each line, with a call that was split as if it had not been."""
    return [line.text.removeprefix(CONTINUED) for line in lines if not line.text.endswith(" ...")]


def calls(*arguments):
    return [text for text in finished(trace(*arguments)[0]) if text[:3] not in ("+++", "---")]


def names(texts):
    return [text.split("(")[0] for text in texts]


def test_each_decoder_prints_the_line_that_the_workload_expects():
    lines, result = trace("--", DECODED)
    shown = finished(line for line in lines if line.tid == lines[0].tid)
    assert shown[0].startswith(f'execve(filename: "{DECODED}", argv: ["')
    assert [line.time for line in lines] == sorted(line.time for line in lines)
    expectations = result.stdout.splitlines()
    assert len(expectations) > 50
    for expected in expectations:
        pattern = ".*".join(map(re.escape, expected.split("{*}")))
        found = [i for i, text in enumerate(shown) if re.fullmatch(pattern, text)]
        assert found, "\n".join([expected, *(text for text in shown if text[:7] == expected[:7])])
        del shown[: found[0] + 1]


@pytest.mark.host
def test_json_has_one_object_for_each_call():
    result = weir("trace", "--json", "-y", "--", DECODED)
    objects = [json.loads(line) for line in result.stderr.splitlines()]
    assert [each["time_ns"] for each in objects] == sorted(each["time_ns"] for each in objects)
    made = [each["fields"] for each in objects if each["event"] == "syscall"]
    created, refused = [call for call in made if call["name"] == "openat"][-2:]
    assert created.pop("duration_ns") > 0 and created.pop("start_ns") > 0
    assert created == {
        "name": "openat",
        "args": {
            "dfd": "AT_FDCWD",
            "filename": "file",
            "flags": "O_RDWR|O_CREAT|O_EXCL|O_CLOEXEC",
            "mode": "0640",
        },
        "ret": 3,
        "ret_path": str(Path("file").resolve()),
        "errno": None,
    }
    assert (refused["ret"], refused["errno"]) == (-1, "ENOENT")
    assert refused["args"]["filename"] == '\033[2J\\xff"é'
    by_name = {call["name"]: call for call in reversed(made)}
    assert by_name["write"]["cut"] and "cut" not in by_name["writev"]
    assert by_name["pselect6"]["args"]["inp"] == [6]
    assert by_name["pselect6"]["args"]["inp_after"] == []
    assert (made[-1]["name"], made[-1]["ret"]) == ("exit_group", None)
    assert (objects[-1]["event"], objects[-1]["fields"]) == ("weir:exit", {"status": 0})


def test_memory_that_was_never_touched_is_read_again_or_marked():
    shown = calls("-e", "openat,write,execve", "--", CALLER, "untouched")
    assert any(text.startswith('openat(dfd: AT_FDCWD, filename: "/a/cold/path"') for text in shown)
    assert any(text.startswith("write(fd: -1, buf: <unreadable 0x") for text in shown)
    expected = 'execve(filename: "/bin/true", argv: ["true", "cold argument"]'
    assert any(text.startswith(expected) for text in shown)


@pytest.mark.skipif(not IS_X86, reason="only x86-64 has a table for 32-bit tasks")
def test_a_32_bit_program_has_its_own_names_and_layouts():
    lines, result = trace("-e", "writev,nanosleep,stat64,execve", "--", CALLS_32)
    inode, size = result.stdout.split()
    vectors, sleep, status, execute = finished(lines)[-5:-1]
    assert 'vec: [{iov_base: "ab", iov_len: 2}, {iov_base: "c", iov_len: 1}]' in vectors
    assert sleep == "nanosleep(rqtp: {tv_sec: 0, tv_nsec: 7}, rmtp: NULL) = 0"
    assert re.match(rf"stat64\(.*S_IFREG.*st_size: {size}, .*st_ino: {inode}}}\) = 0", status)
    assert execute.startswith('execve(filename: "/nothing", argv: ["a", "b"], envp: NULL) = -1')


@pytest.mark.host
def test_an_exec_by_another_thread_returns_under_the_process_id():
    lines, _ = trace("-e", "execve", "--", CALLER, "thread-exec")
    entry, end = [line for line in lines if '"/bin/true", argv: ["true"]' in line.text]
    assert entry.text.endswith(" ...") and end.text.endswith(" = 0")
    assert entry.tid != end.tid == lines[0].tid


@pytest.mark.host
@pytest.mark.parametrize(
    "selection, expected",
    [
        (["-e", "mkdir*,fsync"], {"mkdir", "fsync"}),
        (["--ev", "trace=pipe2,?no_such_call", "--event", "syscall:chdir"], {"pipe2", "chdir"}),
        (["-e", "%file,!openat,execve,%stat"], {"access", "mkdir", "chdir", "unlink"}),
        (["-e", "trace=memory", "-e", "!m*"], {"brk"}),
        (["-e", "!%memory,%file,%desc,%process,set*,rseq,arch*,prlimit64,getrandom"], set()),
        (["-e", "%file", "--failure"], {"access"}),
        (["-e", "%desc", "--filter", "fd == 3 && retval == 1"], {"write"}),
        (["-e", "mmap", "--filter", "fd < 0"], {"mmap"}),
        (["-e", "openat", "--filter", "(flags & O_ACCMODE) != O_RDONLY"], {"open"}),
        (["-e", "trace=stat,fsync"], {"fsync"}),
        (["-e", "chdir", "--filter", "pid == 0", "-e", "fsync"], {"fsync"}),
    ],
)
def test_selection(selection, expected):
    shown = names(calls(*selection, "--", CALLER, "files"))
    assert {re.sub("^f(access)at$|at$", r"\1", name) for name in shown} == expected


def test_filters_and_outcomes_choose_among_calls_of_one_name():
    arguments = ["-e", "lseek", "--filter", "offset % 10 == 0", "-e", "close", "--success"]
    shown = calls(*arguments, "--", CALLER, "flood", 35)
    assert [text.split()[-1] for text in shown if "lseek" in text] == ["10", "20", "30"]
    assert "close(fd: 3) = 0" in shown


@pytest.mark.host
def test_only_slow_calls_are_shown_and_each_on_one_line():
    lines, _ = trace("--duration", "90ms", "--call-graph", "dwarf", "--", CALLER, "sleep")
    assert all(line.duration >= 90 for line in lines[:-1])
    (sleep,) = [line for line in lines if line.text.startswith("clock_nanosleep(")]
    assert "tv_nsec: 100000000" in sleep.text and {"request", "main"} <= set(sleep.frames)


def test_a_path_is_followed_by_name_and_by_descriptor():
    wanted = Path("folder/wanted").resolve()
    shown = calls("-P", "folder/wanted", "-P", wanted, "--", CALLER, "files")
    assert names(shown)[:3] == ["openat", "write", "close"] and len(shown) == 4
    assert shown[0].endswith(f"= 6<{wanted}>") and '"folder/wanted"' in shown[3]


def test_descriptors_have_their_paths():
    shown = "\n".join(calls("-y", "--success", "-e", "%desc", "--", CALLER, "files"))
    assert f'write(fd: 3<{Path.cwd()}/other>, buf: "o"' in shown
    assert re.search(r'write\(fd: 5<pipe:\[\d+\]>, buf: "p"', shown)
    assert f"close(fd: 6<{Path.cwd()}/folder/wanted>) = 0" in shown
    assert f"fsync(fd: 3<{Path.cwd()}/other (deleted)>) = 0" in shown


@pytest.mark.host
@pytest.mark.parametrize("limit, shown", [(0, '""...'), (3, '"abc"...'), (5000, None)])
def test_the_string_limit(limit, shown):
    text = "abc" * 1000
    (line,) = calls("-s", limit, "-e", "write", "--", "printf", text)
    assert line == f"write(fd: 1, buf: {shown or json.dumps(text)}, count: 3000) = 3000"


@pytest.mark.host
def test_a_task_name_cannot_drive_the_terminal():
    lines, _ = trace("-e", "exit_group", "--", CALLER, "rename")
    assert lines[0].comm == r"\x1b]0;\xc2\x9b\xff\n"


@pytest.mark.host
def test_colour_is_for_terminals():
    master, terminal = pty.openpty()
    command = [WEIR, "trace", "-o", "-", "-e", "exit_group", "--", "true"]
    subprocess.run(command, stdout=terminal, env={"PATH": os.defpath}, check=True)
    assert b"\033[" in os.read(master, 4096)
    os.close(master), os.close(terminal)
    assert "exit_group(" in (plain := run(*command).stdout) and "\033" not in plain


@pytest.mark.host
def test_a_call_that_blocks_is_shown_while_it_does_and_its_end_stands_alone():
    with started(WEIR, "trace", "-e", "read", "--filter", "fd == 0", CALLER, "block") as tracer:
        assert re.search(r"read\(fd: 0, buf: 0x\w+, count: 64\) \.\.\.$", tracer.stderr.readline())
        rest = tracer.communicate("wake\n")[1]
    assert parse(rest)[0].text == CONTINUED + r'read(fd: 0, buf: "wake\n", count: 64) = 5'


def test_attaching_shows_the_call_that_a_process_is_stuck_in():
    with started(CALLER, "block") as target:
        target.stdout.readline()
        wait_until(lambda: Path(f"/proc/{target.pid}/stat").read_text().split()[2] == "S")
        with started(WEIR, "trace", "-p", target.pid) as tracer:
            assert re.search(r"read\(fd: 0, .* \.\.\.$", tracer.stdout.readline())
            target.communicate("wake\n")
            assert [line.text for line in parse(tracer.stdout.read())] == [
                CONTINUED + r'read(fd: 0, buf: "wake\n", count: 64) = 5',
                "exit_group(error_code: 0) = ?",
                "+++ exited with 0 +++",
            ]


def test_losses_are_counted_and_pair_nothing_wrongly():
    count = 20000
    command = ["trace", "-m", "1", "-e", "lseek", "--json", "--", CALLER, "flood", count]
    objects = [json.loads(line) for line in weir(*command).stderr.split("\n") if "{" in line]
    lost = Counter()
    for each in objects:
        if each["event"] == "weir:lost":
            lost[each["fields"]["channel"]] += each["fields"]["count"]
    made = [each["fields"] for each in objects if each["event"] == "syscall"]
    returned = [call for call in made if call["ret"] is not None]
    assert all(call["ret"] == call["args"]["offset"] for call in returned)
    assert len({call["args"]["offset"] for call in made}) == len(made)
    assert len(returned) + lost["weir:syscall_exit"] == count


@pytest.mark.host
def test_a_reader_that_cannot_keep_up_is_told_what_it_missed():
    count = 600000
    command = [WEIR, "trace", "-m", "16", "-e", "lseek", "--", "sh", "-c"]
    with started(*command, f"{CALLER} flood {count}; echo done") as tracer:
        assert tracer.stdout.readline() == "done\n"
        output = tracer.stderr.read()
    losses = re.findall(r"\): LOST (\d+) events? of weir:syscall_exit on CPU \d+\n", output)
    assert losses and sum(map(int, losses)) + output.count("SEEK_SET) = ") == count


@pytest.mark.host
@pytest.mark.parametrize("ending", ["interrupt", "close"])
def test_a_flood_ends_though_nobody_reads_it(ending):
    with started(WEIR, "trace", "-o", "-", "--", CALLER, "flood", 0) as tracer:
        while "lseek" not in tracer.stdout.readline():
            pass
        if ending == "interrupt":
            wait_until(lambda: "pipe_write" in Path(f"/proc/{tracer.pid}/wchan").read_text())
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait(30) == 128 + signal.SIGINT
            assert "the output was behind" in tracer.stderr.read()
        else:
            tracer.stdout.close()
            assert (tracer.wait(30), tracer.stderr.read()) == (0, "")


@pytest.mark.host
def test_a_flood_ends_though_its_terminal_is_slow():
    master, terminal = pty.openpty()
    with started(WEIR, "trace", "-o", "-", "--", CALLER, "flood", 0, stdout=terminal) as tracer:
        os.set_blocking(master, False)

        def read_a_little():
            with contextlib.suppress(BlockingIOError):
                return os.read(master, 1000)
            return b""

        wait_until(lambda: b"lseek" in read_a_little())
        for _ in range(20):
            wait_until(read_a_little)
            time.sleep(0.01)
        tracer.send_signal(signal.SIGINT)
        wait_until(lambda: read_a_little() is not None and tracer.poll() is not None)
        assert "the output was behind" in tracer.stderr.read()
    os.close(master), os.close(terminal)


def summary_of(text):
    rows = [line.split() for line in text.splitlines()]
    assert rows[0] == "syscall calls errors total(ms) mean(us) p99(us) max(us)".split()
    return {name: [float(cell) for cell in cells] for name, *cells in rows[1:]}


def test_the_summary_counts_and_times_each_call():
    script = f"{CALLER} flood 5000; {CALLER} sleep"
    table = summary_of(weir("trace", "--summary", "--", "sh", "-c", script).stderr)
    assert table["lseek"][:2] == [5000, 0] and table["close"][1] == 2
    count, _, total, mean, p99, longest = table["clock_nanosleep"]
    assert count == 1 and total >= 100 and mean == longest == pytest.approx(p99, rel=0.07)
    assert table.pop("total")[0] == sum(row[0] for row in table.values())


@pytest.mark.host
def test_a_recording_replays_as_the_live_view_and_opens_in_other_tools():
    def without_numbers(texts):
        return [re.sub(r"0x\w+|\d{3,}", "N", text) for text in texts]

    live = finished(trace("--", CALLER, "sleep")[0])
    weir("record", "-e", "%syscalls", "-g", "--", CALLER, "sleep")
    replayed = parse(weir("trace", "-i", "perf.data").stdout)
    assert names(finished(replayed)) == names(live)
    assert without_numbers(finished(replayed))[-5:] == without_numbers(live)[-5:]
    assert all(line.frames for line in replayed[2:-1])

    assert [each["fields"]["name"] for each in events("syscall")] == names(live)[:-1]
    assert "close(fd: 1000) = -1 EBADF" in weir("script").stdout
    assert "'weir trace -i FILE'" in " ".join(weir("report").stdout.split())
    assert perf("script").count("weir:syscall_entry:") == len(live) - 1
    assert "weir:syscall_exit" in perf("report", "--stdio")

    failed = parse(weir("trace", "-i", "perf.data", "-e", "close", "-Z").stdout)
    assert [line.text[:15] for line in failed[:-1]] == ["close(fd: 1000)", "close(fd: 2000)"]
    table = summary_of(weir("trace", "-i", "perf.data", "-c").stdout)
    assert table["close"][:2] == [names(live).count("close"), 2]


def closed_descriptors(lines):
    found = (re.match(r"close\(fd: (\d{4})", text) for text in finished(lines))
    return [int(match[1]) for match in found if match]


def test_a_threshold_keeps_the_calls_of_slow_requests_alone():
    window = ["--window", f"{CALLER}:request", "--slower-than", "300ms"]
    lines, result = trace(*window, "--", CALLER, "requests")
    took = dict(map(int, line.split()) for line in result.stdout.splitlines())
    shown = closed_descriptors(lines)
    assert {1007, 2007, 1027, 2027, 1047, 2047} <= set(shown)
    assert "uretprobe" not in names(finished(lines))
    assert all(fd < 3000 and took[fd % 1000] >= 300e6 for fd in shown)


@pytest.mark.host
def test_the_gate_lets_only_the_calls_in_windows_through():
    lines, _ = trace("-e", "close", "--window", f"{CALLER}:request", "--", CALLER, "requests")
    assert closed_descriptors(lines) == [base + i for i in range(50) for base in (1000, 2000)]


@pytest.mark.host
def test_other_events_come_between_the_halves_of_a_call():
    probes = f"{CALLER}:request,{CALLER}:request%return,timer:hrtimer_start"
    lines, _ = trace("-e", "clock_nanosleep", "-e", GREETING, "-e", probes, "--", CALLER, "sleep")
    expected = [
        r"perf_bpf_probe:request: \([0-9a-f]+\) number=0 pause=100000",
        r"clock_nanosleep\(.* \.\.\.",
        r"__bpf_stdout__: hello from the kernel",
        r"\.\.\. \[continued\]: clock_nanosleep\(.*\) = 0",
        r"perf_bpf_probe:request__return: \([0-9a-f]+ <- [0-9a-f]+\).*",
    ]
    text = "\n".join(line.text for line in lines)
    assert re.search(r"\n(.*\n)*".join(expected), text) and "\ntimer:hrtimer_start: " in text


@pytest.mark.guest
def test_a_classic_scriptlet_inside_a_sleep_has_stacks_down_to_main():
    selection = ["-e", "clock_nanosleep", "-e", CLASSIC_SLEEP, "--call-graph", "dwarf"]
    lines = trace(*selection, "--", CALLER, "sleep")[0][:-1]
    expected = [
        r"clock_nanosleep\(.* \.\.\.",
        "__bpf_stdout__: going to sleep",
        r"perf_bpf_probe:func_begin: \(ffff\w+\)",
        "__bpf_stdout__: awake again",
        r"perf_bpf_probe:func_end: \(ffff\w+ <- ffff\w+\)",
        r"\.\.\. \[continued\]: clock_nanosleep\(.*\) = 0$",
    ]
    for line, pattern in zip(lines, expected, strict=True):
        assert re.match(pattern, line.text) and "main" in line.frames


@pytest.mark.guest
def test_every_write_on_the_machine_through_a_pipeline_does_not_feed_back():
    command = "sh -c 'echo marker >/dev/null; sleep 3'"
    rest = r"cat | xargs -d '\n' -n1 /bin/echo | tee"
    lines = parse(run("sh", "-c", f"{WEIR} trace -a -e write -o - {command} | {rest}").stdout)
    assert any('"marker\\n"' in line.text for line in lines)
    assert not [line for line in lines if line.comm in ("cat", "echo", "tee", "weir")]


@pytest.mark.guest
def test_the_program_behind_the_terminal_is_not_traced_either():
    run("sh", "-c", "mkdir -p /dev/pts; mountpoint -q /dev/pts || mount -t devpts pts /dev/pts")
    relay = "import pty, sys; pty.spawn(sys.argv[1:])"
    command = [WEIR, "trace", "-a", "-e", "write", "--", "sh", "-c", "echo marker; sleep 1"]
    output = run(sys.executable, "-c", relay, *command).stdout
    assert '"marker\\n"' in output and "python" not in output


def test_the_largest_programs_pass_the_verifier():
    options = ["-s", "100000", "-P", "/bin/true", "-z", "--call-graph", "dwarf"]
    (shown,) = calls(*options, "--", "/bin/true", "x" * 5000)
    assert shown.startswith(f'execve(filename: "/bin/true", argv: ["/bin/true", "{"x" * 5000}"]')


@pytest.mark.host
def test_a_call_that_never_came_is_said_with_those_that_did():
    said = trace("-e", "nanosleep,close", "--", CALLER, "sleep")[1].stderr
    assert said == "weir: nanosleep was never called; similar calls that were: clock_nanosleep\n"


@pytest.mark.host
@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-e", "opnat"], "did you mean 'openat'?"),
        (["-e", "trace=raed"], "did you mean 'read'?"),
        (["-e", "%files"], "the classes are %syscalls"),
        (["-e", "zz*"], "no system call matches 'zz*'"),
        (["-e", "signal=none"], "takes only trace="),
        (["-z", "-Z"], "exclude each other"),
        (["--duration", "5"], "unit"),
        (["-e", "read", "--filter", "cuont > 1"], "cuont"),
        (["-e", "read/period=2/"], "take only the terms"),
        (["-o", "no/such/folder"], "cannot write"),
        (["-i", "perf.data"], "cannot take a command"),
    ],
)
def test_bad_input_is_refused_before_the_command_starts(arguments, message):
    assert message in weir("trace", *arguments, "--", "touch", "ran", status=125).stderr
    assert not Path("ran").exists()
