"""`weir stat --by`, `--sum` and `--hist`, and what `weir stat` counts unasked."""

import json
import re
from collections import Counter

import pytest
import servers
from harness import IN_GUEST, WEIR, Program, run, started, weir
from watching import watching

pytestmark = pytest.mark.live

KEYED = Program("keyed.c")
SEEKS = ("-e", "lseek", "--filter", "fd == 777")


def stat(*arguments):
    """The table, and what the command printed."""
    result = weir("stat", "-q", "--json", *arguments)
    return json.loads(result.stderr), [json.loads(line) for line in result.stdout.splitlines()]


def by_key(counted, what="count"):
    return {row["key"] and tuple(row["key"]): row[what] for row in counted["rows"]}


def test_counts_are_exact_from_several_threads():
    keys = 3000 if IN_GUEST else 100_000
    table, _ = stat(*SEEKS, "--by", "offset", "--sum", "offset", KEYED, keys, 4)
    (seeks,) = table["events"]
    counts = {(key,): 4 * (key % 3 + 1) for key in range(keys)}

    assert by_key(seeks) == counts
    assert by_key(seeks, "sum") == {key: key[0] * count for key, count in counts.items()}
    assert (seeks["count"], seeks["keys"]) == (sum(counts.values()), keys)
    sums = [row["sum"] for row in seeks["rows"]]
    assert sums == sorted(sums, reverse=True)


@pytest.mark.host
def test_keys_beyond_the_table_are_counted_in_a_last_row():
    arguments = (*SEEKS, "--by", "offset", "--max-keys", 90, KEYED, 300, 1)
    (seeks,) = stat(*arguments)[0]["events"]

    assert seeks["rows"][-1] == {"key": None, "count": 420}
    assert by_key(seeks) == {None: 420, **{(key,): key % 3 + 1 for key in range(90)}}
    assert "full at 90 keys" in weir("stat", *arguments).stderr


@pytest.mark.host
def test_strings_members_and_a_histogram_for_each_row():
    table, orders = stat(
        *("-e", f"{KEYED}:serve", "--by", "str(path), str(order->customer->name, 8)"),
        *("--hist", "order->price", "--filter", 'str(path) ~ "*a*"'),
        *("-e", f"{KEYED}:serve", "--by", "order->customer->level", "--top", 1),
        *(KEYED, "orders"),
    )
    named, levels = table["events"]

    assert by_key(named) == Counter((order["path"], order["name"]) for order in orders)
    for row in named["rows"]:
        prices = [o["price"] for o in orders if [o["path"], o["name"]] == row["key"]]
        assert row["negative"] == sum(price < 0 for price in prices)
        assert row["max"] == max(prices)
        assert sum(bucket["count"] for bucket in row["histogram"]) + row["negative"] == len(prices)
        for bucket in row["histogram"]:
            assert bucket["count"] == sum(bucket["low"] <= p <= bucket["high"] for p in prices)
    assert (levels["count"], levels["keys"], by_key(levels)) == (30, 2, {(2,): 20})


@pytest.mark.parametrize(
    "options",
    [
        ("--by", "str(path)"),
        pytest.param(("--label", "str(path)"), marks=pytest.mark.host),
        pytest.param(("--by", "label", "--label", "str(path)"), marks=pytest.mark.host),
    ],
)
def test_a_window_has_durations_for_each_key(options):
    table, orders = stat("--window", f"{KEYED}:serve", *options, "--sum", "retval", KEYED, "orders")
    (window,) = table["windows"]

    assert by_key(window) == {("/cart",): 20, ("/pay",): 10}
    assert sum(row["sum_ns"] for row in window["rows"]) == window["sum_ns"]
    for row in window["rows"]:
        own = [order for order in orders if [order["path"]] == row["key"]]
        assert row["sum"] == sum(order["price"] for order in own)
        assert row["sum_ns"] <= sum(order["ns"] for order in own)
    assert by_key(window, "sum_ns")[("/pay",)] >= 10 * 2_000_000


@pytest.mark.host
def test_windows_with_two_ends_and_with_one():
    serve = f"{KEYED}:serve"
    table, orders = stat(
        *("--start", serve, "--stop", f"{serve}%return", "--by", "str(path)"),
        *("--start", serve, "--by", "str(path)", "--stop", serve),
        *(KEYED, "orders"),
    )
    paths = [(order["path"],) for order in orders]

    assert [by_key(window) for window in table["windows"]] == [Counter(paths), Counter(paths[:-1])]


