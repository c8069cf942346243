"""The right name for every address, or a warning; never a wrong name."""

import collections
import http.server
import json
import os
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
from harness import Program, recording, run, started, weir
from servers import handled_by

pytestmark = pytest.mark.live
host = pytest.mark.host

NAMED = Program("named.c")
OTHER = Program("named.c", "-DHOT=hot_two", name="other")
NO_ID = Program("named.c", "-Wl,--build-id=none", name="no_id")
OTHER_NO_ID = Program("named.c", "-Wl,--build-id=none", "-DHOT=hot_two", name="other_no_id")
BY_CLANG = Program("named.c", name="by_clang", compiler="clang")
LIBRARIES = [
    Program("named.c", "-shared", "-fPIC", f"-DHOT={name}", name=f"{name}.so")
    for name in ("hot_lib", "hot_too")
]
MANGLED = Program("mangled.cc")
SAMPLING = ["-e", "cpu-clock", "-F", "1000"]


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in "XDG_CACHE_HOME", "DEBUGINFOD_URLS", "WEIR_DEBUG_PATH":
        monkeypatch.delenv(name, raising=False)


def record(*command):
    return weir("record", *SAMPLING, *command).stdout


def script(*options):
    """Each sample's stack, and the warnings."""
    result = weir("script", "--json", *options)
    return [json.loads(line)["stack"] for line in result.stdout.splitlines()], result.stderr


def leaves():
    stacks, warnings = script("--no-inline")
    return collections.Counter(stack[0]["symbol"] for stack in stacks), warnings


def assert_named(name="hot_one"):
    counts, warnings = leaves()
    assert counts[name] > 10
    assert warnings == ""


def assert_nameless(warning=None):
    counts, warnings = leaves()
    assert counts[None] > 10
    assert not any(name and name.startswith("hot_") for name in counts)
    assert warning in warnings if warning else warnings == ""


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def split_off(program, debug_file):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    run("strip", program)


@host
def test_libraries_that_come_and_go_at_one_address():
    record(NAMED, *LIBRARIES)
    stacks = [stack[0] for stack in script()[0]]
    hot = [frame for frame in stacks if (frame["symbol"] or "").startswith("hot_")]
    assert {(frame["symbol"], Path(frame["object"]).name) for frame in hot} == {
        ("hot_lib", "hot_lib.so"),
        ("hot_too", "hot_too.so"),
    }


@host
@pytest.mark.parametrize("program", [NAMED, BY_CLANG], ids=["gcc", "clang"])
def test_inlined_functions_and_lines(program):
    source = [line.strip() for line in program.source.read_text().split("\n")]
    inner_line = 1 + source.index("while (--*left)")
    call_line = 1 + source.index("count_down(&(volatile long){rounds});")
    record("-g", program)
    stacks = [stack for stack in script("--source-lines")[0] if stack[0]["symbol"] == "count_down"]
    assert len(stacks) > 10
    for inner, outer, *_ in stacks:
        assert (inner["inlined"], inner["line"]) == (True, inner_line)
        assert (outer["symbol"], outer["line"]) == ("hot_one", call_line)
        assert Path(inner["source"]) == Path(outer["source"]) == program.source


@host
def test_cxx_names():
    record("-g", MANGLED)
    pairs = {tuple(frame["symbol"] for frame in stack[:2]) for stack in script()[0]}
    assert ("shop::count", "shop::Cart<int>::total") in pairs


@host
@pytest.mark.parametrize("program", [NAMED, NO_ID], ids=["by-id", "by-checksum"])
def test_debug_link(program):
    split_off(program, ".debug/linked")
    run("objcopy", "--add-gnu-debuglink=.debug/linked", program)
    record(program)
    assert_named()
    split_off(OTHER, ".debug/linked")
    assert_nameless()
    os.unlink(".debug/linked")
    os.mkfifo(".debug/linked")
    assert_nameless()


