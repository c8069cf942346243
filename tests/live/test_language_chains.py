"""What `weir why` finds in servers of Python and JavaScript, where a chore delays requests."""

import pytest
from harness import assert_in_every_view
from servers import APPS, application
from staging import causes, mechanisms, step_of
from watching import watching

pytestmark = [pytest.mark.live, pytest.mark.host]

PYTHON = ("/usr/bin/python3", APPS / "chores.py")
NODE = ("node", "--expose-gc", "--single-threaded-gc", APPS / "chores.js")


def cause_of(command, chore, objects=0):
    with application(*command, objects) as server, server.connect() as client:
        for _ in range(30):
            client.ask("/item")
        with watching("why", "-p", server.pid, "--slower-than", "60ms") as watch:
            for path in (["/item"] * 10 + [chore, "/item"]) * 5:
                client.ask(path)
    return causes(watch.report)[0]


def test_the_gil_has_its_holder():
    cause = cause_of(PYTHON, "/gil")
    assert mechanisms(cause)[-2:] == ["gil", "code"]
    assert [step_of(cause, "code")[key] for key in ("comm", "function")] == ["chores", "crunch"]


def test_so_has_a_gil_that_is_given_up_when_asked_for():
    cause = cause_of(PYTHON, "/turns")
    assert mechanisms(cause)[-2:] == ["gil", "code"]
    assert [step_of(cause, "code")[key] for key in ("comm", "function")] == ["chores", "tally"]


def test_a_lock_of_python_has_its_holder():
    cause = cause_of(PYTHON, "/lock")
    assert mechanisms(cause)[-2:] == ["lock", "sleep"]
    assert step_of(cause, "lock")["function"] == "read_cache"
    assert step_of(cause, "sleep")["function"] == "reload_cache"


def test_sqlite_waits_for_a_lock_though_it_sleeps():
    cause = cause_of(PYTHON, "/sqlite")
    assert (mechanisms(cause), cause["function"]) == (["lock"], "query")


def test_a_lock_between_workers_has_its_holder():
    cause = cause_of(NODE, "/lock")
    assert mechanisms(cause)[-2:] == ["lock", "code"]
    assert step_of(cause, "lock")["function"] == "readCache"
    assert step_of(cause, "code")["function"] == "reloadCache"


def test_a_function_blocks_the_event_loop():
    step = step_of(cause_of(NODE, "/code"), "code")
    assert step["function"] == "renderInvoice"
    assert step["detail"]["file"] == str(NODE[-1])
    assert_in_every_view("renderInvoice")


@pytest.mark.parametrize("command", [PYTHON, NODE], ids=["python", "node"])
def test_a_collection_is_the_cause(command):
    assert "gc" in mechanisms(cause_of(command, "/gc", objects=3_000_000))
