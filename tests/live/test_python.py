"""CPython's frames, against the interpreter's own view of them."""

import gzip
import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    ROOT,
    WEIR,
    Program,
    assert_in_every_view,
    conda,
    events,
    perf,
    recording,
    run,
    started,
    wait_until,
    weir,
)

pytestmark = pytest.mark.live

DEBIAN = "/usr/bin/python3"
SCENES = ROOT / "tests/workloads/python_scenes.py"
BUSY = ROOT / "tests/workloads/python_busy.py"
EMBEDDER = Program("embeds_python.c", f"-l:libpython3.{sys.version_info.minor}.so.1.0")

MARKS = ("-e", "syscalls:sys_enter_getppid", "-m", 4096)
WHOLE = ("--call-graph", "dwarf")
SAMPLES = ("-e", "cpu-clock", "-F", 1000, "-m", 4096, *WHOLE)
QUICK_SCENES = "constructors through_c generators recursion forked threaded scripts".split()
GIL = "[waiting for the GIL]"

host = pytest.mark.host
extra = pytest.mark.extra


@pytest.fixture(params=["Debian", *(pytest.param(f"3.{n}", marks=extra) for n in range(10, 16))])
def python(request):
    return DEBIAN if request.param == "Debian" else conda(f"python={request.param}") / "bin/python3"


def python_frames(event):
    frames = [frame for frame in event["stack"] if frame.get("language") == "python"]
    return [[frame["symbol"], frame["file"], frame["line"]] for frame in frames]


def names(event):
    return [frame["symbol"] for frame in event["stack"]]


def functions(event):
    return [name for name, _, _ in python_frames(event)]


def assert_as_reported(output, recorded=None):
    reported = [json.loads(line) for line in output.splitlines() if line != "ready"]
    recorded = events() if recorded is None else recorded
    assert reported
    assert [python_frames(event) for event in recorded] == [mark["frames"] for mark in reported]
    return reported


@pytest.mark.parametrize("stacks", ["dwarf", pytest.param("fp", marks=host)])
def test_frames_are_the_interpreters_own_though_it_exits_first(python, stacks):
    scenes = [*QUICK_SCENES, "coroutines", "long_function", "finalizer"]
    result = weir("record", *MARKS, "--call-graph", stacks, "--", python, SCENES, *scenes)
    reported = assert_as_reported(result.stdout)
    assert [event["tid"] for event in events()] == [mark["tid"] for mark in reported]
    assert max(len(mark["frames"]) for mark in reported) > 500
    assert "native frames" not in result.stderr


@host
def test_frames_stand_in_order_among_native_ones(python):
    weir("record", *MARKS, *WHOLE, "--", python, SCENES, "through_c")
    (event,) = events()
    order = "getppid mark .*compare .*qsort ffi_call through_c <module> PyEval_EvalCode _start"
    assert re.search(order.replace(" ", ".* "), " ".join(filter(None, names(event))))
    assert "_PyEval_EvalFrameDefault" not in names(event)


@host
def test_freed_code_does_not_lend_its_name(python):
    assert_as_reported(
        weir("record", *MARKS, "-g", "--", python, SCENES, "freed_code").stdout,
    )


@host
def test_samples_have_the_whole_tree_in_its_shares(python):
    truth = json.loads(weir("record", *SAMPLES, "--", python, BUSY, "tree").stdout)
    stacks = [functions(e) for e in events() if truth["start"] < e["time_ns"] < truth["end"]]
    paths = [
        [*leaf, "spin", part, "tree", "<module>"]
        for part in truth["spent"]
        for leaf in ([], ["step"])
    ]
    assert sum(stack in paths for stack in stacks) >= 0.95 * len(stacks) > 200
    tails = [path[start:] for path in paths for start in range(len(path))]
    assert [stack for stack in stacks if stack not in tails and any(stack)] == []
    share = truth["spent"]["render"] / sum(truth["spent"].values())
    assert sum("render" in stack for stack in stacks) / len(stacks) == pytest.approx(share, abs=0.1)


