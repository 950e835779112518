"""Times jobs against their hand-written twins: whole processes, in turn, with the outputs compared.

python -m benchmarks.run [CASE...] [--rows N...] [--runs N] [--ways WAY...] [--master URL] [--seed N]
"""

import argparse
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
from deltalake import DeltaTable

from benchmarks.cases import CASES, Case
from benchmarks.timing import Timing
from benchmarks.ways import BASELINES, WAYS, Trial
from stages.model.rows import in_order

_UNCOMPARED = ("test-kit", "pipelines")
"""One publishes nothing, and the other names its own tables."""


@dataclass(frozen=True)
class Contest:
    ways: Sequence[str] = ("stagegraph", *BASELINES)
    """Each runs once. Every later round has the first, and the faster baseline so far."""
    runs: int = 3
    seed: int = 1
    master: str | None = None

    def timings(self, name: str, rows: int) -> dict[str, list[Timing]]:
        case, expected = CASES[name], None
        timings: dict[str, list[Timing]] = {way: [] for way in self.ways}
        with tempfile.TemporaryDirectory() as inputs:
            params, ways = case.make(Path(inputs), rows, self.seed), self.ways
            for run in range(self.runs):
                for way in ways:
                    with tempfile.TemporaryDirectory() as folder:
                        timings[way].append(WAYS[way](Trial(case, rows, params, Path(folder), self.master)))
                        if run or len(ways) == 1 or way in _UNCOMPARED:
                            continue
                        tables = _output(case, Path(folder))
                    if not _same(expected := expected or tables, tables):
                        raise SystemExit(f"{name}: {way} and {ways[0]} wrote different rows")
                ways = [self.ways[0], *filter(None, [_baseline(timings)])]
        return timings

    def table(self, names: Sequence[str], sizes: Sequence[int]) -> dict[str, float]:
        """Prints a row for each case and size as it is done, and returns the ratios."""
        print(f"| job | rows | {' | '.join(self.ways)} | ratio |\n|{'---|' * (len(self.ways) + 3)}")
        ratios = {}
        for size in sizes:
            for name in (name for name in names if size >= CASES[name].least):
                rows, ratio = size // CASES[name].fewer, ""
                timings = self.timings(name, rows)
                if baseline := _baseline(timings):
                    times = _median(timings[baseline]) / _median(timings[self.ways[0]])
                    ratios[f"{name}, {rows:,} rows"], ratio = times, f"{times:.1f}x"
                print(
                    f"| {name} | {rows:,} | {' | '.join(map(_cell, timings.values()))} | {ratio} |",
                    flush=True,
                )
        return ratios


def _median(timings: Sequence[Timing]) -> float:
    return statistics.median(timing.seconds for timing in timings)


def _baseline(timings: dict[str, list[Timing]]) -> str | None:
    return min(
        (way for way in BASELINES if way in timings), key=lambda way: _median(timings[way]), default=None
    )


def _cell(timings: Sequence[Timing]) -> str:
    seconds = sorted(timing.seconds for timing in timings)
    spread = f" ({seconds[0]:.0f}-{seconds[-1]:.0f})" if len(seconds) > 1 else ""
    return f"{_median(timings):.1f} s{spread}, {max(timing.peak_bytes for timing in timings) / 1e9:.1f} GB"


def _output(case: Case, folder: Path) -> list[pa.Table]:
    """Each target's rows in one order, without the columns that name the run."""
    tables = [DeltaTable(folder / "warehouse" / name).to_pyarrow_dataset().to_table() for name in case.tables]
    tables += map(pyarrow.csv.read_csv, folder.glob("**/out/current/*.csv"))
    tables = [table.select(sorted(name for name in table.column_names if name[0] != "_")) for table in tables]
    return [in_order(table, range(table.num_columns)) for table in tables]


def _same(ours: Sequence[pa.Table], theirs: Sequence[pa.Table]) -> bool:
    return bool(ours) and all(a.equals(b.cast(a.schema)) for a, b in zip(ours, theirs, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000, 4_000_000])
    parser.add_argument("--runs", type=int, default=Contest.runs)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=Contest.ways)
    parser.add_argument("--master", help="a cluster on this machine, for spark-submit and the twins")
    parser.add_argument("--seed", type=int, default=Contest.seed)
    given = parser.parse_args()
    Contest(given.ways, given.runs, given.seed, given.master).table(given.cases, given.rows)


if __name__ == "__main__":
    main()
