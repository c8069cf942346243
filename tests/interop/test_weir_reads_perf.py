"""weir reads what perf writes, and what earlier releases of weir wrote."""

import collections
import gzip
import json
import re
from pathlib import Path

import pytest
from harness import ROOT, WEIR, WITH_TRACEFS, Program, events, run, weir

BURNER = Program("burner.c")
NUMBERED = Program("numbered.c")
FIXTURE = ROOT / "tests/fixtures/version-1.data"


def perf_record(*arguments, **options):
    usual = ("--no-buildid-cache", "--no-bpf-event", "-o", "perf.data")
    return run("perf", "record", *usual, *arguments, **options)


@pytest.mark.live
@pytest.mark.host
@pytest.mark.parametrize("options", ["", "-z -g", "-o -", "-z -o -", "--call-graph dwarf -z"])
def test_counts_per_function_agree_with_perf_report(options):
    recorded = perf_record("-e", "cpu-clock", *options.split(), BURNER, "100", encoding=None)
    if "-o" in options:
        Path("perf.data").write_bytes(recorded.stdout)
    flags = "--stdio -q -n --no-children -g none --no-inline --sort dso,symbol -i perf.data"
    report = run("perf", "report", *flags.split()).stdout
    rows = re.findall(r"% +(\d+) +(\S+) +\[.\] (\S+)", report)
    expected = {symbol: int(count) for count, where, symbol in rows if where == "burner"}

    lines = weir("script", "--json", "--no-inline").stdout.splitlines()
    stacks = [json.loads(line)["stack"] for line in lines]
    own = [stack for stack in stacks if stack[0]["object"] == str(BURNER)]
    assert len(stacks) == sum(int(count) for count, _, _ in rows)
    assert len(own) == sum(expected.values())
    assert collections.Counter(stack[0]["symbol"] for stack in own)["inner"] == expected["inner"]
    if "dwarf" in options or "-g" in options:
        chains = [[frame["symbol"] for frame in stack[:3]] for stack in own]
        assert chains.count(["inner", "outer", "main"]) > 0.9 * expected["inner"]


@pytest.mark.live
@pytest.mark.host
@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_tracepoints_from_several_cpus_come_in_order(output):
    command = ("perf", "record", "-N", "--no-bpf-event", "-e", "syscalls:sys_enter_lseek")
    written = run(
        *WITH_TRACEFS, *command, "-o", output, NUMBERED, 200, "hop", encoding=None
    ).stdout or Path(output).read_bytes()
    for data in (written, gzip.compress(written)):
        text = weir("script", "-i", "-", input=data, encoding=None).stdout.decode()
        offsets = re.findall(r"numbered .* syscalls:sys_enter_lseek: .*fd=777 offset=(\d+)", text)
        assert offsets == [str(number) for number in range(200)]


@pytest.mark.live
@pytest.mark.host
def test_a_cut_file_of_perf_gives_what_it_has():
    perf_record("-e", "cpu-clock", BURNER, "100")
    whole = [event["time_ns"] for event in events()]
    data = Path("perf.data").read_bytes()
    start, size = (int.from_bytes(data[at:][:8], "little") for at in (40, 48))
    Path("perf.data").write_bytes(data[: start + size - 1001])
    cut = [event["time_ns"] for event in events("cpu-clock")]
    assert set(cut) < set(whole) and len(cut) > len(whole) - 30
    assert "cut short" in weir("script").stderr


def test_the_first_format_version_still_opens():
    expected = FIXTURE.with_suffix(".jsonl").read_text().splitlines()
    found = events(path=FIXTURE)
    assert len(found) == len(expected)
    for event, line in zip(found, expected):
        assert event.items() >= json.loads(line).items()
    assert run("perf", "script", "-f", "-i", FIXTURE).stdout.count("bpf:fields: ") == 3


def test_the_second_format_version_still_opens():
    fixture = FIXTURE.with_name("version-2.data")
    expected = fixture.with_suffix(".jsonl").read_text().splitlines()
    for event, line in zip(events(path=fixture), expected, strict=True):
        assert event.items() >= json.loads(line).items()
    (study,) = json.loads(weir("report", "--json", "-i", fixture).stdout)["windows"]
    step = (study["suspects"] + study["leads"])[0]["chain"][0]
    assert (study["count"], step["mechanism"], step["function"]) == (6, "sleep", "app")


@pytest.mark.parametrize(
    "contents, reason",
    [
        (b"", "empty"),
        (b"#!/bin/sh\n" * 20, "not a perf.data file"),
        (b"2ELIFREP" + bytes(200), "big-endian"),
        (b"\x28\xb5\x2f\xfd" + bytes(200), "zstd"),
        (b"\x1f\x8b" + bytes(200), "gzip"),
        (b"PERFILE2\x68", "cut short"),
        (b"PERFILE2\x68" + bytes(23) + b"\xff" * 8 + bytes(100), "beyond its end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_recording_is_named_within_little_memory(contents, reason):
    Path("perf.data").write_bytes(contents)
    result = run("prlimit", f"--as={256 << 20}", WEIR, "script", status=1)
    assert reason in result.stderr and "perf.data" in result.stderr and not result.stdout


def test_a_missing_input_and_a_full_output_are_errors():
    assert "perf.data: No such file" in weir("script", status=1).stderr
    assert "directory" in weir("script", "-i", ".", status=1).stderr
    full = run("sh", "-c", '"$@" >/dev/full', "sh", WEIR, "script", "-i", FIXTURE, status=1)
    assert "No space left" in full.stderr
