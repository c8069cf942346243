"""The scriptlets in examples/, on real programs."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT, WEIR, Program, Scriptlet, events, private_copy, run, weir
from scripting import WRITE, fields, on_lseek, refusal, saved

pytestmark = pytest.mark.live

BIG_WRITES = Scriptlet("examples/big_writes.c")
WRITE_GAPS = Scriptlet("examples/write_gaps.c")
TCP_STATISTICS = Scriptlet("examples/tcp_statistics.c")
FAULTS_IN_FUNCTION = Scriptlet("examples/faults_in_function.c")
WIRED_COUNTER = Scriptlet("tests/scriptlets/wired_counter.c")
CONNECTIONS = Program("connections.c")
FAULTER = Program("faulter.c")


@pytest.mark.host
def test_large_writes_of_tar():
    weir("record", "-e", BIG_WRITES, "--", private_copy("tar"), "cf", "out", "-C", ROOT, "include")
    written = fields(events(), "bpf:big_writes")

    assert sum(write["bytes"] for write in written) == Path("out").stat().st_size
    assert {write["comm"] for write in written} == {"tar"}


@pytest.mark.host
def test_time_between_the_writes_of_dd():
    copy = [private_copy("dd"), "if=/dev/zero", "of=/dev/null", "count=200", "status=none"]
    said = weir("record", "-e", WRITE_GAPS, "--", *copy).stderr
    first, *others = events("bpf:gaps")

    assert len(others) == 199 and "gap_ns: count 199 " in said
    assert first["fields"] == {"since_last_ns": 0, "bytes": 512, "fd": 1}
    # The program reads the clock between the previous record's stamp and its own.
    second_on = sum(event["fields"]["since_last_ns"] for event in others[1:])
    assert others[-2]["time_ns"] - others[0]["time_ns"] < second_on
    assert second_on < others[-1]["time_ns"] - first["time_ns"]


@pytest.mark.host
def test_sampling_only_while_xz_is_in_its_library():
    xz = private_copy("xz")
    library = private_copy(re.search(r"liblzma\S* => (\S+)", run("ldd", xz).stdout)[1])
    Path("input").write_bytes(WEIR.read_bytes()[: 1 << 20])
    scriptlet = [ROOT / "examples/inside_function.c", "--define", f'FUNCTION="{library}:lzma_code"']
    busy = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
    script = f"{busy}; LD_LIBRARY_PATH=. {xz} -T1 input; {busy}"
    weir("record", "-e", *scriptlet, "--", "sh", "-c", script)

    is_inside, inside, outside = False, [], []
    for event in events():
        if event["event"].startswith("perf_bpf_probe:"):
            is_inside = event["event"].endswith(":enter")
        else:
            (inside if is_inside else outside).append(event)
    in_library = [event for event in inside if event["stack"][0].get("object") == str(library)]
    assert len(in_library) > len(inside) / 2 > 10
    # The gate opens just before the entry is stamped.
    assert len(outside) <= 2 + len(inside) / 20
    assert {event["comm"] for event in inside + outside} == {"xz"}


def check_collectors(printed, connections, writes):
    assert fields(connections, "bpf:connections") == list(map(json.loads, printed.splitlines()))
    assert len(printed.splitlines()) == 6
    assert fields(writes, WRITE, "count") == [len(printed)]


@pytest.mark.host
def test_tcp_statistics_beside_another_scriptlet():
    both = ["-e", TCP_STATISTICS, "-e", BIG_WRITES, "--set", "at_least=1"]
    printed = weir("record", *both, "--", CONNECTIONS, 3).stdout
    recorded = events()

    check_collectors(printed, recorded, recorded)


@pytest.mark.host
def test_tcp_statistics_beside_another_recording():
    inner = [WEIR, "record", "-q", "-o", "inner", "-e", BIG_WRITES, "--set", "at_least=1"]
    printed = weir("record", "-e", TCP_STATISTICS, "--", *inner, "--", CONNECTIONS, 3).stdout

    check_collectors(printed, events(), events(path="inner"))


@pytest.mark.guest
def test_counters_agree_with_getrusage():
    wired = ["-e", "page-faults/name=pf/", "-e", f"{WIRED_COUNTER}/map:faults.event=pf/"]
    printed = weir("record", "-e", FAULTS_IN_FUNCTION, *wired, "--", FAULTER).stdout
    recorded = events()

    # The first call also faults in the page that the kernel runs probed instructions in.
    truth = list(map(int, printed.split()))[1:]
    assert truth == [100, 200, 300]
    assert fields(recorded, "bpf:calls", "faults")[1:] == truth
    assert list(map(int, fields(recorded, "bpf:printk", "text")))[1:] == truth


@pytest.mark.host
def test_a_counter_that_cannot_count_is_an_error():
    def counting(event):
        body = "u64 count; return weir_counter(counter, &count);"
        return saved(on_lseek(body, f'WEIR_COUNTER(counter, "{event}");'))

    assert "did you mean page-faults?" in refusal("-e", counting("page-fault"))
    if weir("record", "-e", "cycles", "-o", "tried", "--", "true", status=None).returncode:
        assert "cycles" in refusal("-e", counting("cycles"))
