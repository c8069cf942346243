"""Node's frames, against what the workload knows of itself and against V8's own profiler."""

import json
import re
import signal
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, WEIR, Program, conda, events, perf, run, started, weir
from watching import watching

pytestmark = [pytest.mark.live, pytest.mark.host]

SCENES = ROOT / "tests/workloads/node_scenes.js"
RUINS = Program("ruins_v8.c", "-shared", "-fPIC")
SAMPLES = ("-e", "cpu-clock", "-F", 1000, "-m", 4096, "--call-graph", "dwarf,49152")
TIERS = {
    "optimised": ([], 20000),
    "baseline": (["--always-sparkplug", "--no-opt", "--maglev-filter=none"], 4000),
    "interpreted": (["--jitless"], 2000),
}


@pytest.fixture(
    params=["system", *(pytest.param(n, marks=pytest.mark.extra) for n in range(18, 28, 2))]
)
def node(request):
    return "node" if request.param == "system" else conda(f"nodejs={request.param}") / "bin/node"


def record(node, *arguments, flags=()):
    """What the scene reports. weir is stopped first, so Node lives until all has been read."""
    with started(WEIR, "record", *SAMPLES, "--", node, *flags, SCENES, *arguments) as recorder:
        truth = json.loads(recorder.stdout.readline())
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        assert int(re.search(r"RssAnon:\s+(\d+)", status)[1]) < 300 << 10
        recorder.send_signal(signal.SIGTERM)
        recorder.wait(PATIENCE)
        assert "native frames" not in recorder.stderr.read()
    return truth


def own_frames(event):
    return [frame for frame in event["stack"] if frame.get("file") == str(SCENES)]


def functions(event):
    return [frame["symbol"] for frame in own_frames(event)]


def names(event):
    return [frame["symbol"] for frame in event["stack"]]


def main_thread():
    return [event for event in events() if event["tid"] == event["pid"]]


@pytest.mark.parametrize("tier", TIERS)
def test_samples_have_the_whole_tree_in_its_shares(node, tier):
    flags, rounds = TIERS[tier]
    truth = record(node, "tree", rounds, flags=flags)
    stacks = [functions(e) for e in main_thread() if truth["start"] < e["time_ns"] < truth["end"]]
    paths = [
        [*leaf, "spin", part, "tree", "(anonymous)"]
        for part in truth["spent"]
        for leaf in ([], ["step"])
    ]
    assert sum(stack in paths for stack in stacks) >= 0.95 * len(stacks) > 200
    assert sum(stack[:1] == ["step"] for stack in stacks) > 0.8 * len(stacks)
    known = {"cpu", "now", *paths[1], *paths[3]}
    assert {name for stack in stacks for name in stack} <= known
    share = truth["spent"]["render"] / sum(truth["spent"].values())
    assert sum("render" in stack for stack in stacks) / len(stacks) == pytest.approx(share, abs=0.1)


def test_names_and_lines_are_those_of_v8s_own_profiler(node):
    record(node, "kinds")
    run(node, "--cpu-prof", SCENES, "kinds")
    theirs = {
        (each["functionName"] or "(anonymous)", each["lineNumber"] + 1)
        for path in Path().glob("*.cpuprofile")
        for each in (node["callFrame"] for node in json.loads(path.read_text())["nodes"])
        if each["url"].endswith(SCENES.name)
    }
    recorded = events()
    ours = {(frame["symbol"], frame["line"]) for event in recorded for frame in own_frames(event)}
    busy = {"step", "spin", "total", "shop.inferred", "größe𠀀", "fetchAll", "recursion", "inWorker"}
    # V8 leaves out `step` if it was inlined before the first sample.
    assert {each for each in ours if each[0] in busy} == {e for e in theirs if e[0] in busy} | {
        ("step", 7)
    }
    assert {name for name, _ in ours} >= busy

    stacks = [functions(event) for event in recorded]
    assert ["step", "spin", "spinFor", "total", "shop.inferred", "größe𠀀", "fetchAll"] in stacks
    assert ["step", "spin", "spinFor", *501 * ["recursion"], "kinds"] in stacks
    frames = [frame for event in recorded for frame in event["stack"]]
    assert any(frame.get("file", "").startswith("node:") and frame.get("line") for frame in frames)


def test_freed_code_does_not_lend_its_name(node):
    spans = record(node, "churn", flags=["--expose-gc"])["spans"]
    named = [(e["time_ns"], name) for e in events() for name in names(e) if name in spans]
    assert len({name for _, name in named}) >= 3
    assert [name for time, name in named if not spans[name][0] < time < spans[name][1]] == []


def assert_collections_are_marked(spans):
    inside = [e for e in main_thread() if any(a < e["time_ns"] < b for a, b in spans)]
    assert sum("[gc]" in names(event) for event in inside) > 0.9 * len(inside) > 10
    assert any(functions(event)[:2] == ["tidy", "collections"] for event in inside)
    outside = [event for event in main_thread() if functions(event)[:1] == ["step"]]
    # Compiling it can take a turn at sweeping.
    assert sum("[gc]" in names(event) for event in outside) < len(outside) / 10


def test_a_collection_is_marked(node):
    assert_collections_are_marked(record(node, "collections", flags=["--expose-gc"])["spans"])


def test_a_running_node_is_read_though_v8_has_mapped_part_of_it_again(node):
    with started(node, "--expose-gc", SCENES, "ordered") as process:
        assert process.stdout.readline() == "ready\n"
        with watching("record", *SAMPLES, "-p", process.pid):
            print(file=process.stdin, flush=True)
            truth = json.loads(process.stdout.readline())
    assert_collections_are_marked(truth["spans"])


def test_ruins_cost_little_and_have_no_names(node):
    record(node, "ruins", RUINS, flags=["--single-threaded"])
    stacks = [event["stack"] for event in events() if event["comm"] == "ruins"]
    assert len(stacks) > 200
    assert sum("language" in stack[0] for stack in stacks) < 0.05 * len(stacks)


def test_every_view_has_the_frames():
    record("node", "tree", 20000)
    assert re.search(rf"\bspin \({SCENES}:\d+\)", weir("script").stdout)
    assert "tree;parse;spin;step " in weir("export", "--format=folded").stdout
    assert "parse > spin > step" in weir("report").stdout
    assert perf("script", "-G", "-F", "tid").count("\n") == len(events())


def test_frame_pointers_alone_get_one_note():
    result = weir("record", "-g", "--", "node", SCENES, "tree", 20000)
    assert result.stderr.count("need --call-graph dwarf") == 1


def test_doctor_names_the_version(node):
    major = run(node, "-p", "parseInt(process.versions.node)").stdout.strip()
    with started(node, "-e", "console.log(); process.stdin.resume()") as process:
        process.stdout.readline()
        assert f"Node {major} (V8 " in weir("doctor", "-p", process.pid).stdout
