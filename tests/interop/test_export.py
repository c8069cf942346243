"""The exports, read by the tools that they are for."""

import collections
import json
import re
import shutil
from pathlib import Path

import pytest
from browser import chromium
from harness import Program, events, run, weir
from stalls import MARKUP, ODD_THREAD, record_odd_names, report

pytestmark = [pytest.mark.live, pytest.mark.host]

EDGES = Program("window_edges.c")

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

# What the Performance panel of Chromium's developer tools does with a trace.
READ_TRACE = """
return import(location.href).then(async (Trace) => {
  const model = Trace.TraceModel.Model.createWithAllHandlers();
  await model.parse(JSON.parse(arguments[0]).traceEvents);
  const below = (node) => [node.entry.name, ...node.children.flatMap(below)];
  return [...model.parsedTrace().data.Renderer.processes.values()]
    .flatMap((process) => [...process.threads.values()])
    .map((thread) => [thread.name, [...thread.tree.roots].map(below)]);
});
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("export"))
        record_odd_names()
        return Path.cwd() / "perf.data"


@pytest.fixture(autouse=True)
def perf_data(own_folder, recorded):
    shutil.copy(recorded, "perf.data")


def samples_in(function):
    return sum(
        any(frame["symbol"] == function for frame in event["stack"])
        for event in events("cpu-clock") + events("cycles")
    )


def folded(*options):
    lines = weir("export", "--format", "folded", *options).stdout.split("\n")[:-1]
    return [(line.rpartition(" ")[0].split(";"), int(line.rpartition(" ")[2])) for line in lines]


def test_folded_stacks_keep_every_sample_and_frame():
    stacks = folded()
    assert sum(count for _, count in stacks) == report()["events"][0]["samples"]
    assert sum(count for frames, count in stacks if MARKUP in frames) == samples_in(MARKUP) > 0
    assert {frames[0] for frames, _ in stacks if MARKUP in frames} == {r"<b>a:b\nc</b>"}

    blocked = folded("--event", "offcpu-time")
    assert sum(time for _, time in blocked) == sum(e["period"] for e in events("offcpu-time"))
    assert any(
        r"serve;handle;cache:get\nnext_7;pthread_mutex_lock" in ";".join(frames)
        for frames, _ in blocked
    )


def test_the_flame_graph_script_reads_folded_stacks():
    drawn = run("perl", FLAMEGRAPH, "--minwidth=0", input=weir("export", "--format=folded").stdout)
    assert drawn.stderr == ""
    title = re.escape(MARKUP.replace("<", "(").replace(">", ")"))
    counts = re.findall(rf"<title>{title} \(([\d,]+) ", drawn.stdout)
    assert sum(int(count.replace(",", "")) for count in counts) == samples_in(MARKUP)


def test_pprof_reads_functions_and_labels():
    def pprof(*options):
        return run("go", "tool", "pprof", "-sample_index=samples", *options, "profile").stdout

    weir("export", "--format", "pprof", "-o", "profile")
    top = pprof("-top", "-symbolize=none")
    assert f"of {report()['events'][0]['samples']} total" in top
    assert re.search(rf" {samples_in(MARKUP)} +[\d.]+%  {re.escape(MARKUP)}\n", top)

    window = events("weir:window")[0]
    start, fields = window["fields"]["start_ns"], window["fields"]
    inside = [
        event
        for event in events(report()["events"][0]["name"])
        if event["tid"] == window["tid"] and start < event["time_ns"] <= window["time_ns"]
    ]
    focused = pprof("-top", "-nodefraction=0", f"-tagfocus=window_id=^{fields['id']}$")
    assert f"accounting for {len(inside)}," in focused
    tags = pprof("-tags")
    assert r": <b>a;b\nc</b>" in tags and ": ./server:handle" in tags and "window_label" in tags


def perfetto_events():
    """The events of an export, each with its time on the recording's clock as "ns"."""
    weir("export", "--format", "perfetto", "-o", "trace.json")
    whole = json.loads(Path("trace.json").read_text())
    origin = int(whole["otherData"]["origin_ns"])
    return [{**each, "ns": origin + round(each["ts"] * 1000)} for each in whole["traceEvents"]]


def test_perfetto_has_windows_as_slices_that_nest():
    trace = perfetto_events()
    assert min(event["ts"] for event in trace if event["ph"] != "M") < 1000
    slices = collections.defaultdict(list)
    for event in trace:
        if event["ph"] == "X":
            start = event["ns"]
            slices[event["tid"]].append((start, start + round(event["dur"] * 1000), event["cat"]))

    windows = [(start, end) for each in slices.values() for start, end, c in each if c == "window"]
    assert windows == [(e["fields"]["start_ns"], e["time_ns"]) for e in events("weir:window")]
    for each in slices.values():
        ends = []
        for start, end, _ in sorted(each, key=lambda it: (it[0], -it[1])):
            ends = [other for other in ends if other > start]
            assert not ends or end <= ends[-1]
            ends.append(end)
    assert sum("flow_in" in event for event in trace) >= 10
    assert sum(event["ph"] == "i" for event in trace) == len(events("syscalls:sys_enter_futex"))


def test_perfetto_gives_overlapping_windows_tracks_of_their_own():
    pair = ("--start", f"{EDGES}:begin", "--stop", f"{EDGES}:end", "--key", "arg1")
    weir("record", *pair, "--label", "str(arg2)", EDGES, "hand-over", 20)
    windows = [event for event in perfetto_events() if event["cat"] == "window"]
    begins, ends = ({e["id"]: e for e in windows if e["ph"] == phase} for phase in "be")
    assert len(windows) == 40 and len(begins) == len(ends) == 20

    assert {
        (begin["args"]["label"], begin["ns"], ends[id]["ns"])
        for id, begin in begins.items()
    } == {
        (window["fields"]["label"], window["fields"]["start_ns"], window["time_ns"])
        for window in events("weir:window")
    }


def test_perfetto_has_system_calls_decoded():
    weir("record", "-e", "%syscalls", "cat", "/no/such/file", status=None)
    calls = [(e["name"], e["args"]["text"]) for e in perfetto_events() if e["ph"] == "i"]
    (at,) = (i for i, (name, text) in enumerate(calls) if name == "openat" and "/no/such" in text)
    assert calls[at + 1][0] == "openat returns" and "= -1 ENOENT" in calls[at + 1][1]


def test_chromium_reads_the_perfetto_trace():
    trace = weir("export", "--format", "perfetto").stdout
    with chromium() as browser:
        browser.get("devtools://devtools/bundled/models/trace/trace.js")
        threads = dict(browser.execute_script(READ_TRACE, trace))

    (study,) = report()["windows"]
    windows = [names for names in threads["server"] if names[0] == "./server:handle"]
    assert len(windows) == study["kept"] + study["baseline"]["count"]
    assert sum("blocked" in names and "pthread_mutex_lock" in names for names in windows) >= 5
    assert any(MARKUP in names for names in threads[ODD_THREAD])
