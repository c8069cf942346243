"""Scriptlets under Debian 12's clang and under Debian 13's."""

import os
from pathlib import Path

import pytest
from harness import ROOT, Scriptlet, debian13, events, run, weir

pytestmark = pytest.mark.live

CLAMPED = Scriptlet("tests/scriptlets/clamped_index.c")

FETCHING = """#include <weir.h>
u32 bits = 5;
SEC("tp/sched/sched_process_exit") int on_exit(void *ctx)
{
    u32 old = __sync_fetch_and_or(&bits, 2);

    weir_printf(ctx, "%d %d", old, __sync_fetch_and_add(&bits, 1));
    return 0;
}
"""


def printed():
    return [event["fields"]["text"] for event in events("bpf:__bpf_stdout__")]


def test_what_plain_clang_makes_loadable_loads():
    weir("record", "-e", CLAMPED, "true")
    assert [list(event["fields"].values()) for event in events("bpf:slots")] == [[1]]


@pytest.mark.host
def test_atomics_that_need_newer_instructions_get_them():
    Path("fetching.c").write_text(FETCHING)
    assert "warning" not in weir("record", "-e", "fetching.c", "true").stderr
    assert printed() == ["5 7"]


@pytest.mark.extra
def test_a_new_clang_has_nothing_to_warn_of():
    new = {"env": {**os.environ, "WEIR_CLANG": str(debian13("wrap", "clang-19", "clang-19"))}}
    for source in "examples/big_writes.c", "tests/scriptlets/every_helper.c":
        assert weir("compile", ROOT / source, "-o", "out.o", **new).stderr == ""
    Path("fetching.c").write_text(FETCHING)
    weir("record", "-e", "fetching.c", "true", **new)
    assert printed() == ["5 7"]


@pytest.mark.extra
def test_a_new_clang_compiles_weirs_own_programs():
    Path("clang").symlink_to(debian13("wrap", "clang-19", "clang-19"))
    new = {**os.environ, "PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    sources = sorted(ROOT.glob("src/bpf/*.bpf.c"))
    assert sources
    headers = debian13("root", "clang-19") / "usr/lib/llvm-19/lib/clang/19"
    options = ("out.o", "-Werror", "-resource-dir", headers)
    for source in sources:
        run(ROOT / "scripts/compile-bpf", os.uname().machine, source, *options, env=new)
