"""Go's names, lines and inlined calls, which stripping does not change."""

import json
import random
import re
from pathlib import Path

import pytest
from golang import builds, go_fixture, newer_builds
from harness import assert_in_every_view, events, private_copy, weir

pytestmark = pytest.mark.live
host = pytest.mark.host

STRIP = "-ldflags=-s -w"
STRIPPED = go_fixture("call_tree.go", STRIP)
PROGRAMS = [
    builds("call_tree.go", STRIP, name="stripped"),
    builds("call_tree.go", name="whole", marks=host),
    builds("call_tree.go", STRIP, "-buildmode=pie", name="pie", marks=host),
    *newer_builds("call_tree.go", STRIP),
]


def user_frames(sample):
    return [frame for frame in sample["stack"] if frame.get("language") == "go"]


def places(frames):
    """Releases differ in whether their own stacks show a generic function's shape."""
    return [(re.sub(r"\[.*\]", "", f["symbol"]), f["file"], f["line"]) for f in frames]


def samples_under(leaf, samples):
    """The Go frames of each sample in LEAF, from its caller outwards."""
    for frames in map(user_frames, samples):
        names = [frame["symbol"] for frame in frames]
        if leaf in names:
            yield frames[names.index(leaf) + 1 :]


@host
@pytest.mark.parametrize("call_graph", ["dwarf", "fp"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_stacks_are_those_that_the_runtime_sees(program, call_graph):
    options = ("-e", "cpu-clock", "-F", 499, "--call-graph", call_graph)
    leaves = json.loads(weir("record", *options, "--", program()).stdout)
    samples = events("cpu-clock")
    for name, leaf in leaves.items():
        is_whole = [
            stack[0]["symbol"] == "main.measure" and places(stack[1:]) == places(leaf["callers"])
            for stack in samples_under(name, samples)
        ]
        # With frame pointers, a caller is missed until weir has read the new process's table.
        first = is_whole.index(True)
        assert first < len(is_whole) * 2 / 3 and sum(is_whole) >= 0.9 * len(is_whole[first:])
    times = [leaf["time"] for leaf in leaves.values()]
    counts = [len(list(samples_under(name, samples))) for name in leaves]
    assert counts[0] / sum(counts) == pytest.approx(times[0] / sum(times), abs=0.1)
    inner = [frames[:2] for frames in map(user_frames, samples) if len(frames) > 1]
    mixing = [frames for frames in inner if frames[0]["symbol"] == "main.mix"]
    assert mixing and all(a["inlined"] and b["symbol"] == "main.compute" for a, b in mixing)
    assert "main.(*shop).checkout;main.price;" in weir("export", "--format", "folded").stdout
    assert "main.price" not in weir("script", "--no-inline").stdout
    assert_in_every_view("main.measure")


@pytest.mark.parametrize("program", [PROGRAMS[0], *PROGRAMS[3:]])
def test_probes_find_functions_and_their_inlined_copies(program):
    path = program()
    names = ("main.measure", "main.measure%return", "main.price")
    probes = [word for name in names for word in ("-e", f"{path}:{name}")]
    result = weir("record", *probes, "--", path)
    assert "main.price exists only inlined" in result.stderr
    hits = [event["event"].split(":")[1] for event in events()]
    assert hits == ["main_price"] + ["main_measure", "main_measure__return"] * 2


@host
def test_a_recording_reads_the_same_without_the_program():
    path = private_copy(STRIPPED.built)
    weir("record", "-e", "cpu-clock", "-F", 199, "-g", "--switch-output", "300ms", "--", path)
    views = [("script", "--json"), ("report",), ("export", "--format", "folded")]
    parts = sorted(Path().glob("perf.data*"))
    before = [weir(*view, "-i", part).stdout for view in views for part in parts]
    path.unlink()
    assert [weir(*view, "-i", part).stdout for view in views for part in parts] == before
    assert len(parts) > 1 and all("main.measure" in text for text in before[:2])


@host
def test_a_later_release_has_names_and_one_note():
    path = private_copy(STRIPPED.built)
    path.write_bytes(re.sub(rb"go1\.\d\d", b"go1.99", path.read_bytes()))
    result = weir("record", "-e", "cpu-clock", "-F", 199, "-g", "--", path)
    assert result.stderr.count("weir knows 64-bit programs of Go 1.19 to") == 1
    assert ";main.compute " in weir("export", "--format", "folded").stdout


@host
def test_damaged_tables_cost_only_names():
    path = private_copy(STRIPPED.built)
    sound = path.read_bytes()
    start = sound.index(b"\xff\xff\xff\0\0\x01\x08") - 1
    for seed in range(8):
        chance, damaged = random.Random(seed), bytearray(sound)
        for _ in range(20000):
            damaged[chance.randrange(start + 72, start + 400000)] = chance.randrange(256)
        Path(path).write_bytes(damaged)
        assert weir("list", f"{path}:", status=None).returncode in (0, 1, 2)
        probing = weir("stat", "-e", f"{path}:main.price", "--", "true", status=None)
        assert probing.returncode == 0 or probing.returncode > 0 and "weir: " in probing.stderr
