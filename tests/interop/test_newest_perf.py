"""Debian 13's newest perf and weir read each other's files."""

import os
import re

import pytest
from harness import ROOT, Program, debian13, events, run, weir

pytestmark = pytest.mark.live

BURNER = Program("burner.c")
NUMBERED = Program("numbered.c")
RECORD = ("record", "-N", "--no-bpf-event", "-o", "perf.data", "-e", "cpu-clock")


def newest_perf(*arguments, **options):
    program = os.environ.get("WEIR_NEWEST_PERF") or debian13("wrap", "linux-perf", "perf")
    return run(program, *arguments, **options)


@pytest.mark.extra
@pytest.mark.parametrize("form", [(), ("-z",), ("-o", "-")])
def test_perf_reads_weir_without_a_word(form):
    chosen = ("-e", "cpu-clock", "-e", ROOT / "examples/big_writes.c", "--call-graph", "dwarf")
    command = ("dd", "if=/dev/zero", "of=/dev/null", "bs=8k", "count=200", "status=none")
    written = weir("record", *chosen, *form, *command, encoding=None).stdout
    source = ("-i", "-" if written else "perf.data")
    for view in ("report", "--stdio"), ("script",):
        read = newest_perf(*view, *source, input=written, encoding=None)
        assert read.stderr == b""
    assert read.stdout.count(b"bytes=8192 fd=1 comm=dd") == 200


@pytest.mark.extra
@pytest.mark.parametrize("options", ["-g", "-z --call-graph dwarf"])
def test_weir_reads_perf(options):
    newest_perf(*RECORD, *options.split(), BURNER, 100)
    chains = [[frame["symbol"] for frame in event["stack"][:3]] for event in events()]
    assert len(chains) == len(newest_perf("script", "-F", "time").stdout.split())
    assert chains.count(["inner", "outer", "main"]) > len(chains) / 2


@pytest.mark.newest
def test_deferred_user_frames_join_their_samples():
    newest_perf(*RECORD, "-F", 200, "--call-graph", "fp,defer", NUMBERED, 300000)
    assert "CALLCHAIN_DEFERRED events" in newest_perf("report", "--stats").stdout
    assert "unknown type" not in weir("script").stderr

    def ends_in_kernel(addresses):
        return int(addresses[-1], 16) >> 63

    theirs = newest_perf("script", "-F", "ip", "--no-inline").stdout.strip().split("\n\n")
    ours = [[f["address"] for f in event["stack"]] for event in events()]
    # One number after the kernel's frames may be the cookie of a chain that never came.
    chains = [re.findall(r"\w+", each) for each in theirs]
    expected = sum(not ends_in_kernel(each[:-1] or each) for each in chains)
    assert len(ours) == len(theirs)
    assert sum(not ends_in_kernel(each) for each in ours) >= expected > 0
    assert any(ends_in_kernel(each[:1]) and not ends_in_kernel(each) for each in ours)
