"""The benchmark runs and reports every row. What it measures is not for a test to judge."""

import json
from pathlib import Path

import pytest
from harness import ROOT, run


@pytest.mark.live
@pytest.mark.host
def test_the_benchmark_runs():
    arguments = ("--rounds", 1, "--scale", 0.002, "--json", "figures.json")
    text = run(ROOT / "scripts/bench", *arguments, timeout=280).stdout
    rows = json.loads(Path("figures.json").read_text())["rows"]
    assert len(rows) == 22
    for row in rows:
        assert row["title"] in text and len(row["entries"]) >= 2
