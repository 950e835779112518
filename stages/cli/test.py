"""Run the test.yml beside each job: fixtures in, expected rows out, nothing published."""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from stages.graph.ordering import job_files
from stages.model.errors import UsageError
from stages.testing.suite import load_suite


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="*", default=["."], metavar="JOB_OR_FOLDER")


def execute(arguments: Namespace) -> int:
    suites = [load_suite(job, test) for job, test in _pairs(arguments.jobs)]
    if not suites:
        raise UsageError("no job here has a test.yml beside it")
    passed = failed = 0
    for case in (case for suite in suites for case in suite):
        differences = case.run()
        print(f"{'FAIL' if differences else 'ok  '}  {case.title}")
        for difference in differences:
            print(textwrap.indent(difference, "      "))
        passed, failed = passed + (not differences), failed + bool(differences)
    print(f"{passed} passed, {failed} failed")
    return int(bool(failed))


def _pairs(paths: list[str]) -> list[tuple[str, str]]:
    """Each job with its tests: `NAME.test.yml` beside `NAME.yml`, or else `test.yml`."""
    pairs = []
    for path in map(Path, paths):
        named = path.parent if path.name == "test.yml" else path
        for job in map(Path, job_files(str(named))):
            alone = job.stem == "job" or len(job_files(str(job.parent))) == 1
            tests = [job.with_suffix(".test.yml"), *([job.with_name("test.yml")] if alone else [])]
            pairs += [(str(job), str(test)) for test in tests if test.is_file()]
    return pairs
