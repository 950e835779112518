"""The bytes that Spark reads, shuffles and writes for each job and its twin, from the event log.

python -m benchmarks.traffic [ROWS]
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from benchmarks.cases import CASES, JOBS, Case
from benchmarks.ways import WAYS, Trial

METRICS = {
    "read": ("Input Metrics", "Bytes Read"),
    "shuffled": ("Shuffle Write Metrics", "Shuffle Bytes Written"),
    "written": ("Output Metrics", "Bytes Written"),
}
_SETTINGS = {
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.eventLog.rolling.enabled": "false",
    # Spark does not count what Parquet's vectored reads fetch.
    "spark.hadoop.parquet.hadoop.vectored.io.enabled": "false",
}


def moved(way: str, case: Case, rows: int, params: Mapping[str, str]) -> list[int]:
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as events:
        WAYS[way](Trial(case, rows, params, Path(folder), spark={**_SETTINGS, "spark.eventLog.dir": events}))
        for file in Path(events).glob("local-*"):
            # The log is flushed at the end of each Spark job, and may be cut short after the last.
            for line in file.read_text().split("\n")[:-1]:
                if task := json.loads(line).get("Task Metrics"):
                    totals.update({what: task[group][metric] for what, (group, metric) in METRICS.items()})
    return [totals[what] for what in METRICS]


def table(rows: int) -> None:
    print(f"| job | input | way | {' | '.join(METRICS)} |\n|{'---|' * 6}")
    for name in JOBS:
        with tempfile.TemporaryDirectory() as inputs:
            params = CASES[name].make(Path(inputs), rows, 1)
            size = sum(file.stat().st_size for file in Path(inputs).iterdir())
            for way in ("stagegraph", "by-hand"):
                cells = " | ".join(f"{count / 1e6:.1f} MB" for count in moved(way, CASES[name], rows, params))
                print(f"| {name} | {size / 1e6:.0f} MB | {way} | {cells} |", flush=True)


if __name__ == "__main__":
    table(int(sys.argv[1]) if sys.argv[1:] else 400_000)
