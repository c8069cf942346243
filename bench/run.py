"""Measures weir beside its peers, and prints the tables of docs/performance.md."""

import argparse
import dataclasses
import json
import os
import platform
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import events
import serving
from harness import ROOT
from measure import PROGRAMS, Benchmark, Effort, adopt_orphans
from peers import Peers
from tables import FAILURES, Line, markdown, row

BENCHMARKS = serving.BENCHMARKS | events.BENCHMARKS
MANUAL = ROOT / "docs/performance.md"
GRACE = 45  # seconds by which a benchmark may overrun its share


def describe_machine(peers: Peers) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.cpu_count()} CPUs, {model[1] if model else platform.machine()}, "
        f"Linux {platform.release().split('-')[0]}.\nPeers: {', '.join(peers.names())}.\n"
    )


def give_up(*ignored: object) -> None:
    raise TimeoutError("it ran out of time")


def attempt(name: str, benchmark: Benchmark, effort: Effort) -> list[Line]:
    """Runs it in a folder of its own. A failure is a line like any other."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for program in ("work", "entries"):
            shutil.copy(PROGRAMS / program, folder)  # user probes go on these copies alone
        signal.alarm(round(effort.deadline - time.monotonic() + GRACE))
        try:
            return benchmark.run(effort)
        except Exception as failure:
            traceback.print_exc()
            return [Line(FAILURES, (name, " ".join(str(failure).split())[-200:]))]
        finally:
            signal.alarm(0)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the work and the time")
    parser.add_argument("--time", type=float, default=1, help="a factor on the time alone")
    parser.add_argument("--installed", action="store_true", help="fetch no newer peers")
    parser.add_argument("--json", type=argparse.FileType("w"), help="write every round here")
    parser.add_argument("--manual", action="store_true", help="put the tables into the manual")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    if options.manual and options.names:
        parser.error("--manual needs all the benchmarks")
    return options


def main() -> None:
    options = parse_options()
    peers = Peers(fetches=not options.installed)
    machine, lines, details = describe_machine(peers), [], {}
    adopt_orphans()
    signal.signal(signal.SIGALRM, give_up)

    # What one benchmark overruns, the next ones make up for.
    deadline = time.monotonic()
    for name in options.names or BENCHMARKS:
        start, share = time.monotonic(), BENCHMARKS[name].seconds * options.scale * options.time
        deadline += share
        effort = Effort(peers, options.scale, max(deadline, start + share * 3 / 4))
        found = attempt(name, BENCHMARKS[name], effort)
        rounds = [each for race in effort.races for each in race.rounds]
        print(f"{name}: {time.monotonic() - start:.0f} s, {len(rounds)} rounds", file=sys.stderr)
        sys.stderr.writelines(row(line.cells) for line in found)
        details[name] = {"lines": [dataclasses.asdict(line) for line in found], "rounds": rounds}
        lines += found

    text = f"{machine}\n{markdown(lines)}"
    print(text, end="")
    if options.json:
        json.dump({"machine": machine, "benchmarks": details}, options.json, indent=1)
    if options.manual:
        heading = "\n## Figures\n\n"
        MANUAL.write_text(MANUAL.read_text().partition(heading)[0] + heading + text)
    sys.exit(any(line.table == FAILURES for line in lines))


if __name__ == "__main__":
    main()
