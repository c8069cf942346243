"""Functions and markers of programs and libraries: the right place, with the right arguments."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    ROOT,
    Fixture,
    Program,
    events,
    perf,
    private_copy,
    recording,
    run,
    started,
    weir,
)

pytestmark = pytest.mark.live
host = pytest.mark.host

FUNCTIONS = Program("functions.c")
UNOPTIMISED = Program("functions.c", "-O0", name="unoptimised")
BUILDS = [
    FUNCTIONS,
    UNOPTIMISED,
    Program("functions.c", "-no-pie", "-gdwarf-3", name="fixed"),
    Program("functions.c", "-fuse-ld=lld", name="lld"),
    Program("functions.c", "-fuse-ld=lld", "-no-pie", name="lld-fixed"),
    Program("functions.c", "-static", name="static"),
    Program("functions.c", name="clang", compiler="clang"),
]
if os.uname().machine == "x86_64":
    BUILDS.append(Program("functions.c", "-m32", name="i386"))
MARKERS = Program("markers.c")
CARTS = Program("carts.cc")
COROUTINES = Program("coroutines.c")
LIBC_CALLS = Program("libc_calls.c", "-fno-builtin", "-Wl,-rpath,$ORIGIN")
LIBRARIES = [
    Program("greeting.c", "-shared", "-fPIC", f"-DNUMBER={number}", name="libgreeting.so")
    for number in (1, 2)
]


def built_by(source, *command):
    path = ROOT / "tests/workloads" / source
    return Fixture(path, path.stem, lambda output: [*command, "-o", output, path])


GROWING = built_by("growing.go", "go", "build")
CRATES = built_by("crates.rs", "rustc", "-g", "--crate-name=crates")


def hits(name=None):
    """Each hit's fields, without the addresses that all probes have."""
    return [
        {key: value for key, value in event["fields"].items() if not key.startswith("__probe")}
        for event in events(name and f"perf_bpf_probe:{name}")
    ]


def column(name, field):
    return [fields[field] for fields in hits(name)]


@host
@pytest.mark.parametrize("program", BUILDS, ids=lambda program: program.name)
def test_arguments_and_results_by_name_and_type(program):
    weir("record", "-e", f"{program}:handle,$exe:handle%return,{program.name}:mixed", program, 6)
    assert [(hit["number"], hit["colour"], hit["odd"]) for hit in hits("handle")] == [
        (i - 5, ["RED", "GREEN", "BLUE"][i % 3], i % 2) for i in range(6)
    ]
    assert column("handle__return", "retval") == [5 - i for i in range(6)]
    assert hits("mixed") == [
        {"small": -i, "byte": 200 + i, "fifth": 5000000000 + i, "on_stack": -7 * i}
        for i in range(6)
    ]
    assert {"handle", "mixed"} <= set(perf("script", "-F", "ip,sym").split())


@pytest.mark.parametrize("returns", ["uretprobe", pytest.param("instructions", marks=host)])
def test_a_return_names_the_function_and_its_caller(returns):
    probes = f"{FUNCTIONS}:handle,{FUNCTIONS}:handle%return,{FUNCTIONS}:main"
    weir("record", "--returns", returns, "-e", probes, FUNCTIONS, 1)
    main, entry, back = (event["fields"] for event in events())
    assert back["__probe_func"] == entry["__probe_ip"]
    assert 0 < int(back["__probe_ret_ip"], 16) - int(main["__probe_ip"], 16) < 2000
    addresses = f"({back['__probe_func'][2:]} <- {back['__probe_ret_ip'][2:]})"
    assert f"perf_bpf_probe:handle__return: {addresses} retval=5\n" in perf("script")


@host
def test_without_debug_information_and_with_it_in_another_file():
    run("objcopy", "--only-keep-debug", FUNCTIONS, "functions.debug")
    run("objcopy", "--strip-debug", FUNCTIONS, "plain")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=functions.debug", FUNCTIONS, "stripped")
    weir("record", "-e", "./plain:handle", "--filter", "(int)arg2 == -4", "./plain")
    assert [(list(hit), hit["arg4"]) for hit in hits()] == [([f"arg{n}" for n in range(1, 7)], 1)]
    weir("record", "-e", "./stripped:handle", "./stripped", 2)
    assert column("handle", "number") == [-5, -4]
    Path("functions.debug").unlink()
    assert "stripped" in weir("record", "-e", "./stripped:handle", "true", status=125).stderr


