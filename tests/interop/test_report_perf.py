"""On stock perf's recordings, `weir report` counts what `perf report` counts."""

import pytest
from harness import run
from stalls import SERVER, report

pytestmark = [pytest.mark.live, pytest.mark.host]


@pytest.mark.parametrize("stacks", [(), ("-g",), ("--call-graph", "dwarf,2048", "-F", "999")])
def test_counts_per_function_agree(stacks):
    record = "perf record --no-bpf-event -N -e cpu-clock -o perf.data".split()
    run(*record, *stacks, SERVER, "function")
    table = run(
        *"perf report -i perf.data --stdio --no-inline -g none -t | -n --sort sym".split(),
        "--children" if stacks else "--no-children",
    ).stdout
    rows = [line.split("|") for line in table.splitlines() if line.strip() and line[0] != "#"]
    theirs = {row[3 if stacks else 2].split()[1]: row for row in rows}
    (event,) = report()["events"]
    ours = {use["name"]: use for use in event["functions"] if use["object"] == str(SERVER)}

    assert ours["recompress"]["self"] > 50
    for name in {"parse_request", "render_reply", "recompress"} & {*ours, *theirs}:
        assert ours[name]["self"] == int(theirs[name][2 if stacks else 1])
    if stacks:
        total = float(theirs["handle"][0].strip(" %"))
        surplus = 100 * ours["handle"]["total"] / event["samples"] - total
        # Both read the same chains, but from copies perf sometimes fails to unwind a tenth.
        assert surplus > -0.5 if "--call-graph" in stacks else abs(surplus) < 0.5
