"""The classic dialect, and the five programs that it was wanted for."""

import itertools
import os
import re
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import Program, Scriptlet, events, perf, run, weir
from scripting import LSEEK, NUMBERED, WRITE, fields, null_as_777, refusal, saved

pytestmark = pytest.mark.live

LEGACY = Scriptlet("tests/scriptlets/legacy.c")
LSEEK_ARGUMENTS = Scriptlet("tests/scriptlets/lseek_arguments.c")
WRITE_DELTA = Scriptlet("examples/classic/write_delta.c")
TWO_OUTPUTS = Scriptlet("examples/classic/two_outputs.c")
LOCK_HOLDER = Scriptlet("examples/classic/lock_holder.c")
SAMPLER_SET = Scriptlet("examples/classic/sampler_set.c")
STANDARD_OUTPUT = Scriptlet("examples/classic/standard_output.c")
OLD_REGISTERS = Scriptlet("tests/scriptlets/old_registers.c")
WRITES = Program("writes.c")
FUNCTIONS = Program("functions.c")
SLOW_WRITES = Program("slow_writes.c")


def check_legacy(scriptlet):
    terms = "map:table.value[all]=1,map:table.value[0,3...5]=7,map:channel.event=evt"
    output = "bpf-output/no-inherit,name=evt/"
    weir("record", "-e", output, "-e", f"{scriptlet}/{terms}/", "--", NUMBERED, 100)
    recorded = events()
    table = [7, 1, 1, 7, 7, 7, 1, 1]

    assert fields(recorded, LSEEK, "offset") == list(range(0, 100, 2))
    assert fields(recorded, "bpf:evt", "data") == [f"0{entry}00" for entry in table]
    assert fields(recorded, "bpf:printk", "text") == [
        f"entry {key} is {entry}\n" for key, entry in enumerate(table)
    ]


def test_legacy_maps_and_their_terms():
    check_legacy(LEGACY)


@pytest.mark.host
@pytest.mark.parametrize("flags", [[], ["-g"]])
def test_a_legacy_object_that_plain_clang_made(flags):
    run("clang", "-target", "bpf", "-O2", *flags, "-c", LEGACY.source, "-o", "legacy.o")
    check_legacy("legacy.o")


@pytest.mark.host
@pytest.mark.parametrize(
    "term, words",
    [
        ("map:tabel.value=1", "there is no map tabel\nhint: its maps: .*table"),
        ("map:table.value[8]=1", "table has no key 8"),
        ("map:table.value=65536", "not within -32768 to 65535"),
        ("map:table.value[5...3]=1", "not a range"),
        ("map:channel.value=1", "not an array"),
        ("map:table.event=cpu-clock", "not a perf event array"),
        ("map:channel.event=evt", "no event is called evt"),
        ("map:channel.event=cpu-clock", "takes a bpf-output event"),
        ("map:table=1", "not of the form"),
    ],
)
def test_faulty_map_terms(term, words):
    assert re.search(words, refusal("-e", "cpu-clock", "-e", f"{LEGACY}/{term}/"))


@pytest.mark.host
def test_standard_output_needs_no_option():
    weir("record", "-e", STANDARD_OUTPUT, "--", "sleep", "0.01")

    assert [(event["event"], event["fields"]) for event in events()] == [
        ("bpf:__bpf_stdout__", {"text": "Good night"})
    ]
    assert "Good night" in perf("script")


HEADERS = r"""
#include <stdio.h>
#include <unistd.h>
#include <pid_filter.h>
#include <linux/sched.h>
#include <linux/skbuff.h>

/* The old header lacked this helper, so programs declared it. */
static u64 (*bpf_ktime_get_ns)(void) = (void *)BPF_FUNC_ktime_get_ns;
pid_filter(seen);

int syscall_enter(lseek)(void *args)
{
    struct bpf_task_info part = {.comm = "untouched"}, whole = {};

    if (pid_filter__has(&seen, getpid()) || !bpf_ktime_get_ns())
        return 0;
    pid_filter__add(&seen, getpid());
    puts("Hello\n");
    bpf_get_current_task_info(&part, 7);
    bpf_get_current_task_info(&whole, sizeof(whole));
    bpf_output_sample(&part, sizeof(part));
    bpf_output_trace_data(0, &whole, sizeof(whole));
    return LINUX_VERSION_CODE > KERNEL_VERSION(4, 1, 0);
}
license(GPL);
"""


