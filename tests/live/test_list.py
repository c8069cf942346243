"""`weir list` shows probes in the spelling that -e takes, with the fields that --filter takes."""

import json

import pytest
from harness import Program, events, started, weir

FUNCTIONS = Program("functions.c")
CARTS = Program("carts.cc")
MARKERS = Program("markers.c")


def listed(*arguments):
    lines = weir("list", "--json", *arguments).stdout.splitlines()
    return {entry["name"]: entry for entry in map(json.loads, lines)}


def declarations(entry):
    return [(field["type"], field["name"]) for field in entry["fields"]]


@pytest.mark.live
@pytest.mark.host
def test_without_a_pattern_samplers_system_calls_and_tracepoints():
    entries = listed()
    assert entries["cpu-clock"]["kind"] == "sampler"
    assert declarations(entries["openat"])[:2] == [("int", "dfd"), ("char *", "filename")]
    assert ("char[16]", "next_comm") in declarations(entries["sched:sched_switch"])
    assert {entry["kind"] for entry in entries.values()} == {"sampler", "syscall", "tracepoint"}


@pytest.mark.live
@pytest.mark.host
def test_a_kernel_function_with_its_signature():
    assert weir("list", "kprobe:vfs_write").stdout == (
        "Kernel functions:\n"
        "  kprobe:vfs_write  (struct file *file, const char *buf, size_t count, loff_t *pos)"
        " -> ssize_t\n"
    )


@pytest.mark.live
@pytest.mark.host
def test_a_word_finds_every_name_that_contains_it():
    assert {"pwrite64", "syscalls:sys_exit_pwrite64"} <= set(listed("pwrite6"))
    assert list(listed("sched:sched_wakeup")) == ["sched:sched_wakeup"]
    assert "sched:sched_wakeup_new" in listed("sched:sched_wakeup*")


def test_the_functions_of_a_file():
    entries = listed(FUNCTIONS)
    handle = entries[f"{FUNCTIONS}:handle"]
    assert declarations(handle)[:3] == [
        ("struct request *", "request"),
        ("int", "number"),
        ("const char *", "text"),
    ]
    assert handle["returns"] == "int" and f"{FUNCTIONS}:main" in entries


def test_the_markers_of_a_file():
    entries = listed(f"usdt:{MARKERS}")
    names = ("guarded", "order__placed", "twice")
    assert list(entries) == [f"usdt:{MARKERS}:shop:{name}" for name in names]
    assert declarations(entries[f"usdt:{MARKERS}:shop:order__placed"])[0] == ("signed char", "arg1")
    assert set(entries) < set(listed(MARKERS))


def test_the_program_of_a_process():
    with started(FUNCTIONS, 1, "wait") as workload:
        assert workload.stdout.readline() == "ready\n"
        assert "$exe:handle" in listed("-p", workload.pid)


@pytest.mark.live
@pytest.mark.host
def test_each_listed_overload_can_be_probed_as_it_is_spelled():
    counts = {}
    for spelling in listed(f"{CARTS}:shop::Cart::add"):
        weir("record", "-e", spelling, CARTS)
        counts[spelling.partition("::add")[2]] = len(events())
    assert counts == {"(int)": 9, "(char const*, long)": 4}


def test_no_match_is_a_failure():
    assert "nothing matches" in weir("list", f"{FUNCTIONS}:absent", status=1).stderr
    assert "one pattern" in weir("list", "a", "b", status=2).stderr
