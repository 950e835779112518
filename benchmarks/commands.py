"""Times the other commands, and the other ways to run a small job. Each is a whole process.

python -m benchmarks.commands [ROWS]
"""

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.timing import timed
from benchmarks.ways import ENVIRONMENT, ROOT, STAGES, Trial

CASE = CASES["customers_latest"]


def report(what: str, words: list[str], folder: Path, runs: int = 3) -> float:
    timings = [timed(words, folder, ENVIRONMENT) for _ in range(runs)]
    seconds = statistics.median(timing.seconds for timing in timings)
    print(f"| {what} | {seconds:.1f} s | {max(t.peak_bytes for t in timings) / 1e9:.1f} GB |", flush=True)
    return seconds


def project(folder: Path, rows: int) -> Path:
    folder.mkdir()
    params = CASE.make(folder, rows, 2)
    (folder / "conf").mkdir()
    (folder / "job.yml").write_text(CASE.job.replace("  input:\n", f"  input: {params['input']}\n"))
    return folder


def copies(folder: Path, name: str, count: int) -> str:
    for number in range(count):
        (job := folder / name / str(number)).mkdir(parents=True)
        text = (folder / "job.yml").read_text()
        (job / "job.yml").write_text(
            text.replace("customers_latest", f"j{number}").replace("CRM.", f"CRM{number}.")
        )
    return name


def small_jobs(folder: Path) -> None:
    report("`check`, one job", [*STAGES, "check", "job.yml"], folder)
    report("`check`, 200 jobs", [*STAGES, "check", copies(folder, "many", 200)], folder)
    report("`run`, 10,000 rows", [*STAGES, "run", "job.yml"], folder)
    shutil.copytree(ROOT / "jobs/customers_latest", folder / "tested")
    report("`test`, two cases", [*STAGES, "test", "tested"], folder)
    together = report("`run`, 20 such jobs", [*STAGES, "run", copies(folder, "twenty", 20)], folder, 1)
    (twin := folder / "twin").mkdir()
    trial = Trial(CASE, 10_000, {"input": str(folder / "customers.csv")}, twin)
    by_hand = report("one of them by hand", trial.twin(trial.twin_settings()), twin, 1)
    print(f"| 20 times that, against the 20 together | {20 * by_hand / together:.0f}x | |")
    timed([*STAGES, "session", "start"], folder, ENVIRONMENT, outlives=True)
    try:
        timed([*STAGES, "run", "job.yml"], folder, ENVIRONMENT)
        report("`run`, warm session (Spark Connect)", [*STAGES, "run", "job.yml"], folder)
        report("`test`, warm session", [*STAGES, "test", "tested"], folder)
    finally:
        timed([*STAGES, "session", "stop"], folder, ENVIRONMENT)


def imports(folder: Path) -> None:
    head, _, job = (ROOT / "benchmarks/imported_job/export.dsx").read_text().partition("BEGIN DSJOB")
    jobs = (f"BEGIN DSJOB{job}".replace("imported_job", f"job{number}") for number in range(60))
    (folder / "sixty.dsx").write_text(head + "".join(jobs))
    report("`import`, 60 jobs", [*STAGES, "import", "sixty.dsx", "--out", "imported"], folder, 1)
    stages = {"s0": {"type": "RowGenerator", "rows": 10, "columns": {"N": "int"}}}
    stages |= {
        f"s{n}": {"type": "Transformer", "from": f"s{n - 1}", "columns": {"N": "N + 1"}} for n in range(1, 60)
    }
    (folder / "long.yml").write_text(json.dumps({"stages": stages}))
    report("`check`, 60 stages", [*STAGES, "check", "long.yml"], folder)
    report("`run`, those 60 stages", [*STAGES, "run", "long.yml"], folder, 1)


def large(folder: Path, rows: int) -> None:
    timed([*STAGES, "run", "job.yml"], folder, ENVIRONMENT)
    report(f"`show`, a table from {rows:,} rows", [*STAGES, "show", "job.yml", "current"], folder)
    report("`show --csv`, all of it", [*STAGES, "show", "job.yml", "current", "--csv", "all.csv"], folder, 1)
    report("`report` of that run", [*STAGES, "report", "job.yml"], folder)
    report(
        "`diff`, that file and the table",
        [*STAGES, "diff", "all.csv", "CRM.CUSTOMERS", "--keys", "CUSTOMER_ID"],
        folder,
        1,
    )


def table(rows: int) -> None:
    print("| what | time | peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        small = project(Path(work, "small"), 10_000)
        small_jobs(small)
        imports(small)
        large(project(Path(work, "large"), rows), rows)


if __name__ == "__main__":
    table(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