@host
def test_debug_file_by_build_id_even_without_the_program(monkeypatch):
    identity = build_id(NAMED)
    split_off(NAMED, f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    record(NAMED)
    assert_nameless()
    monkeypatch.setenv("WEIR_DEBUG_PATH", "nowhere:debug")
    assert_named()
    os.unlink(NAMED)
    assert_named()


@host
def test_dwarf_that_is_shared_between_files():
    run("dwz", "-m", "common", NAMED, OTHER)
    record("-g", NAMED)
    assert any(stack[0]["symbol"] == "count_down" for stack in script()[0])
    os.unlink("common")
    os.mkfifo("common")
    assert any(stack[0]["symbol"] == "hot_one" for stack in script()[0])


@host
def test_embedded_symbol_table():
    split_off(NAMED, "mini")
    run("strip", "--strip-debug", "mini")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", NAMED)
    record(NAMED)
    assert_named()


@host
def test_debuginfod_is_asked_only_when_it_is_configured(monkeypatch):
    wanted = f"/buildid/{build_id(NAMED)}/debuginfo"
    split_off(NAMED, "." + wanted)
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with handled_by(Handler) as server:
        record(NAMED)
        assert_nameless()
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
        record("--call-graph", "dwarf", NAMED)
        assert asked == []
        assert_named()
        assert wanted in asked


@host
@pytest.mark.parametrize("first, second", [(NAMED, OTHER), (NO_ID, OTHER_NO_ID)], ids=["id", "no"])
def test_a_rebuilt_program_gives_a_warning_and_no_names(first, second):
    record(first)
    assert_named()
    shutil.copyfile(second, first)
    assert_nameless("build id")


def inflate_sections(path):
    """Makes every section claim a terabyte, in a sparse file that seems to have it."""
    image = bytearray(Path(NAMED.built).read_bytes())
    (table,), (count,) = struct.unpack_from("Q", image, 0x28), struct.unpack_from("H", image, 0x3C)
    for section in range(1, count):
        struct.pack_into("Q", image, table + 64 * section + 32, 24 << 35)
    Path(path).write_bytes(image)
    os.truncate(path, 1 << 40)


@host
def test_hostile_files_in_place_of_the_program():
    path = str(NAMED)
    record(path)
    for replace, warning in [
        (os.mkfifo, "not a regular file"),
        (lambda path: os.symlink("/dev/zero", path), "not a regular file"),
        (lambda path: Path(path).write_bytes(b"\x7fELF" + bytes(99)), "not an ELF file"),
        (inflate_sections, None),
    ]:
        os.unlink(path)
        replace(path)
        assert_nameless(warning)
    os.unlink(path)


def record_running(*command, meanwhile=lambda: None):
    """Records a workload between its two waits, and lets it end after the recording."""
    with started(*command) as process:
        assert process.stdout.readline() == "ready\n"
        meanwhile()
        with recording(*SAMPLING, "-p", process.pid) as recorder:
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "ready\n"
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
        process.communicate("\n")


@pytest.mark.parametrize("program", [NAMED, pytest.param(NO_ID, marks=host)], ids=["id", "no"])
def test_a_container_that_has_gone(program):
    """Its program is at a path where this machine has another."""
    inside = f"mount --bind {program} {OTHER} && exec {OTHER} wait"
    record_running("unshare", "--mount", "sh", "-c", inside)
    assert_named()
    shutil.rmtree(".cache")
    assert_nameless("build id")


@host
def test_a_program_that_was_deleted_as_it_ran():
    record_running(NAMED, "wait", meanwhile=lambda: os.unlink(NAMED))
    assert_named()


@host
def test_generated_code():
    jit_map = Path(f"/tmp/perf-{record(NAMED, 'jit').strip()}.map")
    try:
        assert_named("JS:*fib app.js:3")
        jit_map.rename("elsewhere")
        assert_nameless()
        jit_map.symlink_to(Path("elsewhere").resolve())
        assert_nameless("symbolic link")
        jit_map.unlink()
        os.mkfifo(jit_map)
        assert_nameless("not a regular file")
        jit_map.unlink()
        jit_map.touch()
        os.truncate(jit_map, 1 << 40)
        assert_nameless("larger than the limit")
    finally:
        jit_map.unlink(missing_ok=True)


@host
def test_generated_code_in_a_container_that_has_gone():
    inside = f"exec 3<{NAMED} && mount -t tmpfs none /tmp && exec /dev/fd/3 jit wait"
    record_running("unshare", "--mount", "--pid", "--fork", "sh", "-c", inside)
    assert_named("JS:*fib app.js:3")


def kernel_frames():
    stacks, warnings = script()
    frames = [frame for stack in stacks for frame in stack if int(frame["address"], 16) >> 63]
    return {(frame["symbol"], frame["object"]) for frame in frames}, warnings


def patch_recording(change):
    Path("perf.data").write_bytes(change(Path("perf.data").read_bytes()))


@host
def test_the_kernel_as_it_is_after_a_reboot_and_after_an_upgrade():
    record("--call-graph", "dwarf", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=500")
    named, warnings = kernel_frames()
    assert ("vfs_read", "[kernel.kallsyms]") in named and warnings == ""

    def move_kernel(data):
        words = struct.iter_unpack("Q", data[: len(data) // 8 * 8])
        inside = range(0xFFFFFFFF80000000, 0xFFFFFFFFFF000000)
        moved = (word - (0x200000 if word in inside else 0) for (word,) in words)
        return b"".join(struct.pack("Q", word) for word in moved) + data[len(data) // 8 * 8:]

    patch_recording(move_kernel)
    assert kernel_frames() == (named, "")

    notes = Path("/sys/kernel/notes").read_bytes()
    identity = notes.split(struct.pack("III4s", 4, 20, 3, b"GNU"))[1][:20]
    patch_recording(lambda data: data.replace(identity, identity[::-1]))
    nameless, warnings = kernel_frames()
    assert (None, "[kernel.kallsyms]") in nameless and "is not the running one" in warnings
    assert not any(name and owner == "[kernel.kallsyms]" for name, owner in nameless)


@pytest.mark.guest
def test_kernel_modules():
    """The guest reads the project's files through the 9p modules."""
    weir("record", "-g", "-e", "v9fs_file_open", "cat", NAMED.source)
    assert ("v9fs_file_open", "[9p]") in kernel_frames()[0]
