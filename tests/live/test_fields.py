"""`--field`, and `weir report` on fields."""

import json
import re
from collections import Counter

import pytest
from harness import Program, events, perf, weir

pytestmark = pytest.mark.live

KEYED = Program("keyed.c")
ORDER = (
    *("--field", "path=str(path)", "--field", "name=str(order->customer->name)"),
    *("--field", "level=order->customer->level", "--field", "price=order->price"),
)


def record_orders():
    printed = weir("record", "-e", f"{KEYED}:serve", *ORDER, KEYED, "orders").stdout
    orders = [json.loads(line) for line in printed.splitlines()]
    return [{key: order[key] for key in ("path", "name", "level", "price")} for order in orders]


def test_numbers_strings_and_members():
    orders = record_orders()
    hits = [event["fields"] for event in events("perf_bpf_probe:serve")]

    assert [{key: hit[key] for key in orders[0]} for hit in hits] == orders


@pytest.mark.host
def test_stock_perf_prints_them():
    orders = record_orders()
    lines = perf("script").splitlines()

    assert [line[line.index("path="):] for line in lines] == [
        " ".join(f"{key}={value}" for key, value in order.items()) for order in orders
    ]


def test_a_tracepoint_keeps_its_own_strings():
    added = ("--field", "who=comm", "--field", "twice=2 * old_pid")
    weir("record", "-e", "sched:sched_process_exec", *added, KEYED, 0, 0)
    (hit,) = [event["fields"] for event in events("sched:sched_process_exec")]

    assert (hit["filename"], hit["who"], hit["twice"]) == (str(KEYED), "keyed", 2 * hit["old_pid"])


@pytest.mark.host
def test_a_system_call_in_trace():
    said = weir("trace", "-e", "chdir", "--field", "to=str(filename)", "sh", "-c", "cd /usr").stderr

    assert " to=/usr\n" in said


def sorted_by(keys):
    (stream,) = json.loads(weir("report", "--json", "--sort", keys).stdout)["events"]
    return [(tuple(row["key"]), row["count"]) for row in stream["rows"]]


@pytest.mark.host
def test_report_groups_by_fields_tasks_and_places():
    orders = record_orders()
    (((comm, pid, function, line, program), count),) = sorted_by("comm,pid,sym,line,object")
    source = open(line.split(":")[0]).read().splitlines()

    assert dict(sorted_by("name,level")) == Counter((o["name"], o["level"]) for o in orders)
    assert sorted_by("path") == [(("/cart",), 20), (("/pay",), 10)]
    assert (comm, pid, function, program) == ("keyed", events()[0]["pid"], "serve", str(KEYED))
    assert "serve(" in "".join(source[int(line.split(":")[1]) - 3:][:3]) and count == 30
    table = weir("report", "-s", "path").stdout
    assert re.search(r"66\.67% +20  /cart\n +33\.33% +10  /pay", table)
    assert "level, price" in weir("report", "--sort", "paht", status=2).stderr


@pytest.mark.host
def test_report_has_the_commonest_texts():
    record_orders()
    streams = json.loads(weir("report", "--json").stdout)["events"]

    assert streams[0]["text_fields"][0]["commonest"] == [
        {"value": "/cart", "count": 20},
        {"value": "/pay", "count": 10},
    ]
    assert re.search(r"path \(2 distinct\)\n +20  /cart\n +10  /pay", weir("report").stdout)


@pytest.mark.host
@pytest.mark.parametrize(
    "options, cause",
    [
        ("--field a=1 -e read", "it applies to the probe before it"),
        ("-e read --field fd==1", "not of the form NAME=EXPR"),
        ("-e read --field a=1 --field a=2", "--field a: it is given twice"),
        ("-e read --field a=nothing", "there is no field 'nothing'"),
        ("-e cpu-clock --field a=1", "its samples have no fields"),
        ("-e %file --field a=1", "by name or glob"),
        ("--window read --field a=1", "--label names a window"),
    ],
)
def test_refusals(options, cause):
    assert cause in weir("record", *options.split(), "true", status=125).stderr