RETURNS_A_STRUCT = """
struct large { long words[4]; large(); };
__attribute__((noinline)) large make(int first, int second) { return large(); }
int main() { return make(11, 22).words[0]; }
"""


@host
@pytest.mark.parametrize(
    "compiler, expected",
    [
        (["g++", "-O2", "-fno-ipa-cp", "-fno-ipa-sra", "-fdebug-types-section"], [11, 22]),
        (["clang++", "-O0", "-fno-standalone-debug", "-Xclang", "-fuse-ctor-homing"], []),
    ],
)
def test_no_argument_is_taken_for_the_address_of_a_result(compiler, expected):
    Path("make.cc").write_text(RETURNS_A_STRUCT)
    Path("other.cc").write_text("struct large { long w[4]; large(); }; large::large() : w{} {}")
    run("g++", "-c", "other.cc")
    run(*compiler, "-g", "make.cc", "other.o", "-o", "make")
    weir("record", "-e", "./make:make", "./make")
    assert list(hits()[0].values()) == expected


@host
def test_line_tables_alone_are_as_good_as_no_debug_information():
    run("gcc", "-O2", "-g1", "-D_GNU_SOURCE", "-pthread", FUNCTIONS.source, "-o", "lines")
    weir("record", "-e", "./lines:handle%return", "--filter", "retval == 4", "./lines", 3)
    assert column(None, "retval") == [4]


@host
def test_inlined_calls_are_hit_or_a_warning_says_that_they_are_not():
    said = weir("record", "-e", "$exe:sometimes_inlined,$exe:always_inlined", FUNCTIONS, 4).stderr
    assert "sometimes_inlined is also inlined in 1 place, and the calls there are not hit" in said
    assert "always_inlined exists only inlined" in said
    assert column("sometimes_inlined", "number") == [0, 1, 2, 3]
    assert len(hits("always_inlined")) == 4
    refusal = weir("record", "-e", "$exe:always_inlined%return", FUNCTIONS, status=125).stderr
    assert "no call and no return" in refusal


@host
def test_a_glob_and_an_offset():
    weir("record", "-e", "$exe:[hm][ai][nx]*,$exe:main+0", FUNCTIONS, 2)
    assert Counter(event["event"].split(":")[1] for event in events()) == {
        "handle": 2,
        "mixed": 2,
        "main": 1,
    }
    refusal = weir("record", "-e", "$exe:main+0x100000", FUNCTIONS, status=125).stderr
    assert "no instruction starts at main+0x100000" in refusal


@host
def test_a_glob_of_returns_spares_the_code_that_is_never_called():
    said = weir("record", "-e", "$exe:*%return", FUNCTIONS, 2).stderr
    assert "_start is left out" in said
    assert column("handle__return", "retval") == [5, 4]


@host
def test_readable_names_and_overloads_of_c_plus_plus():
    said = weir("record", "-e", f"{CARTS}:shop::Cart::add,{CARTS}:shop::twice<long>", CARTS).stderr
    assert "shop::Cart::add(int)\n" in said and "shop::Cart::add(char const*, long)\n" in said
    assert column("shop_Cart_add_int", "items") == list(range(9))
    assert column("shop_Cart_add_char_const_long", "items") == [10] * 4
    assert column("shop_twice_long", "number") == list(range(9))

    one = f"{CARTS}:shop::Cart::add(char const *,long)"
    weir("record", "-e", one, "--filter", 'this->count > 10 && name == "pear"', CARTS)
    assert len(hits()) == 3
    weir("record", "-e", f"{CARTS}:shop::Cart::operator()", CARTS)
    assert column("shop_Cart_operator_call", "scale") == list(range(9))
    assert "shop::pay(int)" in weir("record", "-e", f"{CARTS}:pay", CARTS, status=125).stderr


