"""Stock perf and samply read what weir writes."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest
from harness import Program, Scriptlet, conda, events, perf, run, weir

BURNER = Program("burner.c")
NUMBERED = Program("numbered.c")
EVERY_FIELD = Scriptlet("tests/scriptlets/every_field.c")
SEEKS = ("-e", "syscalls:sys_enter_lseek", "--filter", "fd == 777")

pytestmark = [pytest.mark.live, pytest.mark.host]


def test_a_channel_is_printed_by_field_name():
    weir("record", "-e", EVERY_FIELD, NUMBERED, 1)
    line = (
        "bpf:fields: number=0 wide=-5000000000 whole=-70000 small=-300 tiny=-4 yes={} mood=ANGRY "
        "negative_mood=BROKEN low=5 high=999999 minus=-9 triple=[1,-2,3] moods=[CALM,ANGRY] "
        "name=eightful peer_port=443 peer_host=here pointer=0xabcdef\n"
    )
    assert line.format(1) in perf("script")
    assert "seek 0" in perf("script")
    assert line.format("true") in weir("script").stdout
    assert "bpf:__bpf_stdout__: seek 0\n" in weir("script").stdout
    assert [event["fields"] for event in events("bpf:fields")] == [
        dict(
            number=0, wide=-5000000000, whole=-70000, small=-300, tiny=-4, yes=True, mood="ANGRY",
            negative_mood="BROKEN", low=5, high=999999, minus=-9, triple=[1, -2, 3],
            moods=["CALM", "ANGRY"], name="eightful", peer_port=443, peer_host="here",
            pointer="0xabcdef",
        )
    ]


def test_functions_and_the_header():
    weir("record", "-g", "-e", "cpu-clock", "-e", "sched:sched_process_exit", BURNER, 100)
    stacks = perf("script")
    assert re.search(r"inner\+0x\w+ \(.*burner\)\n.* outer\+0x.*\n.* main\+0x", stacks)
    assert re.search(r"do_exit\+0x\w+ \(\[kernel.kallsyms\]\)", stacks)
    assert stacks.count(" cpu-clock:") == len(events("cpu-clock"))
    assert "[.] inner" in perf("report", "--stdio")

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", BURNER).stdout)[1]
    assert f"{build_id} {BURNER}" in perf("buildid-list")
    assert "[kernel.kallsyms]" in perf("buildid-list")
    header = perf("report", "--header-only")
    for part in (os.uname().release, "record -g -e cpu-clock", "reference time", "nrcpus online"):
        assert part in header


@pytest.mark.parametrize("compression", [(), ("-z",), ("--compression-level=9",)])
@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_every_form(output, compression):
    count = 20000
    command = ("record", *compression, *SEEKS, "-m", 1024, "-o", output, NUMBERED, count)
    written = weir(*command, encoding=None).stdout or Path(output).read_bytes()
    assert (len(written) < 40 * count) == bool(compression)

    piped = {"input": written, "encoding": None} if output == "-" else {}
    stock = run("perf", "script", "-i", output, **piped)
    assert not stock.stderr
    offsets = re.findall(r"offset: 0x(\w+)", os.fsdecode(stock.stdout))
    assert [int(offset, 16) for offset in offsets] == list(range(count))
    assert not run("perf", "report", "--stdio", "-i", output, **piped).stderr

    for data in (written, gzip.compress(written, 1)):
        read = weir("script", "-i", "-", input=data, encoding=None)
        assert re.findall(rb"offset=(\d+)", read.stdout) == [b"%d" % n for n in range(count)]
        assert not read.stderr


@pytest.mark.extra
def test_samply_imports_a_recording():
    weir("record", "-g", "-e", "cpu-clock", "-e", "sched:sched_switch", BURNER, 100)
    samply = conda("samply=0.13") / "bin/samply"
    run(samply, "import", "--save-only", "-o", "profile.json", "perf.data")
    profile = json.loads(Path("profile.json").read_text())
    thread = next(thread for thread in profile["threads"] if thread["name"] == "burner")
    assert thread["samples"]["length"] >= len(events("cpu-clock")) > 0
    assert "burner" in [library["name"] for library in profile["libs"]]
