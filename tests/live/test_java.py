"""Java's frames, against what the VM itself says of a workload's stacks."""

import collections
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    ROOT,
    WEIR,
    Fixture,
    Program,
    assert_in_every_view,
    conda,
    events,
    peak_memory,
    recording,
    started,
    weir,
)
from servers import HttpClient, free_port, serving
from staging import causes, mechanisms, step_of
from watching import watching

pytestmark = [pytest.mark.live, pytest.mark.host]

DEBIAN = Path("/usr/lib/jvm/default-java")
BUILD = '"$0"/bin/javac --release 17 -d "$2.d" "$1" && "$0"/bin/jar cf "$2" -C "$2.d" .'


def jar(name):
    source = ROOT / "tests/workloads" / f"{name}.java"
    return Fixture(source, f"{name}.jar", lambda to: ["sh", "-c", BUILD, DEBIAN, source, to])


SCENES, CHORES = jar("Scenes"), jar("Chores")
RUINED = Program("ruined_jvm.c")
SAMPLING = ("-e", "cpu-clock", "-F", 997, "--call-graph", "dwarf")
NEWER = [pytest.param(version, marks=pytest.mark.extra) for version in (21, 25)]
NO_INLINING = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Scenes*::*")
MODES = {
    "default": (),
    "interpreted": ("-Xint",),
    "c1": ("-XX:TieredStopAtLevel=1", "-Xbatch"),
    "c2": ("-XX:-TieredCompilation", "-Xbatch", *NO_INLINING),
    "inlined": ("-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Scenes::*",
                "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"),
}  # fmt: skip


def home(version):
    return DEBIAN if version == 17 else conda(f"openjdk={version}") / "lib/jvm"


@pytest.fixture(params=[17, *NEWER])
def version(request):
    return request.param


def java(version, scene, *flags):
    return (home(version) / "bin/java", "-Xmx256m", *flags, "-cp", SCENES.built, "Scenes", scene)


def play(version, scene, *flags, options=SAMPLING):
    """The words of each line that the scene printed."""
    said = weir("record", *options, "--", *java(version, scene, *flags)).stdout
    return [line.split() for line in said.splitlines()]


def samples(comm="scene"):
    return [event for event in events("cpu-clock") if event["comm"].startswith(comm)]


def symbols(event):
    return [frame["symbol"] for frame in event["stack"]]


def methods(event):
    """As Java prints them, but the innermost has no line, as it varies."""
    frames = [f for f in event["stack"] if f.get("language") == "java" and f["symbol"]]
    return [frame["symbol"] for frame in frames[:1]] + [
        f"{frame['symbol']}:{frame.get('line')}" for frame in frames[1:]
    ]


def true_stacks(said):
    """By name, each stack in which the scene spins."""
    return {words[1]: ["Scenes.spin", *words[4:]] for words in said if words[0] == "stack"}


def is_part_of(stack, true):
    """Whether it has only methods of the true stack, in their order."""
    remaining = (name.split(":")[0] for name in true)
    return all(name.split(":")[0] in remaining for name in stack)


def check_tree(said):
    """Returns how many samples have each true stack."""
    truth, found = true_stacks(said), collections.Counter()
    # The first and last samples are those of starting and of printing, in the library's code.
    taken = [event for event in samples() if is_in_the_scenes_own_code(event)]
    for event in taken:
        stack = methods(event)
        found.update(name for name in truth if stack == truth[name])
        assert any(is_part_of(stack, true) for true in truth.values()), stack
    assert len(taken) > 200
    assert found.total() >= 0.95 * len(taken)
    return found


def is_in_the_scenes_own_code(event):
    """Or in unknown code. Java's library, the VM and the kernel are not."""
    innermost = next((name for name in symbols(event) if name and name[0] != "["), "Scenes")
    is_reporting = "Scenes.report" in symbols(event) or "Scenes.cpuTime" in symbols(event)
    return not is_reporting and innermost.startswith("Scenes")


@pytest.mark.parametrize("mode", MODES)
def test_stacks_are_those_that_java_prints(version, mode):
    found = check_tree(play(version, "tree", "-XX:+UseG1GC", *MODES[mode]))
    assert found["heavy"] / found.total() == pytest.approx(0.75, abs=0.12)


def test_500_frames_of_recursion(version):
    options = (*SAMPLING[:-1], "dwarf,49152")
    check_tree(play(version, "deep", "-Xbatch", *NO_INLINING, options=options))


@pytest.mark.parametrize("mode", ["interpreted", "c1", "c2"])
def test_prologues_epilogues_and_stubs_are_unwound(version, mode):
    play(version, "calls", *MODES[mode])
    taken = [symbols(event) for event in samples() if "Scenes.cpuTime" not in symbols(event)]
    callers = ["Scenes.chatter", "Scenes.play", "Scenes.repeat", "Scenes.direct", "Scenes$1.run"]
    whole = [
        stack
        for stack in taken
        if callers[0] in stack and stack[stack.index(callers[0]) :][:5] == callers
    ]
    assert len(whole) >= 0.95 * len(taken) > 200
    for stack in taken:
        for callee, caller in zip(stack, stack[1:]):
            if callee and callee.endswith(".next") and callee.startswith("Scenes"):
                assert caller in ("Scenes.chatter", "[truncated]")


@pytest.mark.parametrize("flags", [(), ("-Xint",), ("-XX:-UsePerfData",)])
def test_freed_code_lends_its_name_to_none(version, flags):
    said = play(version, "churn", "-XX:+UseSerialGC", "-Xbatch", *flags)
    visits = {words[1]: range(*map(int, words[2:])) for words in said if words[0] == "tenant"}
    named = 0
    for event in samples():
        for symbol in filter(None, symbols(event)):
            if symbol.startswith("Scenes$Tenant") and symbol.endswith(".run"):
                assert event["time_ns"] in visits[symbol[len("Scenes$") : -len(".run")]]
                named += 1
    assert int(said[-1][1]) >= 30
    assert named > 100