@host
def test_a_wait_for_the_gil_and_the_thread_that_held_it(python):
    options = [*SAMPLES, "--off-cpu", "--", python, BUSY, "gil"]
    with started(WEIR, "record", "-o", "-", *options, stdout=open("perf.data", "w")) as recorder:
        truth = json.loads(next(line for line in recorder.stderr if line.startswith("{")))
        wait_until(lambda: "hog with" in weir("script", status=None).stdout)
        recorder.communicate("\n")

    def is_held(event):
        return any(start < event["time_ns"] < end for start, end in truth["spans"])

    waits = [event for event in events("offcpu-time") if event["tid"] != truth["hog"]]
    for_gil = [event for event in waits if GIL in names(event) and is_held(event)]
    held = sum(end - start for start, end in truth["spans"])
    assert sum(event["period"] for event in for_gil) > held / 10
    assert all(names(e)[names(e).index(GIL) + 1] == functions(e)[0] for e in for_gil)
    naps = [event for event in waits if "nap" in functions(event) and GIL not in names(event)]
    assert naps and not any("futex" in (name or "") for nap in naps for name in names(nap))

    hogs = [event for event in events("cpu-clock") if event["tid"] == truth["hog"]]
    assert sum(functions(event)[:1] == ["hog"] for event in hogs) > len(hogs) / 2
    assert hogs[-1]["comm"] == "the hog with a löng name"
    assert {event["comm"] for event in for_gil} == {"python3"}
    others = {event["comm"] for event in events("cpu-clock") if event["tid"] != truth["hog"]}
    assert hogs[-1]["comm"] not in others, "the hog's child has no name from Python"


@host
def test_a_collection_is_marked(python):
    truth = json.loads(weir("record", *SAMPLES, "--", python, BUSY, "collections").stdout)
    samples = [event for event in events() if event["time_ns"] > truth["start"]]
    inside = [e for e in samples if any(a < e["time_ns"] < b for a, b in truth["spans"])]
    assert len(inside) > 20
    assert all("[gc]" in names(event) and "tidy" in functions(event) for event in inside)
    outside = [event for event in samples if "parse" in functions(event)]
    assert outside and not any("[gc]" in names(event) for event in outside)


@host
def test_damaged_frames_have_no_names():
    weir("record", *MARKS, *WHOLE, "--", DEBIAN, SCENES, "damage")
    cycle, *others = events()
    assert functions(cycle) == [None]
    assert len(others) == 201
    # Noise can make a cycle too.
    assert {tuple(functions(event)) for event in others} - {(None,)} == {("damaged", None)}
    assert all(names(event)[-2:] == [None, "[truncated]"] for event in [cycle, *others])


@host
def test_a_stack_that_is_too_deep_is_cut():
    weir("record", *MARKS, "-g", "--", DEBIAN, SCENES, "too_deep")
    (event,) = events()
    assert functions(event) == ["mark"] + 767 * ["recursion"]
    assert names(event)[-2:] == ["recursion", "[truncated]"]


def record_running(command, scope):
    with started(*command, SCENES, "pause", *QUICK_SCENES) as process:
        assert process.stdout.readline() == "ready\n"
        with recording(*scope(process), *MARKS, *WHOLE) as recorder:
            output = process.communicate("\n")[0]
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    return output


@host
def test_a_running_program_with_a_shared_library():
    assert_as_reported(record_running([EMBEDDER], lambda process: ["-p", process.pid]))


@pytest.mark.guest
def test_the_whole_machine():
    output = record_running([EMBEDDER], lambda process: ["-a"])
    assert_as_reported(output, [event for event in events() if event["comm"] != "sh"])


@host
def test_a_container_that_starts_in_a_cgroup_during_the_run():
    root = run("findmnt", "-nft", "cgroup2", "-o", "TARGET").stdout.strip()
    cgroup = Path(root) / f"weir-python-{os.getpid()}"
    inside = f'mount -t tmpfs none box; cp {DEBIAN} box/app; PYTHONHOME=/usr box/app "$@"'
    script = f'echo $$ >{cgroup}/cgroup.procs; exec unshare -mpf sh -c \'{inside}\' sh "$@"'
    options = ["-G", cgroup, *MARKS, "-e", "syscalls:sys_enter_getpgrp", *WHOLE]
    Path("box").mkdir()
    cgroup.mkdir()
    try:
        with recording(*options) as recorder:
            with started("sh", "-c", script, "sh", SCENES, "pause", *QUICK_SCENES) as process:
                wait_until(lambda: "getpgrp" in weir("script", status=None).stdout)
                output = process.communicate("\n")[0]
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    finally:
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        cgroup.rmdir()
    marks = events("syscalls:sys_enter_getppid")
    assert_as_reported(output, [event for event in marks if event["comm"] != "sh"])


