"""A scriptlet as a filter, the helpers of weir.h, and what weir says of a faulty one."""

import re
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, WEIR, WITH_TRACEFS, Program, Scriptlet, events, perf, run, started, weir
from scripting import (
    LSEEK,
    NUMBERED,
    SMALL_AND_LARGE,
    WRITE,
    fields,
    null_as_777,
    on_lseek,
    refusal,
    saved,
)

pytestmark = pytest.mark.live

BIG_WRITES = Scriptlet("examples/big_writes.c")
EVERY_HELPER = Scriptlet("tests/scriptlets/every_helper.c")
KERNEL_HOOKS = Scriptlet("tests/scriptlets/kernel_hooks.c")
FAULTY = Scriptlet("tests/scriptlets/faulty.c")
FUNCTIONS = Program("functions.c")


@pytest.mark.host
def test_the_verdict_keeps_exactly_the_large_writes():
    weir("record", "-e", BIG_WRITES, "--", *SMALL_AND_LARGE)
    recorded = events()

    assert fields(recorded, WRITE, "count") == [8192] * 1000
    assert fields(recorded, "bpf:big_writes") == [{"bytes": 8192, "fd": 1, "comm": "dd"}] * 1000
    printed = perf("script", "-F", "trace:event,trace").splitlines()
    assert Counter(line.split()[0] for line in printed) == {
        "bpf:big_writes:": 1000,
        f"{WRITE}:": 1000,
    }
    assert printed[0].split()[1:] == ["bytes=8192", "fd=1", "comm=dd"]


@pytest.mark.host
def test_two_recordings_and_perf_stat_leave_each_other_alone():
    def recorder(name, *options):
        counted = ["perf", "stat", "-x,", "-o", f"{name}.csv", "-e", WRITE, *SMALL_AND_LARGE]
        waiting = ["sh", "-c", 'echo ready; read go; "$@"; echo done; read end', "sh", *counted]
        record = [WEIR, "record", "-o", name, "-e", BIG_WRITES, *options]
        return started(*WITH_TRACEFS, *record, "--", *waiting)

    with recorder("keeps") as keeps, recorder("drops", "--set", "at_least=1G") as drops:
        for expected in ("ready\n", "done\n"):
            assert [each.stdout.readline() for each in (keeps, drops)] == [expected] * 2
            for each in (keeps, drops):
                print(file=each.stdin, flush=True)
        assert [each.wait() for each in (keeps, drops)] == [0, 0]

    assert Counter(event["event"] for event in events(path="keeps")) == {
        WRITE: 1000,
        "bpf:big_writes": 1000,
    }
    assert events(path="drops") == []
    for name in ("keeps", "drops"):
        assert f"\n2000,,{WRITE}," in Path(f"{name}.csv").read_text()


