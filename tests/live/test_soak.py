"""Storms with windows on. WEIR_SOAK_SECONDS=600 makes a real soak of it; -s prints its figures."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import WEIR, Program, started, wait_until

STORM = Program("storm.c")
SECONDS = int(os.environ.get("WEIR_SOAK_SECONDS", 6))
TRIM_SECONDS = 5  # how often weir gives free memory back


def usage(recorder):
    memory = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())
    assert memory, f"ended early: {recorder.communicate(timeout=5)}, status {recorder.returncode}"
    return int(memory[1]) * 1024, len(os.listdir(f"/proc/{recorder.pid}/fd"))


@pytest.mark.live
@pytest.mark.host
@pytest.mark.timeout(SECONDS + 300)
def test_memory_and_descriptors_stay_flat_and_the_counts_add_up():
    flood = ("-e", "syscalls:sys_enter_lseek/ungated/", "--filter", "fd == 777")
    windows = ("--window", f"{STORM}:request", "--slower-than", "10ms", "--baseline", 0)
    # In a thread's own arena up to 16 MiB can lie free beyond the reach of malloc_trim().
    one_arena = {**os.environ, "MALLOC_ARENA_MAX": "1"}
    command = (WEIR, "record", "-o", "/dev/null", *flood, *windows, STORM)
    with started(*command, env=one_arena) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        (storm,) = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        readings, at_rest = [], []

        def rest_until(is_settled):
            """A backlog of records takes up to 32 MiB, so growth shows only in a pause."""
            os.kill(int(storm), signal.SIGSTOP)
            try:
                wait_until(is_settled)
                at_rest.append(usage(recorder))
            finally:
                os.kill(int(storm), signal.SIGCONT)

        for step in range(9):
            time.sleep(SECONDS / 9)
            readings.append(usage(recorder))
            if step == 2:
                trimmed = time.monotonic() + TRIM_SECONDS + 1
                rest_until(lambda: time.monotonic() > trimmed)
        rest_until(lambda: usage(recorder)[0] < at_rest[0][0] + 4e6)
        truth, said = recorder.communicate("\n")
    print(readings, at_rest, truth, said)
    assert recorder.returncode == 0

    requests, calls = map(int, truth.split())
    delivered, lost = re.search(r"(\d+)  syscalls:\w+(?:, and (\d+) lost)?", said).groups()
    assert int(delivered) + int(lost or 0) == calls
    assert f"{requests:,} windows" in said

    memory, descriptors = zip(*readings[2:])
    assert max(memory) < 100e6
    assert max(memory for memory, _ in at_rest) < 30e6
    assert min(descriptors[-3:]) <= max(descriptors[:3]) + 2
