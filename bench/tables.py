"""What the benchmarks find, as lines of the manual's tables."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

RESAMPLINGS = 2000
AGAINST = ("weir", "Against", "Its figure", "Ratio", "±", "Limit", "Target")


@dataclass(frozen=True)
class Table:
    heading: str
    columns: tuple[str, ...]


SERVERS = Table(
    "Servers under `weir why`",
    ("Server", "Under", "Throughput, %", "±", "CPU a request, %", "p99, %", "Own CPU, % of a core"),
)
UNWATCHED = Table(
    "The same servers, unwatched", ("Server", "Requests a second", "Busy, %", "p99, ms", "Rounds")
)
ADDED = Table("Nanoseconds added to each event", ("Work", *AGAINST))
OTHERS = Table("Starting, reading and growing", ("Work", *AGAINST))
BOUNDS = Table("Fixed limits", ("Work", "Measured", "Limit", "Target"))
FAILURES = Table("Benchmarks that failed", ("Benchmark", "Why"))
TABLES = (SERVERS, UNWATCHED, BOUNDS, ADDED, OTHERS, FAILURES)


@dataclass
class Line:
    table: Table
    cells: tuple[str, ...]


@dataclass
class Series:
    """One figure of one contender, in each round."""

    name: str
    values: list[float]
    lost: int = 0


def figure(value: float) -> str:
    return format(value, ",.0f" if abs(value) >= 100 else ".3g" if abs(value) >= 1 else ".2g")


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def median_ratio(ours: Series, theirs: Series) -> tuple[float, float]:
    """The median of the rounds' ratios, and half the range that it has in 90% of resamplings."""
    ratios = [one / max(other, 1e-9) for one, other in zip(ours.values, theirs.values)]
    draw = random.Random(0).choices
    medians = sorted(median(draw(ratios, k=len(ratios))) for _ in range(RESAMPLINGS))
    return median(ratios), (medians[-RESAMPLINGS // 20] - medians[RESAMPLINGS // 20]) / 2


def compare(
    table: Table, work: str, ours: Series, peers: Sequence[Series], limit: float | None = None
) -> Line:
    """Against the best of the peers. A run of weir that loses events meets no target."""
    best = min(peers, key=lambda peer: median(peer.values))
    ratio, error = median_ratio(ours, best)
    target = (figure(limit), verdict(ratio <= limit and not ours.lost)) if limit else ("", "")
    medians = (figure(median(ours.values)), best.name, figure(median(best.values)))
    return Line(table, (work, *medians, figure(ratio), f"{error:.1g}", *target))


def bound(work: str, value: float, limit: float | None = None) -> Line:
    target = ("", "") if limit is None else (figure(limit), verdict(value <= limit))
    return Line(BOUNDS, (work, figure(value), *target))


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def markdown(lines: Sequence[Line]) -> str:
    return "\n".join(
        f"### {table.heading}\n\n{row(table.columns)}|{'---|' * len(table.columns)}\n{rows}"
        for table in TABLES
        if (rows := "".join(row(line.cells) for line in lines if line.table == table))
    )
