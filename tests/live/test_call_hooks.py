"""The tracepoints of single system calls, which weir serves from the raw ones of all calls."""

import re
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    WEIR,
    WITH_TRACEFS,
    Scriptlet,
    descriptor_notes,
    events,
    recording,
    run,
    started,
    weir,
)
from scripting import CALLS_32, IS_X86, LSEEK, NUMBERED, fields, on_lseek, refusal, saved

pytestmark = pytest.mark.live

CALL_CONTEXT = Scriptlet("tests/scriptlets/call_context.c")
LSEEK_NUMBER = 8 if IS_X86 else 62
EBADF = 9
EXIT_GROUP = "syscalls:sys_enter_exit_group"


def raw_hooks(*arguments):
    """How many programs a run puts on each raw tracepoint of system calls."""
    with started("sleep", 1000) as idle, recording(*arguments, "-p", idle.pid) as recorder:
        links = descriptor_notes(recorder.pid)
    return Counter(re.findall(r"^tp_name:\s+(sys_\w+)", links, re.MULTILINE))


@pytest.mark.parametrize("real", [False, True])
def test_a_scriptlet_sees_the_same_on_either_tracepoint(real):
    scriptlet = ("-e", CALL_CONTEXT, "--set", f"needs_real_context={real:d}")
    said = weir("record", "-v", *scriptlet, "--", NUMBERED, 4).stderr
    recorded = events()

    assert ("needs the system calls' own tracepoints" in said) == real
    assert fields(recorded, "bpf:contexts") == [
        {"number": LSEEK_NUMBER, "values": values}
        for offset in range(4)
        for values in ([777, offset, 0], [-EBADF, 0, 0])
    ]
    assert fields(recorded, LSEEK) == [
        {"__syscall_nr": LSEEK_NUMBER, "fd": 777, "offset": offset, "whence": 0}
        for offset in (1, 3)
    ]
    assert {event["stack"][0]["symbol"] for event in recorded} == {"syscall"}


@pytest.mark.host
def test_a_verdict_on_the_kernels_own_tracepoint_hides_nothing_from_perf():
    scriptlet = ("-e", CALL_CONTEXT, "--set", "needs_real_context=1")
    counted = ("perf", "stat", "-x,", "-o", "counts", "-e", LSEEK, NUMBERED, 100)
    run(*WITH_TRACEFS, WEIR, "record", *scriptlet, "--", *counted)

    assert f"\n100,,{LSEEK}," in Path("counts").read_text()
    assert fields(events(), LSEEK, "fd").count(777) == 50


@pytest.mark.host
def test_reading_beyond_the_calls_arguments_is_refused():
    said = refusal("-e", saved(on_lseek("return ctx->args[3];")))

    assert f"scriptlet.c: on_lseek(): it reads beyond the fields of {LSEEK}" in said


@pytest.mark.host
def test_the_common_fields_of_an_imitated_context_are_true():
    weir("record", "-e", saved(on_lseek("return !bpf_printk(\"%d\", ctx->ent.pid);")), NUMBERED, 1)
    (text,) = events("bpf:printk")

    assert text["fields"]["text"] == str(text["tid"])


@pytest.mark.host
def test_a_scriptlets_programs_keep_their_order_if_one_needs_the_real_context():
    program = 'SEC("tp/syscalls/sys_enter_{}") int {}(void *ctx) {{ u64 frame; {}; return 0; }}\n'
    real = "bpf_get_stack(ctx, &frame, 8, 0)"
    source = "#include <weir.h>\n" + program.format("close", "unrelated", real)
    source += program.format("lseek", "first", 'weir_printf(ctx, "first")')
    source += program.format("lseek", "second", f'{real}; weir_printf(ctx, "second")')
    weir("record", "-e", saved(source), NUMBERED, 1)

    assert fields(events(), "bpf:__bpf_stdout__", "text") == ["first", "second"]


def test_a_glob_of_calls_puts_one_program_on_each_tracepoint():
    assert raw_hooks("-e", "syscalls:sys_*_l*") == {"sys_enter": 1, "sys_exit": 1}


def test_each_program_of_a_call_runs_once_and_in_the_order_given():
    alone = ("-e", f"{LSEEK}/name=second/", "--filter", "offset == 1")
    both_ends = "syscalls:sys_*_lseek,syscalls:sys_*_listen"
    probes = ("-e", both_ends, *alone, "-e", CALL_CONTEXT, "-e", EXIT_GROUP)
    weir("record", *probes, "--", NUMBERED, 2)

    entry = [LSEEK, "bpf:contexts"]
    leaving = ["syscalls:sys_exit_lseek", "bpf:contexts"]
    chosen = [LSEEK, "second", "bpf:contexts", LSEEK]
    names = [event["event"] for event in events()]
    assert names == entry + leaving + chosen + leaving + [EXIT_GROUP]


@pytest.mark.host
@pytest.mark.skipif(not IS_X86, reason="it needs a 32-bit program")
def test_a_32_bit_call_is_not_taken_for_the_native_one_of_its_number():
    weir("record", "-e", "syscalls:sys_enter_*", "--", "sh", "-c", f"exec {CALLS_32}")

    assert events()[-1]["event"] == "syscalls:sys_enter_execve"
    assert {event["comm"] for event in events()} == {"sh"}
