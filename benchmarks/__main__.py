"""Every table of docs/speed.md, and its chart. It takes about 75 minutes on two cores.

python -m benchmarks [--seed N] [--chart FILE]
"""

import argparse
from pathlib import Path

from benchmarks import commands, traffic
from benchmarks.cases import CASES, JOBS
from benchmarks.chart import chart
from benchmarks.run import Contest
from benchmarks.ways import BASELINES, WAYS

SMALL, LARGE = 10_000, 4_000_000
FIRST = ["customers_latest"]
CLUSTER = "local-cluster[2,1,1024]"
"""A master and two workers on this machine, each with one core and an executor process of its own."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--chart", type=Path, default=Path("speed.svg"))
    given = parser.parse_args()
    seed = given.seed

    print("## Jobs\n")
    ratios = Contest(seed=seed).table(JOBS, [LARGE, SMALL])
    print("\n## Shapes\n")
    ratios |= Contest(runs=1, seed=seed).table([name for name in CASES if name not in JOBS], [LARGE])
    given.chart.write_text(chart(ratios))
    print("\n## Ways\n")
    Contest([way for way in WAYS if way != "by-hand-cached"], 1, seed).table(FIRST, [LARGE, SMALL])
    print("\n## On a cluster\n")
    Contest(["spark-submit", *BASELINES], 1, seed, CLUSTER).table(FIRST, [LARGE])
    print("\n## Ten times the rows\n")
    Contest(["stagegraph"], 1, seed).table(FIRST, [LARGE, 10 * LARGE])
    print("\n## Commands\n")
    commands.table(1_000_000)
    print("\n## Bytes moved\n")
    traffic.table(400_000)


if __name__ == "__main__":
    main()
