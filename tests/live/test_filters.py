"""--filter keeps exactly the hits for which its expression holds."""

import ctypes
import os
import random
from collections import defaultdict
from pathlib import Path

import pytest
from harness import Program, Scriptlet, events, run, weir

pytestmark = pytest.mark.live

FUNCTIONS = Program("functions.c")
WRITES = Program("writes.c")
SAME_AS_FILTER = Scriptlet("tests/scriptlets/same_as_filter.c")
PWRITE = "syscalls:sys_enter_pwrite64"
LONG_NAME = "a-name-of-over-fifteen-bytes"


def kept_by(probe, filters, field, *command, **options):
    """For each filter, the values of one field in the hits that it kept, all from one run."""
    flags = []
    for index, text in enumerate(filters):
        flags += ["-e", f"{probe}/name=f{index}/", "--filter", text]
    weir("record", "-m", 16, *flags, "--", *command, **options)
    kept = defaultdict(list)
    for event in events():
        kept[event["event"]].append(event["fields"][field])
    return {text: kept[f"f{index}"] for index, text in enumerate(filters)}


def lines_kept_by(filters, lines):
    kept = kept_by(PWRITE, filters, "fd", WRITES, input="".join(f"{line}\n" for line in lines))
    return {text: [fd - 1000 for fd in descriptors] for text, descriptors in kept.items()}


def test_a_function_s_arguments_and_what_they_point_to():
    filters = {
        "number < 0 || arg2 == 7": lambda i: i < 5 or i == 12,
        "request->id % 4 == 1 && !(colour == BLUE)": lambda i: i % 4 == 1 and i % 3 != 2,
        "request->urgent && request->balance < -2": lambda i: i % 2 and i < 8,
        "request->codes[odd + 1] > 30": lambda i: (3 if i % 2 else 2) * i > 30,
        'request->owner->name == "brigitte"': lambda i: i % 5 and not i % 2,
        "request->owner->age == 0": lambda i: not i % 5,
        'text ~ "/var/lib/*.c" || str(arg3, 15) == "/var/log/file1."': lambda i: i % 6 == 0
        or i == 1,
        "str(request->path) == text && (*request).id == 1003": lambda i: i == 3,
        "*(long *)arg1 == 1019 || ((struct owner *)request)->age == 0 && &request->owner - 1 "
        "!= request": lambda i: i == 19,
        f"uid == {os.getuid()} && pid == tid && cpu >= 0 && comm == 'functions'": lambda i: True,
    }
    assert kept_by(f"{FUNCTIONS}:handle", filters, "number", FUNCTIONS) == {
        text: [i - 5 for i in range(20) if holds(i)] for text, holds in filters.items()
    }


@pytest.mark.host
def test_a_system_call_s_result_with_its_arguments():
    filters = ["retval == -EBADF && count == 5", "ret == -EINVAL && fd == 1001", "retval >= 0"]
    kept = kept_by("pwrite64%return", filters, "ret", WRITES, input="5 0 a\n6 -1 b\n")
    assert list(kept.values()) == [[-9], [-22], []]


@pytest.mark.host
def test_the_task_s_pid_and_a_field_of_that_name():
    command = ("sh", "-c", "/bin/true & echo $$ $!; wait")
    fork = "sched:sched_process_fork"
    flags = ["-e", fork, "--filter", "args.parent_pid == pid && child_pid != pid"]
    flags += ["-e", "sched:sched_process_exec", "--filter", 'filename ~ "*/true" && args.pid']
    parent, child = map(int, weir("record", *flags, "--", *command).stdout.split())
    assert [(event["event"], event["pid"]) for event in events()] == [
        (fork, parent),
        ("sched:sched_process_exec", child),
    ]


def test_globs_agree_with_the_c_library():
    generator = random.Random(7)
    texts = ["".join(generator.choices("ab.c/", k=generator.randrange(9))) for _ in range(150)]
    texts += ["a*b", "x" * 250 + ".c", "é.c"]
    globs = ["", "*", "a*", "*.c", "a*b*c", "?b*", "*[!a-b]", "[[:punct:]]*", "ab", r"a\*b"]
    globs += ["*/?*/*"]
    matches = ctypes.CDLL(None).fnmatch
    kept = lines_kept_by([f'buf ~ "{glob}"' for glob in globs], [f"0 0 {text}" for text in texts])
    assert list(kept.values()) == [
        [i for i, text in enumerate(texts) if not matches(glob.encode(), text.encode(), 0)]
        for glob in globs
    ]


