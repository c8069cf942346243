"""When recording stops before the work does, weir says so."""

import os
import signal

import pytest
from harness import Program, events, private_copy, weir

pytestmark = [pytest.mark.live, pytest.mark.host]

BURNER = Program("burner.c")


def test_a_set_user_id_program_is_warned_of():
    program = private_copy("id")
    assert "set-user-id" not in weir("record", "sh", "-c", f"{program} -u; {BURNER} 10").stderr
    os.chown(program, 65534, -1)
    os.chmod(program, 0o4755)
    result = weir("record", "sh", "-c", f"{program} -u; {BURNER} 50")
    assert result.stdout.startswith("65534\n")
    assert "id (process" in result.stderr and "set-user-id" in result.stderr
    assert "burner" in {event["comm"] for event in events()}


def test_a_daemon_that_the_command_leaves_is_warned_of():
    result = weir("record", "sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!")
    os.kill(int(result.stdout), signal.SIGKILL)
    assert f"1 of its descendants still runs; -p {int(result.stdout)} " in result.stderr
    assert "descendants" not in weir("record", "sh", "-c", "true & wait").stderr
