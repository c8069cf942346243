"""One name is not one function, nor one address one name; and names that are hard to come by."""

import os
import re
from pathlib import Path

import pytest
from harness import ROOT, Fixture, events, private_copy, run, weir

pytestmark = pytest.mark.live
host = pytest.mark.host

SOURCE = ROOT / "tests/workloads/namesakes.c"
BUILD = """gcc -O2 -g -D_GNU_SOURCE $2 -DSECOND -c "$0" -o "$1-second.o" &&
    gcc -O2 -g -D_GNU_SOURCE $2 "$0" "$1-second.o" -o "$1" """
NAMESAKES = Fixture(SOURCE, "namesakes", lambda output: ["sh", "-c", BUILD, SOURCE, output])


def build(flags):
    run("sh", "-c", BUILD, SOURCE, "namesakes", flags)


def probe(function):
    """The fields of a probe's hits, and what weir said."""
    said = weir("record", "-e", f"./namesakes:{function}", "./namesakes").stderr
    return [event["fields"] for event in events()], said


def sampled_stacks():
    weir("record", "-F", 999, "--call-graph", "dwarf", "./namesakes", 50_000_000)
    return weir("export", "--format", "folded", "--inline")


@host
def test_a_compiler_s_copy_is_named_and_keeps_the_order_of_the_source():
    private_copy(NAMESAKES.built)
    hits, said = probe("cloned")
    assert [hit["addend"] for hit in hits] == [1, 2, 3]
    assert re.search(r"cloned is probed as cloned\.(constprop|isra)", said)
    listed = weir("list", "./namesakes:cloned").stdout
    assert "(struct triple *triple, int constant, int addend)" in listed
    assert "compiled as cloned." in listed


@host
def test_folded_functions_are_said_to_share_their_hits():
    private_copy(NAMESAKES.built)
    hits, said = probe("on_error")
    assert len(hits) == 3 and "on_error shares its code with on_read" in said


@host
def test_static_functions_of_one_name_are_said_to_be_two():
    private_copy(NAMESAKES.built)
    hits, said = probe("helper")
    assert len(hits) == 6 and len({hit["__probe_ip"] for hit in hits}) == 2
    assert "helper means 2 functions" in said


@host
def test_a_plain_function_and_a_library_s_aliases_need_no_word():
    private_copy(NAMESAKES.built)
    assert "warning" not in probe("negate")[1]
    private_copy("/lib/x86_64-linux-gnu/libc.so.6".replace("x86_64", os.uname().machine))
    said = weir("stat", "-e", "./libc.so.6:malloc,./libc.so.6:open", "true").stderr
    assert "shares" not in said


@host
def test_a_name_without_a_size_does_not_cover_its_nameless_neighbour():
    build("-fno-toplevel-reorder")
    addresses = re.findall(r"\w+ [tT] (\w+)", run("nm", "-n", "namesakes").stdout)
    assert addresses[addresses.index("sizeless") + 1] == "nameless"
    run("strip", "-g", "-N", "nameless", "namesakes")
    stacks = sampled_stacks().stdout
    assert re.search(r"main;\[namesakes\+0x\w+\] ", stacks) and "sizeless" not in stacks


@host
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf_gives_types_and_inlined_frames(version):
    build(f"-gsplit-dwarf -gdwarf-{version}")
    assert [hit["retval"] for hit in probe("negate%return")[0]] == [-11]
    assert [hit["number"] for hit in probe("negate")[0]] == [11]
    assert "main;negate;count_to " in sampled_stacks().stdout


@host
@pytest.mark.parametrize("replace", [lambda path: None, os.mkfifo], ids=["gone", "fifo"])
def test_missing_split_dwarf_is_named(replace):
    build("-gsplit-dwarf")
    for path in Path().glob("*.dwo"):
        path.unlink()
        replace(path)
    assert probe("negate")[1].count(".dwo is neither beside it") == 1
    exported = sampled_stacks()
    assert "main;negate " in exported.stdout and ".dwo is neither beside it" in exported.stderr


@pytest.mark.guest
def test_kernel_functions_of_one_name_are_probed_where_the_kernel_allows():
    count = int(run("grep", "-c", " s_next$", "/proc/kallsyms").stdout)
    said = weir("record", "-e", "s_next", "sh", "-c", "head -3000 /proc/kallsyms").stderr
    assert f"has {count} functions called s_next" in said and "refuses a probe at ffff" in said
    assert len(events()) > 1000
