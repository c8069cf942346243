"""The benchmark runs and reports every row. What it measures is not for a test to judge."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import ROOT, WEIR, run

pytestmark = [pytest.mark.live, pytest.mark.host]
BRIEFLY = (ROOT / "scripts/bench", "--installed", "--scale", 0.002)


def test_the_benchmark_runs():
    text = run(*BRIEFLY, "--json", "figures.json", timeout=280).stdout
    benchmarks = json.loads(Path("figures.json").read_text())["benchmarks"]
    assert len(benchmarks) == 24
    for benchmark in benchmarks.values():
        assert benchmark["lines"]
        for line in benchmark["lines"]:
            assert len(line["cells"]) == len(line["table"]["columns"])
            assert f"| {' | '.join(line['cells'])} |" in text


def test_a_benchmark_that_fails_is_reported_and_the_others_still_run():
    failing = Path("weir").absolute()
    failing.write_text(f'#!/bin/sh\n[ "$1" != stat ] && exec {WEIR} "$@"\necho no >&2; exit 1\n')
    failing.chmod(0o755)
    text = run(*BRIEFLY, "counts", "probes", env={**os.environ, "WEIR": failing}, status=1).stdout
    assert re.search(r"^\| counts \| .* failed: no \|$", text, re.M)
    assert "| Attach and remove 10 user probes, s |" in text
