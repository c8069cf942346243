"""weir compile: headers, the kernel's types, files as people save them, and the cache."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, run, weir
from scripting import on_lseek, saved

EXAMPLE = (ROOT / "examples/big_writes.c").read_text()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/weir"


def code_of(source, *options):
    """The instructions of the object, and whether it came from the cache."""
    said = weir("compile", "-v", source, "-o", "out.o", *options).stderr
    assert "warning" not in said
    section = re.search(r"\] (tp/\S+)", run("readelf", "-SW", "out.o").stdout)[1]
    return run("readelf", "-x", section, "out.o").stdout, "found in the cache" in said


def test_files_as_people_save_them():
    commented = EXAMPLE.replace("/* drop this hit */", "/* größer \U0001d11e */")
    forms = {
        "windows.c": b"\xef\xbb\xbf" + commented.replace("\n", "\r\n").rstrip().encode(),
        "little.bpf.c": commented.encode("utf-16"),
        "big.C": commented.encode("utf-16-be"),
        'ü, "and" \\ space/-latin.c': commented.encode("latin-1", "replace"),
    }
    expected, _ = code_of(saved(EXAMPLE))
    for name, contents in forms.items():
        Path(saved("", name)).write_bytes(contents)
        assert code_of(name)[0] == expected, name


def test_types_are_reached_through_members_and_never_clash():
    before = """
    struct request { int own; }; struct list_head { char own; };
    enum state { MIGRATE_SYNC = 77 }; typedef char atomic_t; int PIDTYPE_PID;
    _Static_assert(MIGRATE_SYNC == 77 && sizeof(struct list_head) + sizeof(atomic_t) == 2, "");
    _Static_assert(sizeof(((struct task_struct *)0)->tasks) == 16, "");
    """
    body = "return bpf_get_current_task_btf()->mm->exe_file->f_inode->i_sb->s_dev == SS_CONNECTED;"
    code_of(saved(on_lseek(body, before)))


def test_headers_of_user_space_mix_with_the_kernels_types():
    text = on_lseek("return number == O_CLOEXEC + ENOENT + (uint8_t)BPF_ANY + sizeof(size_t);")
    includes = "#include <stdint.h>\n#include <linux/errno.h>\n#include <linux/fcntl.h>\n"
    code_of(saved("#include <weir.h>\n#include <linux/bpf.h>\n" + includes + text))
    code_of(saved("#include <linux/bpf.h>\n" + includes + text))


def test_the_cache_follows_every_input():
    source = saved('#include "limit.h"\n' + on_lseek("return number > LIMIT + EXTRA;"), "src/a.c")
    options = ["--include-dir", "include", "--define", "EXTRA=0"]
    saved("#define LIMIT 1\n", "include/limit.h")
    first, was_cached = code_of(source, *options)
    assert not was_cached and code_of(source, *options) == (first, True)

    seen = [first]
    for change in (
        lambda: saved("#define LIMIT 2\n", "include/limit.h"),
        lambda: saved("#define LIMIT 3\n", "src/limit.h"),
        lambda: options.__setitem__(-1, "EXTRA=10"),
        lambda: saved(Path(source).read_text().replace("LIMIT +", "LIMIT *"), source),
    ):
        change()
        code, was_cached = code_of(source, *options)
        assert not was_cached and code not in seen
        seen.append(code)


def test_a_cache_that_is_open_to_others_or_damaged_is_not_used(cache):
    source = saved(EXAMPLE)
    expected = code_of(source)
    (entry,) = cache.iterdir()
    assert (cache.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)

    entry.write_bytes(entry.read_bytes()[:-1])
    assert code_of(source) == expected
    entry.chmod(0o666)
    assert code_of(source) == expected
    cache.chmod(0o777)
    assert code_of(source) == expected
    assert "somebody else can write" in weir("compile", source).stderr


def test_warnings_come_from_the_cache_too():
    source = saved(on_lseek("int unset; return unset;"))

    for _ in range(2):
        assert re.search("scriptlet.c:6:.*'unset' is uninitialized", weir("compile", source).stderr)


def test_without_clang():
    said = weir("compile", saved(EXAMPLE), status=1, env={"PATH": "/nonexistent"}).stderr

    assert "clang is not on PATH" in said and "weir compile" in said


def test_no_header_of_the_system_is_needed():
    wrapper = saved(
        '#!/bin/sh\nfor word; do shift; case $word in -idirafter/usr/*) ;; *) set -- "$@" "$word";;'
        f' esac; done\nexec {shutil.which("clang")} "$@"\n',
        "bare-clang",
    )
    os.chmod(wrapper, 0o755)
    bare = {**os.environ, "WEIR_CLANG": "./bare-clang"}

    weir("compile", ROOT / "examples/classic/standard_output.c", env=bare)
    weir("compile", saved("#include <weir.h>\n#include <bpf/usdt.bpf.h>\n"), env=bare)
    assert "'errno.h' file not found" in (
        weir("compile", saved("#include <errno.h>\n"), env=bare, status=1).stderr
    )


def test_a_failure_leaves_the_output_and_no_temporary_file():
    Path("out.o").write_text("earlier")
    Path("tmp").mkdir()
    environment = {**os.environ, "TMPDIR": "tmp"}
    said = weir("compile", saved("int broken("), "-o", "out.o", status=1, env=environment).stderr

    assert "scriptlet.c:1:" in said
    assert Path("out.o").read_text() == "earlier" and not os.listdir("tmp")
    said = weir("compile", saved(""), "-o", "scriptlet.c", status=2).stderr
    assert "is the source itself" in said