def random_expression(generator, depth):
    """Every part is a long or an unsigned long, on which C and weir agree."""
    if not depth:
        constant = generator.choice([0, 1, 3, 255, -1, -77, 1 << 31, 1 << 40])
        return generator.choice(["count", "pos", "pos", f"({constant}L)"])
    left, right = (random_expression(generator, generator.randrange(depth)) for _ in range(2))
    other = random_expression(generator, depth - 1)
    comparison = generator.choice(["<", "<=", ">", ">=", "==", "!=", "&&", "||"])
    narrow = generator.choice(["int", "unsigned", "short", "unsigned char", "_Bool"])
    return generator.choice(
        [
            f"({other} {generator.choice('+-*&|^')} {right} {generator.choice('+*&|^')} {left})",
            f"({other} {generator.choice('/%')} (({right} & 0xf0) - 99))",
            f"({other} {generator.choice(['<<', '>>'])} ({right} & 63))",
            f"(long)({other} {comparison} {right})",
            f"(long)({narrow}){other}",
            f"({generator.choice('-~')}{other})",
            f"({left} ? {other} : {right})",
        ]
    )


@pytest.mark.host
def test_arithmetic_agrees_with_a_c_compiler():
    generator = random.Random(11)
    filters = list({f"{random_expression(generator, 4)} % 7 & 1" for _ in range(60)})
    filters += ["fd > -1", "(unsigned)pos == -1", "(int)count < 0u", "-1 == (unsigned short)pos"]
    cases = [(generator.getrandbits(bits), generator.getrandbits(bits) - (1 << bits - 1))
             for bits in (2, 8, 33, 64) for _ in range(10)]  # fmt: skip
    body = "".join(f'printf("%d", !!({text}));' for text in filters)
    calls = "".join(f"test(1000, {count}UL, {position}L);" for count, position in cases)
    Path("oracle.c").write_text(
        "#include <stdio.h>\n"
        f'void test(unsigned fd, unsigned long count, long pos) {{ {body} puts(""); }}\n'
        f"int main(void) {{ {calls} }}\n"
    )
    run("gcc", "-fwrapv", "-w", "oracle.c", "-o", "oracle")
    truths = run("./oracle").stdout.split()
    assert lines_kept_by(filters, [f"{count} {position} x" for count, position in cases]) == {
        text: [i for i, truth in enumerate(truths) if truth[column] == "1"]
        for column, text in enumerate(filters)
    }


@pytest.mark.host
def test_a_filter_and_a_scriptlet_keep_the_same_events():
    lines = [f"{i} {i % 5 - 2} {'abcdefg'[i % 7]}" for i in range(100)]
    selection = "count % 3 == 0 && pos < 0 || *buf == 'a'"
    flags = ["-e", f"{PWRITE}/name=filtered/", "--filter", selection]
    weir("record", *flags, "-e", SAME_AS_FILTER, "--", WRITES, input="\n".join(lines))
    by_filter = [event["fields"] for event in events("filtered")]
    assert by_filter == [event["fields"] for event in events(PWRITE)]
    assert [fields["count"] for fields in by_filter] == [
        i for i in range(100) if i % 3 == 0 and i % 5 < 2 or i % 7 == 0
    ]


@pytest.mark.parametrize("text", [f'comm == "{LONG_NAME}"', f'comm ~ "{LONG_NAME[:20]}*"'])
@pytest.mark.host
def test_a_name_longer_than_the_kernel_keeps(text):
    flags = ["-e", f"{FUNCTIONS}:handle", "--filter", text]
    said = weir("record", *flags, FUNCTIONS, 3, LONG_NAME).stderr
    assert "cuts a task's name to 15 bytes" in said
    assert len(events()) == 3


@pytest.mark.host
def test_a_long_name_in_a_tracepoint_s_field():
    flags = ["-e", "sched:sched_process_exit", "--filter", f'args.comm == "{LONG_NAME}"']
    assert "cuts a task's name" in weir("record", *flags, FUNCTIONS, 1, LONG_NAME).stderr
    assert [event["fields"]["comm"] for event in events()] == [LONG_NAME[:15]]


@pytest.mark.host
def test_a_string_that_is_cut_is_marked_and_one_that_just_fits_is_not():
    flags = ["--window", "pwrite64", "--label", "str(buf)", "--no-off-cpu"]
    weir("record", *flags, WRITES, input="".join(f"0 0 {'x' * size}\n" for size in (127, 128, 3)))
    labels = [window["fields"]["label"] for window in events("weir:window")]
    assert labels == ["x" * 127, "x" * 124 + "...", "xxx"]


@pytest.mark.parametrize(
    "text, said",
    [
        ("cuont > 1", ["no field 'cuont'", "did you mean 'count'", "fd, buf, count, pos"]),
        ("count > 1 && (fd == ", ["syntax error", "\n  count > 1 && (fd == \n" + " " * 22 + "^"]),
    ],
)
@pytest.mark.host
def test_a_bad_filter_stops_the_run_before_its_command(text, said):
    result = weir("record", "-e", PWRITE, "--filter", text, "touch", "ran", status=125)
    assert [part for part in said if part not in result.stderr] == []
    assert not list(Path.cwd().iterdir())