@pytest.mark.host
@pytest.mark.parametrize("limit", [(), ("--max-keys", 1)])
def test_a_row_for_each_label_of_a_servers_requests(limit):
    with servers.redis() as redis:
        options = ("--window", "%request", "--by", "label,protocol", *limit, "-p", redis.pid)
        with watching("stat", "--json", *options) as watch:
            run("redis-cli", "-p", redis.address, "-r", 7, "INCR", "n")
            run("redis-cli", "-p", redis.address, "-r", 3000, "GET", "n")
    (window,) = json.loads(watch.stdout)["windows"]

    assert sum(by_key(window).values()) == window["count"] == 3007
    assert sum(by_key(window, "sum_ns").values()) == window["sum_ns"]
    if limit:
        assert len(window["rows"]) == 2 and window["rows"][-1]["key"] is None
    else:
        assert by_key(window) == {("GET", "redis"): 3000, ("INCR", "redis"): 7}


def test_a_row_for_each_user_stack():
    (leaf,) = stat("-e", f"{KEYED}:leaf", "--by", "ustack", KEYED, "stacks")[0]["events"]

    assert [(row["key"][0][:3], row["count"]) for row in leaf["rows"]] == [
        (["leaf", "often", "main"], 20),
        (["leaf", "seldom", "main"], 10),
    ]


def test_a_row_for_each_kernel_stack():
    arguments = ("-e", "sched:sched_switch", "--by", "comm,kstack", KEYED, "orders")
    (switches,) = stat(*arguments)[0]["events"]
    sleeps = [row for row in switches["rows"] if "do_nanosleep" in row["key"][1]]

    assert {row["key"][0] for row in sleeps} == {"keyed"}
    assert sum(row["count"] for row in switches["rows"]) == switches["count"]


@pytest.mark.host
def test_text_is_a_table_that_cannot_drive_a_terminal():
    opens = ("-e", "openat", "--filter", 'str(filename) ~ "no*"', "--by", "str(filename)")
    said = weir("stat", *opens, "--top", 1, "cat", "no\033[2J", "no\033[2J", "not", status=1).stderr

    assert re.search(r"count +rate +str\(filename\)\n +2 .*/s  no\\(033|x1b|e)\[2J\n", said), said
    assert "1 of 2 keys are not shown" in said


@pytest.mark.host
def test_an_idle_interval_has_no_rate():
    with started("sh", "-c", f"read go; {KEYED} 3 1; read stop") as target:
        arguments = ("stat", "--json", "-I", "20ms", *SEEKS, "--by", "offset", "-p", target.pid)
        with started(WEIR, *arguments) as counter:
            assert "counting" in counter.stderr.readline()
            print(file=target.stdin, flush=True)
            tables = (json.loads(line)["events"][0] for line in counter.stdout)
            busy = next(seeks for seeks in tables if seeks["count"] == 6)
            idle = next(tables)

    assert busy["rate"] > 0 and idle["count"] == 6
    assert [idle["rate"], *by_key(idle, "rate").values()] == [0, 0, 0, 0]


@pytest.mark.host
def test_on_a_terminal_the_rows_are_drawn_over():
    with started("sh", "-c", f"while {KEYED} 3 1; do sleep 0.05; done") as target:
        command = f"{WEIR} stat -e lseek --by offset -I 50ms --for 1s -p {target.pid}"
        shown = run("script", "-qec", command, "/dev/null").stdout

    assert re.search(r"count +rate +offset\n(.*\n){3}\033\[\?7h\033\[\d+F", shown), shown


@pytest.mark.host
def test_alone_it_counts_what_perf_stat_does():
    touch = ("/usr/bin/python3", "-c", "import mmap, sys; m = mmap.mmap(-1, 4096 * 5000)\n"
             "for page in range(int(sys.argv[1])): m[4096 * page] = 1")  # fmt: skip
    few, many = (
        {event["name"]: event["count"] for event in stat("--", *touch, pages)[0]["events"]}
        for pages in (0, 5000)
    )

    assert list(many)[:4] == ["task-clock", "context-switches", "cpu-migrations", "page-faults"]
    assert many["page-faults"] - few["page-faults"] == pytest.approx(5000, abs=300)
    assert re.search(r"s +\d\.\d\d CPUs  task-clock", weir("stat", "true").stderr)


@pytest.mark.host
@pytest.mark.parametrize(
    "options, cause",
    [
        ("--by comm -e read", "it applies to the probe before it"),
        ("-e read --by comm,", "an expression is missing"),
        ("-e read --by fdd", "did you mean 'fd'"),
        ("-e read --sum comm", "--sum"),
        ("-e read --sum fd --sum count", "already has 'fd'"),
        ("-e read --by kstack", "no kernel stack"),
        ("--window read --by ustack", "cannot go by a stack"),
        ("--window read --by label", "give --label"),
        ("--window %request --by comm", "label, protocol and port"),
        ("-e read --by " + ",".join(["fd"] * 21), "at most 160 bytes"),
    ],
)
def test_refusals(options, cause):
    assert cause in weir("stat", *options.split(), "true", status=125).stderr
