"""The jobs that are timed: each folder with a case.py, and the first of them in other shapes."""

import importlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

_MORE_COLUMNS, _FILES = 292, 10_000


@dataclass(frozen=True)
class Case:
    job: str
    make: Callable[[Path, int, int], dict[str, str]]
    """Writes the input for a number of rows and a seed, and returns the job's parameters."""
    twin: str
    tables: Sequence[str]
    twin_params: Mapping[str, str] = field(default_factory=dict)
    least: int = 0
    """It is run only where at least this many rows are asked for."""
    fewer: int = 1
    """It has so many times fewer rows, for the same number of values."""


def _case(name: str) -> Case:
    module = importlib.import_module(f"benchmarks.{name}.case")
    return Case(module.JOB.read_text(), module.make, f"benchmarks.{name}.by_hand", module.TABLES)


JOBS = [file.parent.name for file in sorted(Path(__file__).parent.glob("*/case.py"))]
CASES = {name: _case(name) for name in JOBS}
_LATEST = replace(CASES["customers_latest"], least=100_000)


def _widened(folder: Path, rows: int, seed: int) -> dict[str, str]:
    params, wide = _LATEST.make(folder, rows, seed), folder / "wide.csv"
    with open(params["input"]) as lines, wide.open("w") as file:
        file.write(next(lines).rstrip() + "".join(f",X{n}" for n in range(_MORE_COLUMNS)) + "\n")
        tails = ["".join(f",v{row * (n + 1) % 1009}" for n in range(_MORE_COLUMNS)) for row in range(1009)]
        file.writelines(f"{line.rstrip()}{tail}\n" for line, tail in zip(lines, itertools.cycle(tails)))
    return {"input": str(wide)}


def _scattered(folder: Path, rows: int, seed: int) -> dict[str, str]:
    (many := folder / "many").mkdir()
    with open(_LATEST.make(folder, rows, seed)["input"]) as lines:
        header, each = next(lines), -(-rows // _FILES)
        for number in range(_FILES):
            (many / f"{number:05}.csv").write_text(header + "".join(itertools.islice(lines, each)))
    return {"input": str(many)}


_TABLE = "type: Table\n    from: latest\n    table: CRM.CUSTOMERS\n    mode: overwrite"
_COLUMNS = "".join(f"      X{n}: string\n" for n in range(_MORE_COLUMNS))
CASES |= {
    "latest_skewed": replace(_LATEST, make=partial(_LATEST.make, skewed=True)),
    "latest_to_file": replace(
        _LATEST,
        job=_LATEST.job.replace(
            _TABLE, "type: SequentialFile\n    from: latest\n    path: out/current/all.csv"
        ),
        tables=[],
        twin_params={"to_file": "yes"},
    ),
    "latest_300_columns": replace(
        _LATEST,
        job=_LATEST.job.replace("  latest:\n", f"{_COLUMNS}  latest:\n"),
        make=_widened,
        twin_params={"more_columns": str(_MORE_COLUMNS)},
        fewer=40,
    ),
    "latest_10000_files": replace(_LATEST, make=_scattered, twin_params={"many_files": "yes"}),
}
