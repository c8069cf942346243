"""What weir does in place of a libbpf program's own loader."""

import re

import pytest
from harness import Program, Scriptlet, events, perf, run, weir
from scripting import NUMBERED, fields, refusal, saved

pytestmark = pytest.mark.live

LOADERLESS = Scriptlet("tests/scriptlets/loaderless.bpf.c")
KEYED = Program("keyed.c")


def test_records_maps_and_globals_are_stored_by_their_types():
    said = weir("record", "-e", LOADERLESS, "--set", "step=6", "--", NUMBERED, 11).stderr
    recorded = events()
    places = [event for event in recorded if event["event"] == "map:places"]

    assert fields(recorded, "bpf:visits") == [
        {
            **{"saddr": "10.0.0.1", "port": 8080, "daddr_v6": "fe80::1"},
            **{"args": "ls", "args_parts": ["ls", "-l", "a b"]},
            **{"path": "/x", "path_parts": ["/x", "old"]},
        }
    ]
    assert fields(recorded, "map:offsets") == [{"key": 2, "slots": [2, 2, 4, 3] + [0] * 16}]
    assert [(e["fields"]["parity"], e["fields"]["value"]) for e in places] == [(0, 6), (1, 5)]
    assert [event["stack"][0]["symbol"] for event in places] == ["syscall"] * 2
    assert fields(recorded, "map:calls", "calls") == [7]
    elements = [(each["key"], each["slots"][0]) for each in fields(recorded, "map:by_parity")]
    assert elements == [(0, 6), (7, 5)]
    assert not fields(recorded, "map:untouched") + fields(recorded, "map:step")
    for name in ("on_old_kernels", "nowhere", "on_function", "on_tick"):
        assert f"leaving out {name}()" in said
    assert re.search(r"\n +8 \.\. 15 +3 #+\n", said), said


@pytest.mark.host
def test_each_command_prints_them():
    traced = weir("trace", "-e", LOADERLESS, "--", NUMBERED, 11).stderr
    counted = weir("stat", "-e", LOADERLESS, "--", NUMBERED, 11).stderr
    weir("record", "-e", LOADERLESS, "--", NUMBERED, 11)

    assert 'saddr=10.0.0.1 port=8080 daddr_v6=fe80::1 args=["ls","-l","a b"] path=/x\n' in traced
    for said in (traced, counted):
        assert re.search(r"\n +4 \.\. 7 +4 #{40}\n", said), said
        assert re.search(r"parity=0 value=6\n.* syscall\+", said), said
    assert re.search(r"map:calls: +calls=1\b", perf("script"))


@pytest.mark.host
def test_programs_are_chosen_and_aimed():
    aims = ("--attach", f"on_function={KEYED}:seldom", "--attach", "on_tick=page-faults")
    aims += ("--attach", f"on_return={KEYED}:often%return")
    program = f"{LOADERLESS}/period=1/"
    weir("record", "-e", program, "--program", "on_*_kernels", *aims, "--", KEYED, "stacks")
    recorded = events()

    assert fields(recorded, "map:calls", "calls") == [20 * 10000 + 10 * 100 + 2]
    assert fields(recorded, "map:ticks", "ticks")[0] > 10


@pytest.mark.host
def test_a_chosen_program_must_exist_and_have_its_hook():
    assert "the programs are on_lseek, " in refusal("-e", LOADERLESS, "--program", "other")
    assert "of_no_kernel" in refusal("-e", LOADERLESS, "--program", "nowhere,on_lseek")
    aim = f"on_function={KEYED}:seldom%return"
    assert "cannot run at a return" in refusal("-e", LOADERLESS, "--attach", aim)


BUFFER = """#include <vmlinux.h>
#include <bpf/bpf_helpers.h>
struct one { u64 first; char text[200]; };
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } out SEC(".maps");
"""
ON_EXIT = 'SEC("tp/sched/sched_process_exit") int f(void *ctx) { %s return 0; }'
ON_STACK = "struct one record = {1}; bpf_ringbuf_output(&out, &record, sizeof(record), 0);"