@pytest.mark.host
def test_the_classic_headers():
    weir("record", "-e", saved(HEADERS), "--", NUMBERED, 5)
    text, whole, hit = events()

    assert text["fields"] == {"text": "Hello\n"}
    assert whole["event"] == "bpf:bpf_output_data"
    assert whole["fields"]["data"] == struct.pack("I16s", hit["pid"], b"numbered").hex()
    assert hit["fields"]["data"] == struct.pack("I16s", hit["pid"], b"numouched").hex()
    assert hit["fields"]["fd"] == 777


@pytest.mark.host
def test_each_record_reaches_only_the_output_of_its_index():
    outputs = ["-e", "bpf-output/name=reads/", "-e", "bpf-output/name=writes/"]
    types = ["--type", "reads=u64", "--type", "writes=u64"]
    copy = "dd if=/dev/zero of=/dev/null ibs=3001 obs=6002 count=10 status=none".split()
    weir("record", *outputs, "-e", TWO_OUTPUTS, *types, "--", *copy)
    recorded = events()

    reads = Counter(fields(recorded, "bpf:reads", "value"))
    assert (reads[3001], reads[6002]) == (10, 0)
    assert fields(recorded, "bpf:writes", "value") == [6002] * 5


BESIDE_A_STRING = """
#include <bpf.h>
SEC("sched:sched_process_exec") int on_exec(void *ctx)
{
    return !bpf_output_sample("one", 3) && !bpf_output_sample("two", 3);
}
"""


@pytest.mark.host
def test_extra_data_beside_a_tracepoints_own_string():
    weir("record", "-e", saved(BESIDE_A_STRING), "--", "sh", "-c", f"exec {NUMBERED} 0")
    hit = events()[-1]["fields"]

    assert (hit["filename"], hit["data"]) == (str(NUMBERED), b"onetwo".hex())
    assert f"filename={NUMBERED} pid={hit['pid']}" in perf("script")


FETCHING = """
#include <bpf.h>
SEC("exec=$exe;got=handle request->owner->age number")
int got(void *ctx, int err, long age, long number)
{
    long values[] = {err, age, number};

    bpf_output_sample(values, sizeof(values));
    return 1;
}
SEC("exec=$exe;mine:left=handle%return $retval")
int left(void *ctx, int err, int result)
{
    return result == 2;
}
"""


@pytest.mark.host
def test_arguments_of_a_user_function():
    weir("record", "-e", saved(FETCHING), "--", FUNCTIONS, 7)
    recorded = events()

    fetched = [bytes.fromhex(data) for data in fields(recorded, "perf_bpf_probe:got", "data")]
    assert [struct.unpack("3q", data) for data in fetched] == [
        (0, 30 + i, (i - 5) % 2**32) if i % 5 else (1, 0, 0) for i in range(7)
    ]
    assert len(fields(recorded, "mine:left")) == 1


@pytest.mark.guest
def test_arguments_of_a_kernel_function():
    with null_as_777() as descriptors:
        said = weir("record", "-e", LSEEK_ARGUMENTS, "--", NUMBERED, 5, pass_fds=descriptors).stderr
    recorded = events()

    def handed_on(name):
        found = fields(recorded, f"perf_bpf_probe:{name}", "data")
        return [struct.unpack("<BQQ", bytes.fromhex(data)) for data in found]

    readable, writable = 1, 2
    assert [
        (err, mode & (readable | writable), offset) for err, mode, offset in handed_on("good")
    ] == [(0, readable, offset) for offset in range(5)]
    assert handed_on("bad") == [(1, 0, 0)] * 5
    assert fields(recorded, "perf_bpf_probe:renamed", "offset") == [3]
    assert "SyS_lseek" in said