@pytest.mark.parametrize("collector", ["Serial", "Parallel", "G1"])
def test_collections_are_marked(version, collector):
    play(version, "collect", f"-XX:+Use{collector}GC", "-XX:ParallelGCThreads=2")
    collecting = [event for event in samples("") if "[gc]" in symbols(event)]
    working = samples("GC Thread") + samples("VM Thread")
    assert len([event for event in working if event in collecting]) >= 0.8 * len(working) > 20
    assert not [event for event in collecting if methods(event)[:1] == ["Scenes.spin"]]
    assert not [event for event in collecting if symbols(event)[0] == "Scenes.collect"]


@pytest.mark.parametrize("version", NEWER)
def test_a_virtual_thread_has_only_its_own_frames(version):
    play(version, "virtual", "-Djdk.virtualThreadScheduler.parallelism=1", *NO_INLINING)
    spinning = [symbols(event) for event in samples("") if "Scenes.spin" in symbols(event)]
    assert len(spinning) > 50
    for stack in spinning:
        assert not {"Scenes.heavy", "Scenes.lightly"} <= set(stack)
        assert not {"Scenes.light", "Scenes.yielding"} <= set(stack)
        assert not [symbol for symbol in stack if "ForkJoin" in (symbol or "")]
        assert stack[-1] in ("[truncated]", "jdk.internal.vm.Continuation.enter")


def test_a_running_vm_is_named_and_the_names_outlive_it(version):
    with started(*java(version, "wait", *NO_INLINING)) as vm:
        assert vm.stdout.readline() == "ready\n"
        examined = weir("doctor", "-p", vm.pid).stdout
        with recording(*SAMPLING, "-p", vm.pid) as recorder:
            said, _ = vm.communicate("\n")
            recorder.communicate()
    (release,) = re.findall(r'^JAVA_VERSION="(.*)"', (home(version) / "release").read_text(), re.M)
    assert f"HotSpot {release}" in examined and "collections and safepoints" in examined
    check_tree([line.split() for line in said.splitlines()])
    frame = next(f for event in samples() for f in event["stack"] if f["symbol"] == "Scenes.heavy")
    assert (frame["language"], frame["file"]) == ("java", "Scenes.java")
    shutil.copy("perf.data", "copy.data")
    assert events(path="copy.data") == events()
    assert "Scenes.middle;Scenes.heavy;Scenes.spin" in weir("export", "--format", "folded").stdout
    assert "Scenes.spin" in weir("report").stdout
    assert_in_every_view("Scenes.heavy")


def test_frame_pointers_give_what_is_certain():
    options = (*SAMPLING[:-2], "-g")
    result = weir("record", *options, "--", *java(17, "tree", *MODES["c2"]))
    assert result.stderr.count("record with --call-graph dwarf for whole stacks") == 1
    stacks = collections.Counter(tuple(symbols(event)) for event in samples())
    assert stacks.most_common(1)[0][0] == ("Scenes.spin", "[truncated]")
    play(17, "tree", "-XX:+PreserveFramePointer", *MODES["inlined"], options=options)
    stacks = collections.Counter(tuple(symbols(event)[:3]) for event in samples())
    assert stacks.most_common(1)[0][0] == ("Scenes.spin", "Scenes.heavy", "Scenes.middle")


@pytest.mark.extra
def test_an_unknown_version_gets_one_note():
    result = weir("record", *SAMPLING, "--", home(11) / "bin/java", "--list-modules")
    assert result.stderr.count("the methods of Java 11 have no names") == 1
    assert not [event for event in samples("") if methods(event)]


@pytest.mark.parametrize("stride", [1, 7])
def test_ruins_cost_little_and_have_no_names(version, stride):
    command = (RUINED, home(version) / "lib/server/libjvm.so", stride)
    with started(WEIR, "record", *SAMPLING, "--", *command) as recorder:
        assert peak_memory(recorder) < 200 << 20
    assert recorder.returncode == 0 and len(samples()) > 200
    assert stride > 1 or not [event for event in samples() if methods(event)]


def explain(version, chore, *flags, objects=0, slow="100ms"):
    """The report on a server in which CHORE holds up some of the requests for /item."""
    port = free_port()
    command = (home(version) / "bin/java", *flags, "-cp", CHORES.built, "Chores", port, objects)
    with serving(port, HttpClient, *command, probe="/item") as server, server.connect() as client:
        for _ in range(30):
            client.ask("/item")
        with watching("why", "-p", server.pid, "--slower-than", slow) as watch:
            for path in (["/item"] * 10 + [chore, "/item"]) * 5:
                client.ask(path)
    return watch.report


@pytest.mark.parametrize(
    "chore, waiter, holder",
    [("/monitor", "readCache", "reloadCache"), ("/lock", "readIndex", "rebuildIndex")],
)
def test_a_lock_has_its_holder(version, chore, waiter, holder):
    cause = causes(explain(version, chore))[0]
    assert mechanisms(cause)[-2:] == ["lock", "code"]
    assert step_of(cause, "lock")["function"] == f"Chores.{waiter}"
    assert step_of(cause, "code")["comm"] == "chores"
    assert f"Chores.{holder}" in str(step_of(cause, "code")["stack"])


def test_a_collection_is_the_cause(version):
    report = explain(version, "/gc", "-XX:+UseG1GC", objects=3_000_000, slow="20ms")
    assert "gc" in mechanisms(causes(report)[0])
