"""Measures weir beside its peers, and prints the table. scripts/bench runs this."""

import argparse
import dataclasses
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from languages import languages
from measure import Row, adopt_orphans
from rows import BENCHMARKS, ROOT, WEIR, Effort, straces

BENCHMARKS["languages"] = languages


def versions() -> dict[str, object]:
    tools = (str(WEIR), "perf", "bpftrace", "redis-server")
    said = (subprocess.check_output([tool, "--version"], text=True) for tool in tools)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "kernel": platform.release(),
        "processor": model[1] if model else platform.machine(),
        "cpus": os.cpu_count(),
        "tools": [" ".join(text.split()[:3]) for text in said] + list(straces()),
    }


def print_row(row: Row) -> None:
    print(f"\n{row.title} ({row.unit})")
    for entry in row.entries:
        spread = "({:,.0f} to {:,.0f})".format(*entry.quartiles)
        cpu = "" if entry.tracer_cpu is None else f"tracer {entry.tracer_cpu:,.0f} ns"
        lost = f"  {entry.lost:,} lost" if entry.lost else ""
        print(f"  {entry.name:<24}{entry.median:>9,.0f}  {spread:<22}{cpu}{lost}".rstrip())
    for target in row.targets:
        verdict = "met" if target.is_met else "MISSED"
        interval = " ({:.3g} to {:.3g})".format(*target.interval) if target.interval else ""
        comparison = f"{target.what} = {target.value:.3g}{interval}, at most {target.limit:.3g}"
        print(f"  {verdict:<7}{comparison}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each contender")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the amount of work")
    parser.add_argument("--json", type=argparse.FileType("w"), help="also write the figures here")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")

    adopt_orphans()
    machine, rows = versions(), []
    print("\n".join(f"{key}: {value}" for key, value in machine.items()))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copy(ROOT / "build/bench/work", folder)  # user probes go on this copy alone
        for name in options.names or BENCHMARKS:
            for row in BENCHMARKS[name](Effort(options.rounds, options.scale)):
                print_row(row)
                rows.append(dataclasses.asdict(row))
    if options.json:
        json.dump({"machine": machine, "rows": rows}, options.json, indent=1)


if __name__ == "__main__":
    main()