def check_every_helper(scriptlet, **options):
    said = weir("record", "-e", scriptlet, "--", NUMBERED, 12, **options).stderr
    recorded = events()

    assert fields(recorded, "bpf:numbers") == [
        {
            "value": n,
            "parity": ["EVEN", "ODD"][n % 2],
            "inner_negated": -n,
            "inner_digits": [n // 10, n % 10],
        }
        for n in range(12)
    ]
    assert fields(recorded, LSEEK, "offset") == [1, 3, 5, 7, 9, 11]
    assert fields(recorded, "bpf:plain", "value") == [0, 1, 2, 3]
    assert fields(recorded, "bpf:full", "words") == [list(range(60))]
    texts = [f"call {n} of lseek" for n in range(12)]
    assert fields(recorded, "bpf:__bpf_stdout__", "text") == texts[:4] + ["no values"] + texts[4:]
    assert re.search(r"values: count 12 .* max 11\n", said)

    ids = {"pid": recorded[0]["pid"], "tid": recorded[0]["tid"], "uid": 0, "gid": 0}
    prefix, whole = fields(recorded, "bpf:tasks")
    assert prefix == {**ids, "comm": "x" * 16, "cgroup": int.from_bytes(b"x" * 8, "little")}
    assert whole.pop("cgroup") > 0 and whole == {**ids, "comm": "numbered"}


@pytest.mark.host
def test_every_helper_of_the_header():
    check_every_helper(EVERY_HELPER)


def test_an_object_of_the_first_release_still_runs_without_clang():
    check_every_helper(ROOT / "tests/fixtures/every_helper.v1.o", env={"PATH": "/nonexistent"})


@pytest.mark.host
@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
def test_records_carry_stacks_from_any_function_of_a_scriptlet(call_graph):
    weir("record", "--call-graph", call_graph, "-e", EVERY_HELPER, "--", NUMBERED, 4)
    recorded = events()

    assert len(recorded) == 19
    for event in recorded[:-2]:
        symbols = [frame.get("symbol") for frame in event["stack"]]
        assert "syscall" in symbols and (call_graph == "fp" or "main" in symbols), event


@pytest.mark.host
def test_weir_stop_ends_the_recording_at_once():
    script = f"{NUMBERED} 1000; exec sleep 1000"
    weir("record", "-e", EVERY_HELPER, "--set", "stop_at=7", "--", "sh", "-c", script, status=None)

    assert fields(events(), "bpf:numbers", "value") == list(range(8))


@pytest.mark.host
def test_stat_counts_what_record_would_keep():
    said = weir("stat", "-e", EVERY_HELPER, "--", NUMBERED, 12).stderr

    for name, count in (("bpf:numbers", 12), (LSEEK, 6), ("syscalls:sys_enter_exit_group", 1)):
        assert re.search(rf"\b{count} .*{name}|{name} +{count}\b", said), said


@pytest.mark.guest
def test_each_kind_of_kernel_hook():
    with null_as_777() as descriptors:
        weir("record", "-e", KERNEL_HOOKS, "--", NUMBERED, 8, pass_fds=descriptors)
    recorded = events()

    assert Counter(event["event"].removeprefix("perf_bpf_probe:by_") for event in recorded) == {
        **dict.fromkeys(("kprobe", "fentry", "fexit", "ksyscall", "raw_tp"), 1),
        "kretprobe": 8,
    }
    assert fields(recorded, "perf_bpf_probe:by_fentry", "offset") == [2]


@pytest.mark.host
def test_a_filter_and_a_scriptlet_keep_the_same_events():
    scriptlet = saved(
        '#include <weir.h>\nSEC("uprobe/$exe:handle")\n'
        "int BPF_KPROBE(chosen, void *request, int number) { return number > 0 && number % 3; }"
    )
    filtered = [f"{FUNCTIONS}:handle", "--filter", "number > 0 && number % 3"]
    weir("record", "-e", scriptlet, "-e", *filtered, "--", FUNCTIONS, 20)
    recorded = events()

    kept = fields(recorded, "perf_bpf_probe:chosen")
    assert kept == fields(recorded, "perf_bpf_probe:handle")
    assert [hit["number"] for hit in kept] == [n for n in range(1, 15) if n % 3]


@pytest.mark.host
def test_a_glob_and_a_filter_on_a_scriptlet():
    scriptlet = saved('#include <weir.h>\nSEC("uprobe/$exe:[hm]*[ed]") int any() { return 1; }')
    weir("record", "-e", scriptlet, "--filter", "arg1 != 0", "--", FUNCTIONS, 3)

    assert [event["stack"][0]["symbol"] for event in events()] == ["handle", "mixed"] * 3


@pytest.mark.host
def test_many_calls_and_a_long_loop_stay_within_the_verifiers_limits():
    texts = "".join(f'if (number != {n}) weir_printf(ctx, "{n}");\n' for n in range(40))
    loop = "for (long i = 0; i < 200; i++) weir_emit(ctx, steps, &(long){i}); return 0;"
    scriptlet = saved(on_lseek(texts + loop, "WEIR_CHANNEL(steps, long);"))
    weir("record", "-g", "-e", scriptlet, "--", NUMBERED, 1)
    recorded = events()

    assert fields(recorded, "bpf:__bpf_stdout__", "text") == [str(n) for n in range(1, 40)]
    assert fields(recorded, "bpf:steps", "value") == list(range(200))


@pytest.mark.host
def test_terms_of_a_channel():
    terms = ["-e", "bpf:numbers/name=thirds,period=3,call-graph=fp/"]
    terms += ["-e", "bpf:plain/no-inherit/"]
    weir("record", "-e", EVERY_HELPER, *terms, "--", "sh", "-c", f"{NUMBERED} 9; true")
    recorded = events()

    thirds = [event for event in recorded if event["event"] == "bpf:thirds"]
    assert [(len(event["stack"]) > 1, event["period"]) for event in thirds] == [(True, 3)] * 3
    assert fields(recorded, "bpf:plain") == []
    assert all(len(event["stack"]) <= 1 for event in recorded if event not in thirds)


SETTABLE = """
enum colour { RED, GREEN = 5 };
const volatile u64 limit; const volatile s8 small = 1; const volatile bool flag;
const volatile enum colour colour; const volatile char name[8] = "default";
const volatile short list[3] = {9, 9, 9}; const int fixed = 1;
"""
PRINT_SETTABLE = """
weir_printf(ctx, "%llu %d %d %d %s %d,%d,%d", limit, small, flag, colour, name,
            list[0], list[1], list[2]);
return 0;
"""


@pytest.mark.host
def test_set_takes_each_kind_of_value():
    values = ["limit=1.5ms", "small=-128", "flag=true", "colour=GREEN", "name=a=b", "list=0x10,-2"]
    options = [word for value in values for word in ("--set", value)]
    weir("record", "-e", saved(on_lseek(PRINT_SETTABLE, SETTABLE)), *options, "--", NUMBERED, 1)

    assert fields(events(), "bpf:__bpf_stdout__", "text") == ["1500000 -128 1 5 a=b 16,-2,0"]


@pytest.mark.host
@pytest.mark.parametrize(
    "options, words",
    [
        ("--set limt=1", "these can be set: .*limit"),
        ("--set small=128", "128 is not within -128 to 127"),
        ("--set limit=-1", "-1 is not within 0 to"),
        ("--set limit=many", "'many' is not a number"),
        ("--set name=12345678", "there is room for 7"),
        ("--set list=1,2,3,4", "only 3 elements"),
        ("--set fixed=2", "fixed cannot be set\nhint: declare it const volatile"),
        ("--type nothing=int", "no scriptlet writes to a map or channel called nothing"),
        ("-e bpf:stdout", "no scriptlet has a channel called stdout"),
        ("-e bpf:__bpf_stdout__/freq=9/", "takes no freq="),
    ],
)
def test_options_that_do_not_fit_the_scriptlet(options, words):
    scriptlet = saved(on_lseek(PRINT_SETTABLE, SETTABLE))

    assert re.search(words, refusal("-e", scriptlet, *options.split()))


MAP = """struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 1);
__type(key, long); __type(value, long); } counts SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
struct task_struct___old { int gone; } __attribute__((preserve_access_index));
WEIR_CHANNEL(numbers, long); long table[4];"""


@pytest.mark.host
@pytest.mark.parametrize(
    "line, cause",
    [
        ("return *(long *)bpf_map_lookup_elem(&counts, &number);", "lookup may be NULL"),
        ("for (;;) bpf_ktime_get_ns();", "a loop may never end"),
        ("while (bpf_ktime_get_ns()); return 1;", "a loop may never end"),
        ("for (long i = 0; i < number; i++) bpf_ktime_get_ns(); return 1;", "a loop may never end"),
        ("char big[600]; return bpf_get_current_comm(big, 600);", "480 bytes of stack"),
        ("return number % 3;", "to an unsigned type"),
        ("return numbr;", "did you mean 'number'"),
        ("return weir_emitt(ctx);", "weir_emitt"),
        ("return weir_emit(ctx, numbers, &(int){0});", "not of the type of the channel numbers"),
        ("return *(int *)number;", "bpf_probe_read_user"),
        ("return table[number];", "may be out of bounds"),
        ('return weir_printf(ctx, "%f", number);', "does not accept a format"),
        ("return ((struct task_struct___old *)ctx)->gone;", "this kernel does not have"),
        ("return !bpf_ringbuf_reserve(&ring, 8, 0);", "neither submits nor releases"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(line, cause):
    said = refusal("-e", saved(on_lseek(line, MAP), "faulty.c"))

    assert re.search(r"faulty\.c:[346]:" if "big[" in line else r"faulty\.c:6:", said), said
    assert cause in said and len(said.splitlines()) <= 8, said


@pytest.mark.guest
@pytest.mark.parametrize(
    "fault, line, cause",
    [
        (1, 19, "lookup may be NULL"),
        (2, 21, "a loop may never end"),
        (4, "2[34]", "a loop may never end"),
        (3, 26, "480 bytes of stack"),
    ],
)
def test_faults_in_the_words_of_other_verifiers(fault, line, cause):
    said = refusal("-e", FAULTY, "--set", f"fault={fault}")

    assert re.search(f"faulty.c:{line}:", said) and cause in said, said


@pytest.mark.host
def test_the_verifiers_log_comes_only_when_asked_for():
    scriptlet = saved(on_lseek("return *(int *)number;"))

    assert "(61) r" not in refusal("-e", scriptlet)
    assert "(61) r" in refusal("-v", "-e", scriptlet)


@pytest.mark.host
def test_scriptlets_that_cannot_run():
    twin = saved(Path(BIG_WRITES).read_text(), "twin.c")
    no_hook = saved('#include <weir.h>\nSEC("tp/sched/nothing") int f() { return 0; }', "hook.c")
    licensed = saved(on_lseek("return 0;", 'char l[] SEC("license") = "Secret";'), "licensed.c")

    assert "cannot open missing.c: No such file" in refusal("-e", "missing.c")
    assert "both have a channel called big_writes" in refusal("-e", BIG_WRITES, "-e", twin)
    assert re.search("hook.c: .*sched.nothing", refusal("-e", no_hook))
    assert "no program to attach" in refusal("-e", saved("int unused;", "empty.c"))
    assert 'its licence is "Secret"' in refusal("-e", licensed)
    assert "not an ELF object" in refusal("-e", saved("text", "text.o"))
    run("gcc", "-c", "empty.c", "-o", "native.o")
    assert "not compiled for BPF" in refusal("-e", "native.o")


@pytest.mark.host
def test_an_object_from_a_later_release_is_refused_by_its_version():
    weir("compile", saved(on_lseek("return 1;")), "-o", "later.o")
    image = bytearray(Path("later.o").read_bytes())
    offset = re.search(r"\.weir +PROGBITS +\w+ (\w+)", run("readelf", "-SW", "later.o").stdout)[1]
    struct.pack_into("<I", image, int(offset, 16), 99)
    Path("later.o").write_bytes(image)

    assert "it is of version 99" in refusal("-e", "later.o")


GLOBAL_FUNCTION = """#include <weir.h>
WEIR_CHANNEL(numbers, long);
struct own {{ long common, id, fd; }};
__noinline int say({taken} *ctx, long number) {{ return weir_emit(ctx, numbers, &number); }}
SEC("{section}") int hook({given} *ctx) {{ return say(({taken} *)ctx, 1) + say((void *)ctx, 2); }}
"""


@pytest.mark.host
@pytest.mark.parametrize(
    "section, given, taken",
    [
        ("tp/syscalls/sys_enter_exit_group", "void", "struct trace_event_raw_sys_enter"),
        ("tp/syscalls/sys_enter_exit_group", "struct own", "void"),
        ("tp/syscalls/sys_enter_exit_group", "struct own", "const struct own"),
        ("tp_btf/sched_process_exit", "u64", "u64"),
        ("raw_tp/sched_process_exit", "void", "struct bpf_raw_tracepoint_args"),
    ],
)
def test_a_global_function_may_take_the_context(section, given, taken):
    source = GLOBAL_FUNCTION.format(section=section, given=given, taken=taken)
    weir("record", "-e", saved(source), "--", "true")

    assert fields(events(), "bpf:numbers", "value") == [1, 2]


@pytest.mark.host
def test_the_macros_for_user_probes_exist_with_every_libbpf():
    source = """#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
SEC("uprobe/$exe:twice") int BPF_UPROBE(enter, int n) { return !bpf_printk("in %d", n); }
SEC("uretprobe/$exe:twice") int BPF_URETPROBE(leave, int n) { return !bpf_printk("out %d", n); }
"""
    saved("int twice(int n) { return 2 * n; } int main() { return twice(21) - 42; }", "twice.c")
    run("gcc", "twice.c", "-o", "twice")
    weir("record", "-e", saved(source), "--", "./twice")

    assert fields(events(), "bpf:printk", "text") == ["in 21", "out 42"]


@pytest.mark.host
def test_a_type_and_a_record_may_be_written_in_place():
    source = """#include <weir.h>
WEIR_CHANNEL(pairs, struct pair { int a, b; });
SEC("tp/syscalls/sys_enter_exit_group") int hook(void *ctx)
{ return weir_emit(ctx, pairs, &(struct pair){ .a = 1, .b = 2 }); }
"""
    weir("record", "-e", saved(source), "--", "true")

    assert fields(events(), "bpf:pairs") == [{"a": 1, "b": 2}]