@host
def test_hits_of_a_user_probe_and_of_a_scriptlet():
    copy = shutil.copy(Path(DEBIAN).resolve(), ".")
    command = ["--", copy, SCENES, "generators"]
    environment = {**os.environ, "PYTHONHOME": "/usr"}
    weir("record", "-g", "-e", f"{copy}:PyThread_get_thread_native_id", *command, env=environment)
    assert functions(events()[-1])[:2] == ["mark", "generators.<locals>.inner"]

    Path("marks.c").write_text(
        '#include <weir.h>\nSEC("syscalls:sys_enter_getppid") int f(void *c) { return 1; }\n'
    )
    assert_as_reported(weir("record", "-g", "-e", "marks.c", *command, env=environment).stdout)


@host
def test_every_view_has_the_frames():
    weir("record", *SAMPLES, "--", DEBIAN, BUSY, "tree")
    assert re.search(rf"\bspin \({BUSY}:\d+\)\n", weir("script").stdout)
    assert re.search(r"<module> > tree > render > .*spin > step", weir("report").stdout)
    assert "<module>;tree;parse;spin;step " in weir("export", "--format=folded").stdout
    assert_in_every_view("render")
    assert '"name":"render"' in weir("export", "--format=perfetto").stdout
    assert '"render"' in Path("page.html").read_text()
    assert bytes(BUSY) in gzip.open("profile.gz").read()
    assert perf("script", "-G", "-F", "tid").count("\n") == len(events())
    assert "cpu-clock" in perf("report", "--stdio")

    traced = weir("trace", "-g", "-e", "getppid", "--", DEBIAN, SCENES, "generators")
    assert f" generators.<locals>.inner ({SCENES}:" in traced.stdout + traced.stderr


@host
def test_each_part_and_a_killed_run_have_their_names():
    options = [*MARKS, "-g", "--switch-output", "16K"]
    output = weir("record", *options, "--", DEBIAN, SCENES, *["freed_code"] * 2).stdout
    parts = sorted(Path().glob("perf.data.*"))
    assert len(parts) > 2
    assert_as_reported(output, [event for part in parts for event in events(path=part)])

    command = [DEBIAN, SCENES, "generators", "pause"]
    with started(WEIR, "record", "-z", *MARKS, "-g", "--", *command) as recorder:
        output = recorder.stdout.readline() + recorder.stdout.readline()
        wait_until(lambda: weir("script", status=None).stdout.count("getppid:") == 2)
    assert_as_reported(output)


@host
def test_doctor_names_the_version(python):
    version = run(python, "-V").stdout.split()[1]
    with started(python, SCENES, "pause") as process:
        process.stdout.readline()
        said = weir("doctor", "-p", process.pid).stdout
    assert f"CPython {re.sub(r'^3.10.*', '3.10', version)}\n" in said
    assert "GIL" in said


@host
def test_doctor_on_other_processes():
    with started("cat") as process:
        assert "none that weir knows" in weir("doctor", "-p", process.pid).stdout
    assert f"no process {process.pid}" in weir("doctor", "-p", process.pid, status=1).stderr


@extra
@pytest.mark.parametrize(
    "package, note",
    [("python=3.9", "Python before 3.10"), ("python-freethreading=3.14", "3.14 without the GIL")],
)
def test_an_unknown_version_has_native_frames_and_one_note(package, note):
    python = conda(package) / "bin/python3"
    result = weir("record", *MARKS, *WHOLE, "--", python, SCENES, "generators", "forked")
    assert result.stderr.count(note) == 1
    assert [functions(event) for event in events()] == [[], [], []]
    assert all("PyEval_EvalCode" in names(event) for event in events())
    with started(python, SCENES, "pause") as process:
        process.stdout.readline()
        assert note in weir("doctor", "-p", process.pid, status=1).stdout
