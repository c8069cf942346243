"""Programs that were written for plain libbpf."""

import os
import re
import string

import pytest
from harness import ROOT, Scriptlet, events, run, weir
from scripting import LSEEK, NUMBERED, fields, on_lseek, refusal, saved

pytestmark = pytest.mark.live

ORDINARY = Scriptlet("tests/scriptlets/ordinary.bpf.c")
TYPES = ["--type", "reserved=struct event", "--type", "odd=u64"]


def check_recording():
    recorded = events()
    letters = string.ascii_lowercase * 80

    assert fields(recorded, "bpf:reserved") == [
        {"number": n, "comm": "numbered"} for n in range(12) if n % 4
    ]
    assert fields(recorded, "bpf:odd", "value") == [1, 3, 5, 7, 9, 11]
    assert fields(recorded, "bpf:even")[:4] == [{"data": f"0{n}" + "00" * 7} for n in (0, 2, 4, 6)]
    assert fields(recorded, "bpf:copied", "text") == [letters[: 100 * n + 1] for n in range(12)]
    assert fields(recorded, "bpf:printk", "text") == ["first", "call 2 of lseek", "1 2 3 4 2"]
    assert fields(recorded, LSEEK, "offset") == [0, 3, 6, 9]
    assert {event["comm"] for event in recorded} == {"numbered"}


@pytest.mark.parametrize("options", [pytest.param([], marks=pytest.mark.host), ["-g"]])
def test_buffers_become_channels_and_the_rest_keeps_working(options):
    weir("record", *options, "-e", ORDINARY, *TYPES, "--", NUMBERED, 12)
    check_recording()


@pytest.mark.host
def test_an_object_that_plain_clang_made():
    header = run("bpftool", "btf", "dump", "file", "/sys/kernel/btf/vmlinux", "format", "c").stdout
    saved(header, "vmlinux.h")
    source = ROOT / "tests/scriptlets/ordinary.bpf.c"
    run(*"clang -target bpf -O2 -g -fms-extensions -w -I. -c -o plain.o".split(), source)

    weir("record", "-e", "plain.o", *TYPES, "--", NUMBERED, 12)
    check_recording()


@pytest.mark.host
def test_a_flooded_ring_buffer_counts_its_losses():
    count = 200_000
    said = weir("record", "-m", 1, "-e", ORDINARY, *TYPES, "--", NUMBERED, count).stderr

    for name in ("odd", "even"):
        delivered, lost = re.search(rf"(\d+)  bpf:{name}(?:, and (\d+) lost)?", said).groups()
        assert int(delivered) + int(lost or 0) == count // 2


@pytest.mark.host
def test_stat_counts_submissions_and_not_discards():
    said = weir("stat", "-e", ORDINARY, "--", NUMBERED, 12).stderr

    assert re.search(r"\b9 .*bpf:reserved|bpf:reserved +9\b", said), said


@pytest.mark.host
def test_a_type_that_the_object_lacks():
    said = refusal("-e", ORDINARY, "--type", "reserved=struct other")

    assert "no type 'struct other'" in said and "const struct other *unused;" in said


@pytest.mark.host
def test_formats_on_the_stack_in_two_branches():
    body = """
    if (number % 2) { char odd[] = "odd number %d"; bpf_trace_printk(odd, sizeof(odd), number); }
    else { char even[] = "EVEN NUMBER %d"; bpf_trace_printk(even, sizeof(even), number); }
    return 0;"""
    weir("record", "-e", saved(on_lseek(body)), "--", NUMBERED, 2)

    assert fields(events(), "bpf:printk", "text") == ["EVEN NUMBER 0", "odd number 1"]


@pytest.mark.host
def test_a_tail_call_from_a_function_returns_to_its_caller():
    before = """
    SEC("tp") int target(struct trace_event_raw_sys_enter *ctx) { return ctx->args[1] + 40; }
    struct { __uint(type, BPF_MAP_TYPE_PROG_ARRAY); __uint(max_entries, 1); __uint(key_size, 4);
             __array(values, int(void *)); } next SEC(".maps") = {.values = {(void *)target}};
    static __noinline int hop(void *ctx) { bpf_tail_call(ctx, &next, 0); return bpf_jiffies64(); }
    """
    weir("record", "-e", saved(on_lseek("return hop(ctx) == 42;", before)), "--", NUMBERED, 5)

    assert fields(events(), LSEEK, "offset") == [2]


MARKED = """
#include <sys/sdt.h>
int main(void)
{
    volatile char fruit[] = "pear";
    for (volatile int i = 0; i < 3; i++)
        DTRACE_PROBE2(shop, sale, -i, (char *)fruit);
}
"""
ON_MARKER = """
#include <weir.h>
#include <bpf/usdt.bpf.h>
SEC("usdt/$exe:shop:sale") int BPF_USDT(sale, int price, const char *fruit)
{
    weir_printf(ctx, "%d %s of %d", price, fruit, bpf_usdt_arg_cnt(ctx));
    return price == -1;
}
"""


@pytest.mark.host
def test_arguments_of_a_marker():
    run("gcc", "-O2", saved(MARKED, "marked.c"), "-o", "marked")
    weir("record", "-e", saved(ON_MARKER), "--", os.path.abspath("marked"))
    recorded = events()

    assert fields(recorded, "bpf:__bpf_stdout__", "text") == [f"{-i} pear of 2" for i in range(3)]
    assert fields(recorded, "perf_bpf_probe:sale", "arg1") == [-1]


# It is in the headers of libbpf 1.6 and later, where it reads a table that weir does not fill.
ASKING_SIZES = """
#include <weir.h>
#include <bpf/usdt.bpf.h>
__weak __hidden int bpf_usdt_arg_size(struct pt_regs *ctx, __u64 index) { return index + 100; }
SEC("usdt/$exe:shop:sale") int sale(struct pt_regs *ctx)
{
    weir_printf(ctx, "%d %d %d", bpf_usdt_arg_size(ctx, 0), bpf_usdt_arg_size(ctx, 1),
                bpf_usdt_arg_size(ctx, 2));
    return 0;
}
"""


@pytest.mark.host
def test_sizes_of_a_markers_arguments():
    run("gcc", "-O2", saved(MARKED, "marked.c"), "-o", "marked")
    weir("record", "-e", saved(ASKING_SIZES), "--", os.path.abspath("marked"))
    assert fields(events(), "bpf:__bpf_stdout__", "text") == ["4 8 -2"] * 3


RESERVING = """#include <weir.h>
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
struct only_local { int answer; };
SEC("tp/sched/sched_process_exit") int on_exit(void *ctx)
{
    struct only_local *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (record) { record->answer = 42; bpf_ringbuf_submit(record, 0); }
    return 0;
}
"""


@pytest.mark.host
def test_a_type_that_no_global_has_can_decode_a_sources_records():
    weir("record", "-e", saved(RESERVING), "--type", "ring=struct only_local", "--", "true")

    assert fields(events(), "bpf:ring") == [{"answer": 42}]


@pytest.mark.host
def test_what_a_loader_would_have_filled_in_is_named():
    nowhere = '#include <weir.h>\nSEC("uprobe") int f(void *ctx) { return 0; }'
    unsized = RESERVING + 'struct { __uint(type, BPF_MAP_TYPE_STACK_TRACE); } stacks SEC(".maps");'

    assert "does not say what to probe" in refusal("-e", saved(nowhere))
    assert "the map stacks leaves its size to a loader" in refusal("-e", saved(unsized))