@pytest.mark.guest
def test_a_program_for_a_renamed_call_finds_the_arguments_in_its_registers():
    weir("record", "-e", OLD_REGISTERS, "--", WRITES, input="5 7 a\n")

    assert fields(events(), "bpf:calls") == [{"fd": 1000, "count": 5, "offset": 7}]


def raw_data():
    """The bytes of each sample from `perf report -D`, which end with its raw data."""
    for dump in perf("report", "-D").split("raw event: size ")[1:]:
        if "PERF_RECORD_SAMPLE" in dump:
            yield bytes.fromhex("".join(re.findall(r"^\.  \w{4}: ((?: \w\w){1,16})", dump, re.M)))


@pytest.mark.guest
def test_extra_data_on_the_probes_own_sample():
    weir("record", "-e", WRITE_DELTA, "--", *"dd if=/dev/zero of=out count=50 status=none".split())
    recorded = events("perf_bpf_probe:generic_perform_write")
    data = [bytes.fromhex(event["fields"]["data"]) for event in recorded]

    assert len(data) == 50
    assert [raw[-8:] for raw in raw_data()] == data
    # The program reads the clock after the previous sample was stamped, and before its own is.
    times = [event["time_ns"] for event in recorded]
    readings = list(itertools.accumulate(struct.unpack("Q", delta)[0] for delta in data))
    assert all(a < reading < b for a, reading, b in zip([0] + times, readings, times))
    for line in perf("script").splitlines():
        assert re.search(r" perf_bpf_probe:generic_perform_write: \(f{8}[0-9a-f]{8}\)$", line)


@pytest.mark.guest
def test_who_holds_the_lock():
    Path("file").write_bytes(bytes(1 << 20))
    job = "--name=w --ioengine=sync --rw=write --numjobs=3 --filename=file --size=1M --bs=64k"
    others = "for i in $(seq 20); do echo 1<>file; echo >>elsewhere; sleep 0.1; done"
    options = ["-a", "-e", LOCK_HOLDER, "--set", f"inode={os.stat('file').st_ino}"]
    weir("record", *options, "--", "sh", "-c", f"{others} & fio {job} --output=/dev/null; wait")
    recorded = events()

    writes = [event for event in recorded if event["event"] == WRITE]
    assert {event["comm"] for event in writes} == {"fio"}
    assert Counter(event["fields"]["count"] for event in writes)[65536] == 3 * 16

    held = [event for event in recorded if event["event"].startswith("perf_bpf_probe:")]
    holds = list(zip(held[::2], held[1::2]))
    for taken, released in holds:
        assert taken["event"] == "perf_bpf_probe:locked"
        assert (released["event"], released["tid"]) == ("perf_bpf_probe:unlocked", taken["tid"])
    holders = Counter(taken["comm"] for taken, _ in holds)
    assert holders.pop("fio") >= 3 * 16 and holders == {"sh": 20}


def check_set(scriptlet):
    samplers = ["-e", "cpu-clock/name=writing/", "-e", "cpu-clock/name=always/", "-F", 500]
    wired = f"{scriptlet}/map:during_write.event=writing/"
    printed = weir("record", *samplers, "-e", wired, "--", SLOW_WRITES, 10).stdout
    spans = [tuple(map(int, line.split())) for line in printed.splitlines()]
    places = Counter(
        (event["event"], any(start <= event["time_ns"] <= end for start, end in spans))
        for event in events()
        if event["tid"] != event["pid"]
    )

    # These are the samples of the spinning thread, on another CPU than the one that writes.
    assert places["writing", True] > places["always", True] / 2 > 0
    assert places["always", False] > 0
    assert places["writing", False] <= 2  # one may be stamped just after the gate has closed


@pytest.mark.guest
def test_a_set_of_samplers_has_a_gate_of_its_own():
    check_set(SAMPLER_SET)


@pytest.mark.host
def test_a_set_of_samplers_switched_from_tracepoints():
    text = SAMPLER_SET.source.read_text()
    text = text.replace("write_begins=sys_write", WRITE)
    check_set(saved(text.replace("write_ends=sys_write%return", "syscalls:sys_exit_write")))
