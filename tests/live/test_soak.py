"""Storms with windows on. WEIR_SOAK_SECONDS=600 makes a real soak of it; -s prints its figures."""

import os
import re
import time
from pathlib import Path

import pytest
from harness import WEIR, Program, started

STORM = Program("storm.c")
SECONDS = int(os.environ.get("WEIR_SOAK_SECONDS", 6))


def usage(pid):
    (memory,) = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(memory) * 1024, len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.live
@pytest.mark.host
@pytest.mark.timeout(SECONDS + 300)
def test_memory_and_descriptors_stay_flat_and_the_counts_add_up():
    flood = ("-e", "syscalls:sys_enter_lseek/ungated/", "--filter", "fd == 777")
    windows = ("--window", f"{STORM}:request", "--slower-than", "10ms", "--baseline", 0)
    with started(WEIR, "record", "-o", "/dev/null", *flood, *windows, STORM) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        readings = []
        for _ in range(9):
            time.sleep(SECONDS / 9)
            readings.append(usage(recorder.pid))
        truth, said = recorder.communicate("\n")
    print(readings, truth, said)
    assert recorder.returncode == 0

    requests, calls = map(int, truth.split())
    delivered, lost = re.search(r"(\d+)  syscalls:\w+(?:, and (\d+) lost)?", said).groups()
    assert int(delivered) + int(lost or 0) == calls
    assert f"{requests:,} windows" in said

    memory, descriptors = zip(*readings[2:])
    assert max(memory) < 100e6
    # Up to 32 MiB of records may be waiting at any one reading, so the lows are compared.
    assert min(memory[-3:]) < min(memory[:3]) + 35e6
    assert min(descriptors[-3:]) <= max(descriptors[:3]) + 2