@host
def test_readable_names_of_rust():
    crates = private_copy(CRATES.built)
    probes = "$exe:crates::store::price,$exe:crates::store::Shelf::take%return"
    lines = [line.split() for line in weir("record", "-e", probes, crates).stdout.splitlines()]
    assert column("crates_store_price", "item") == list(range(10))
    assert column("crates_store_Shelf_take__return", "retval") == [int(left) for _, left in lines]


def test_a_program_that_throws_survives_a_return_probe():
    assert weir("record", "-e", f"{CARTS}:shop::pay%return", CARTS).stdout == "3\n"
    assert column(None, "retval") == [100 + i for i in range(9) if i % 3]


@host
def test_a_return_by_a_tail_call_is_warned_of():
    said = weir("record", "-e", f"{CARTS}:shop::forward%return", CARTS).stderr
    assert "may miss returns: the function can end in a jump to shop::twice<int>" in said
    assert column(None, "retval") == [-1] * 5


@host
def test_coroutines_survive_a_return_probe():
    printed = weir("record", "-e", "$exe:step%return", COROUTINES).stdout.split()
    assert len(printed) == 10 and column(None, "retval") == list(map(int, printed))


@host
def test_go_survives_a_return_probe_and_a_growing_stack_is_no_second_call():
    flags = ["-e", "$exe:main.descend,$exe:main.descend%return"]
    flags += ["-e", "$exe:main.descend/name=south/", "--filter", 'str(arg2, arg3) == "south"']
    assert weir("record", *flags, private_copy(GROWING.built)).stdout == "150\n"
    assert sorted(column("main_descend", "depth")) == sorted(3 * list(range(50)))
    assert sorted(column("main_descend__return", "retval")) == sorted(3 * list(range(50)))
    assert len(events("south")) == 50