@pytest.mark.host
def test_a_record_that_is_built_in_a_map_has_its_type_at_any_length():
    heap = """struct { __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); __uint(max_entries, 1);
                       __type(key, u32); __type(value, struct one); } heap SEC(".maps");"""
    body = """struct one *record = bpf_map_lookup_elem(&heap, &(u32){0});
        if (!record) return 0;
        record->first = 5;
        long length = bpf_probe_read_kernel_str(record->text, 100, "five");
        if (length > 0) bpf_ringbuf_output(&out, record, 8 + (length & 127), 0);"""
    weir("record", "-e", saved(BUFFER + heap + ON_EXIT % body), "true")

    assert [(e["event"], e["fields"]) for e in events()] == [
        ("bpf:out", {"first": 5, "text": "five"})
    ]


@pytest.mark.host
def test_a_record_may_have_the_type_of_a_map_s_values():
    seen = """struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 1);
                       __type(key, u32); __type(value, struct one); } seen SEC(".maps");"""
    weir("record", "-e", saved(BUFFER + seen + ON_EXIT % ON_STACK), "true")

    assert fields(events(), "bpf:out") == [{"first": 1, "text": ""}]


@pytest.mark.host
@pytest.mark.parametrize(
    "member, value, address",
    [("family", 2, "32.1.13.184"), ("ver", 4, "32.1.13.184"), ("af", 10, "2001:db8::")],
)
def test_a_record_says_which_kind_of_address_it_has(member, value, address):
    source = BUFFER.replace("u64 first; char text[200]", f"u16 {member}; u8 addr[16]")
    litter = 0 if ":" in address else 99
    body = ON_STACK.replace("{1}", f"{{{value}, {{32, 1, 13, 184, {litter}}}}}")
    weir("record", "-e", saved(source + ON_EXIT % body), "true")

    assert fields(events(), "bpf:out", "addr") == [address]


@pytest.mark.host
def test_two_types_that_fit_are_left_to_the_user():
    source = saved(BUFFER + "struct other { u32 numbers[52]; };" + ON_EXIT % ON_STACK)
    said = weir("trace", "-e", source, "true").stderr

    assert "--type 'out=struct event'" in said
    assert "data=01" + "00" * 63 + "... (208 bytes)\n" in said


PORT = """#include <vmlinux.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
struct flow { u16 dport, sport; };
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } out SEC(".maps");
SEC("tp_btf/inet_sock_set_state") int f(u64 *ctx)
{
    struct flow flow;
    flow.dport = %s(BPF_CORE_READ((struct sock *)ctx[0], __sk_common.skc_dport));
    flow.sport = %s(BPF_CORE_READ((struct sock *)ctx[0], __sk_common.skc_num));
    if (ctx[1] == TCP_SYN_SENT) bpf_ringbuf_output(&out, &flow, sizeof(flow), 0);
    return 0;
}
"""


@pytest.mark.host
@pytest.mark.parametrize("turns", [("", ""), ("bpf_ntohs", ""), ("", "bpf_htons")])
def test_a_port_is_right_whether_or_not_the_program_turns_it(turns):
    client = (
        "import socket; server = socket.create_server(('127.0.0.1', 0));"
        "own = socket.create_connection(server.getsockname());"
        "print(own.getpeername()[1], own.getsockname()[1])"
    )
    ports = weir("record", "-e", saved(PORT % turns), "/usr/bin/python3", "-c", client).stdout

    assert fields(events(), "bpf:out") == [dict(zip(("dport", "sport"), map(int, ports.split())))]


@pytest.mark.host
def test_a_source_for_another_kernel_brings_its_own_types():
    header = run("bpftool", "btf", "dump", "file", "/sys/kernel/btf/vmlinux", "format", "c").stdout
    body = "struct of_the_future later = {1}; " + ON_STACK.replace("{1}", "{later.member}")
    source = saved(BUFFER.replace("<vmlinux.h>", '"vmlinux.h"') + ON_EXIT % body)

    assert "put the vmlinux.h that came with it beside it" in refusal("-e", source)
    saved(header + "struct of_the_future { int member; };", "vmlinux.h")
    weir("record", "-e", source, "true")
    assert fields(events(), "bpf:out", "first") == [1]
