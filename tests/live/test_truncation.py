"""A stack is whole, or says that it is not and why."""

import re
from pathlib import Path

import pytest
from harness import Program, events, weir

pytestmark = [pytest.mark.live, pytest.mark.host]

HARD = Program("hard_stacks.c")
BARE = Program("hard_stacks.c", "-fomit-frame-pointer", name="bare")


def stacks_in_burn(program, mode, way):
    weir("record", "-e", "cpu-clock", "-F", 1000, "--call-graph", mode, program, way)
    stacks = [event["stack"] for event in events() if event["stack"][0]["symbol"] == "burn"]
    assert len(stacks) > 20
    return stacks


def names(stack):
    return [frame["symbol"] for frame in stack]


@pytest.mark.parametrize(
    "program, mode, way, cause, advice",
    [
        (HARD, "fp", 400, "at the kernel's limit on frames", "--call-graph dwarf follows"),
        (BARE, "fp", 3, "in code without frame pointers", "--call-graph dwarf gets"),
        (BARE, "dwarf", 1500, "at 1,024 frames", "No option"),
        (BARE, "dwarf", "large-frame", "at the end of the stack's copy", "dwarf,49152"),
        (BARE, "dwarf", "other-stack", "where they go on in another stack", "signal handler"),
    ],
)
def test_a_cut_stack_says_why(program, mode, way, cause, advice):
    stacks = stacks_in_burn(program, mode, way)
    assert {(s[-1]["symbol"], s[-1]["object"]) for s in stacks} == {("[truncated]", cause)}

    report = " ".join(weir("report").stdout.split())
    said = re.search(r"(\d+)% of the stacks are truncated, (?:most often )?(.*)", report)
    assert int(said[1]) > 80 and said[2].startswith(cause) and advice in said[2]
    assert "% [truncated] > " in report
    folded = weir("export", "--format", "folded").stdout.splitlines()
    assert {line.split(";")[1] for line in folded if ";burn" in line} == {"[truncated]"}


@pytest.mark.parametrize(
    "program, mode, way", [(HARD, "fp", 100), (BARE, "dwarf", 900), (BARE, "dwarf", "moved")]
)
def test_a_whole_stack_is_not_marked(program, mode, way):
    for stack in map(names, stacks_in_burn(program, mode, way)):
        assert "main" in stack and "[truncated]" not in stack
    assert "truncated" not in weir("report").stderr


def test_one_run_says_so_once():
    said = weir("why", "--window", f"{BARE}:burn", "--slower-than", "1us", BARE, 1500).stderr
    assert said.count("most stacks are truncated") == 1


def test_the_stack_at_a_clone_reaches_its_caller():
    weir("record", "-e", "sched:sched_process_fork", "--call-graph", "dwarf", BARE, "clone")
    stacks = [names(event["stack"]) for event in events()]
    assert [("start_tasks" in stack, stack[-1]) for stack in stacks] == [(True, "_start")] * 2


def test_a_child_has_the_names_of_its_parents_generated_code():
    pid, line = weir("record", "-e", "cpu-clock", HARD, "generated").stdout.split(" ", 1)
    jit_map = Path(f"/tmp/perf-{pid}.map")
    try:
        jit_map.write_text(line)
        named = [event for event in events() if event["stack"][0]["symbol"] == "generated"]
    finally:
        jit_map.unlink()
    assert named and int(pid) not in {event["pid"] for event in named}


def test_the_report_lists_a_stack_once():
    weir("record", "-e", "cpu-clock", "-g", BARE, 3)
    listed = weir("report", "--top", 50).stdout.split("share  stack\n")[1].split("\n\n")[0]
    lines = re.split(r"\s*[\d.]+%  ", listed)[1:]
    assert lines and len(set(map(str.strip, lines))) == len(lines)