@host
def test_an_ifunc_and_both_versions_of_a_function():
    libc = next(word for word in run("ldd", LIBC_CALLS).stdout.split() if "/libc.so" in word)
    libc = private_copy(libc)
    flags = ["-e", f"{libc}:memcmp,{libc}:memcpy", "--filter", "arg3 == 4321 || arg3 == 4322"]
    assert "memcmp is chosen among" in weir("record", *flags, LIBC_CALLS).stderr
    assert (len(hits("memcmp")), len(hits("memcpy"))) == (7, 5)

    # Without a way to its debug file, the implementations have neither names nor sizes.
    note = run("readelf", "-n", libc).stdout.partition("Build ID: ")[2].split()[0]
    libc.write_bytes(libc.read_bytes().replace(bytes.fromhex(note), bytes(len(note) // 2)))
    weir("record", "-e", f"{libc}:memcmp%return", LIBC_CALLS)
    assert column(None, "retval") == [0] * 7


def build_greeter():
    """Linked to one/libgreeting.so, while other/ has a different library of that name."""
    for folder, library in zip(("one", "other"), LIBRARIES):
        Path(folder).mkdir()
        shutil.copy(library.built, folder)
    flags = ["-D_GNU_SOURCE", "-Lone", "-lgreeting", "-Wl,-rpath,$ORIGIN/one"]
    run("gcc", ROOT / "tests/workloads/greeting.c", *flags, "-o", "greeter")


@host
@pytest.mark.parametrize("variable", [None, "LD_LIBRARY_PATH", "LD_PRELOAD"])
def test_of_two_libraries_of_one_name_the_one_that_the_command_loads(variable):
    build_greeter()
    values = {"LD_LIBRARY_PATH": "other", "LD_PRELOAD": "other/libgreeting.so"}
    environment = {**os.environ, **({variable: values[variable]} if variable else {})}
    output = weir("record", "-e", "libgreeting:greet%return", "./greeter", env=environment).stdout
    assert output == f"ready\n{2 if variable else 1}\n"
    assert column(None, "retval") == [2 if variable else 1]


def record_waiting(command, probe, meanwhile=lambda: None):
    """Records a workload under -p from its "ready" on."""
    with started(*command) as workload:
        assert workload.stdout.readline() == "ready\n"
        meanwhile()
        with recording("-e", probe, "-p", workload.pid) as recorder:
            workload.communicate("\n")
            assert recorder.wait() == 0


@host
def test_two_libraries_of_one_name_in_one_process():
    build_greeter()
    record_waiting(["./greeter", "other/libgreeting.so"], "libgreeting.so:greet%return")
    assert column(None, "retval") == [1, 2]


@host
@pytest.mark.parametrize("file", ["{}/app", "app", "$exe"])
def test_the_file_that_a_container_has_at_a_path(file):
    shutil.copy(UNOPTIMISED, "app")
    inside = f"mount --bind {FUNCTIONS} app && exec ./app 3 wait"
    record_waiting(["unshare", "--mount", "sh", "-c", inside], file.format(Path.cwd()) + ":handle")
    assert column("handle", "number") == [-5, -4, -3]


@host
def test_a_program_whose_file_has_been_replaced():
    path = str(FUNCTIONS)
    record_waiting([path, 2, "wait"], f"{path}:handle", lambda: os.rename(UNOPTIMISED, path))
    assert column("handle", "number") == [-5, -4]


@host
def test_a_semaphore_that_the_kernel_cannot_find_is_warned_of():
    run("gcc", "-O2", "-D_GNU_SOURCE", "-fuse-ld=lld", MARKERS.source, "-o", "by_lld")
    result = weir("record", "-e", "usdt:$exe:shop:guarded", "./by_lld")
    assert result.stdout == "8\n" or "raises the semaphore" in result.stderr
    assert "semaphore" not in weir("record", "-e", "usdt:$exe:shop:guarded", MARKERS).stderr


def test_markers_with_their_arguments_and_semaphores():
    assert run(MARKERS).stdout == "0\n"
    flags = ["-e", f"usdt:{MARKERS}:shop:*", "-e", "usdt:$exe:order__placed/name=third/"]
    assert weir("record", *flags, "--filter", 'str(arg2) == "item3"', MARKERS).stdout == "8\n"
    assert [[hit[f"arg{n}"] for n in (1, 3, 4, 5, 6)] for hit in hits("order__placed")] == [
        [-i, 10 + i, -40 - i, -3, 12] for i in range(8)
    ]
    assert hits("guarded") == [{}] * 8
    assert column("twice", "arg1") == [200, 5000000000]
    assert [event["fields"]["arg1"] for event in events("third")] == [-3]


@host
@pytest.mark.parametrize(
    "probe, said",
    [
        ("$exe:handel", "did you mean 'handle'"),
        ("./absent:handle", "cannot open ./absent"),
        ("absent:handle", "'absent' is no file here"),
        ("/etc/passwd:main", "ELF"),
        ("usdt:$exe:shop:order", "has no USDT markers"),
        ("uprobe:./functions", "after a colon what to probe"),
    ],
)
def test_what_cannot_be_found_is_named(probe, said):
    assert said in weir("record", "-e", probe, FUNCTIONS, status=125).stderr


ENTRIES = Program("entries.c")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the workload is in x86-64 assembly")
@pytest.mark.parametrize("function, moved", [("guarded", 7), ("loops_back", 0), ("clobbers", 0)])
def test_a_probe_moves_to_an_emulated_instruction_only_where_that_changes_nothing(function, moved):
    probes = f"{ENTRIES}:{function},{ENTRIES}:{function}%return"
    truth = json.loads(weir("record", "-g", "-e", probes, ENTRIES, function).stdout)
    assert truth["breakpoint"] == moved
    entries, returns = events()[::2], events()[1::2]
    assert [hit["fields"]["arg1"] for hit in entries] == [0, 1, 2]
    assert {hit["fields"]["__probe_ip"] for hit in entries} == {truth["address"]}
    assert {hit["fields"]["__probe_func"] for hit in returns} == {truth["address"]}
    assert {hit["stack"][1]["symbol"] for hit in entries} == {"main"}


def test_many_probes_are_all_hit_and_an_old_kernel_gets_a_warning():
    is_old = tuple(map(int, os.uname().release.split(".")[:2])) < (6, 6)
    count = 40 if is_old or "WEIR_GUEST" in os.environ else 1000
    names = [f"many_{n:03}" for n in range(count)]
    pattern = "many_*" if count == 1000 else "many_0[0-3]?"
    said = weir("record", "-e", f"{ENTRIES}:{pattern}", ENTRIES, "many").stderr
    assert [event["event"].split(":")[1] for event in events()] == names
    assert ("one by one" in said) == is_old
