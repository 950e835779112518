"""The fault campaign: after any fault and a retry, every target equals that of an undisturbed run."""

import random
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from deltalake import DeltaTable

from tests.support.emulator import errors
from tests.support.processes import clean_environment, started

pytestmark = pytest.mark.process

JOB = """
name: feed
stages:
  rows:
    type: SequentialFile
    path: in
    columns: {id: int, seq: int}
    incremental: true
    archive_to: done
  log: {type: Table, from: rows, table: LOG, mode: append}
  bad: {type: Table, from: rows.rejects, table: BAD, mode: append}
  bad_file: {type: SequentialFile, from: rows.rejects, path: bad.csv}
"""
WITH_SPARK = """
  latest: {type: RemoveDuplicates, from: rows, keys: id, sort: [id, seq desc]}
  current: {type: Table, from: latest, table: CURRENT, mode: upsert, keys: id}
  distinct: {type: Table, from: latest, table: SEEN, mode: insert_new}
"""
RUN = ["run", "job.yml"]
STAGES = [sys.executable, "-m", "stages"]
DIES_AT_A_COMMIT = """
import logging, os, sys
from stages.cli import main

class Killer(logging.Handler):
    left = int(sys.argv[1])

    def emit(self, record):
        self.left -= record.getMessage().endswith(("committing", "published"))
        if not self.left:
            os.killpg(0, 9)

logging.getLogger("stages").addHandler(Killer())
main(sys.argv[2:])
"""


class Campaign:
    """A project that has run once and has a second file waiting, and what its targets should then hold."""

    def __init__(self, folder, job):
        self._start, self.folder = folder / "start", folder / "work"
        (self.folder / "in").mkdir(parents=True)
        (self.folder / "job.yml").write_text(job)
        self._deliver("1.csv", range(3000))
        self.run("--run-id", "first")
        self._deliver("2.csv", range(2000, 6000))
        shutil.copytree(self.folder, self._start)
        began = time.monotonic()
        self.run("--run-id", "second")
        self.seconds, self.expected = time.monotonic() - began, self.targets()
        sizes = {"log": 7000, "bad": 2} | ({"current": 4500, "seen": 6000} if WITH_SPARK in job else {})
        assert {name: len(self.expected[name]) for name in sizes} == sizes

    def reset(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self._start, self.folder)

    def call(self, *arguments):
        return subprocess.run(
            [*STAGES, *RUN, *arguments],
            cwd=self.folder,
            env=clean_environment(),
            capture_output=True,
            text=True,
        )

    def run(self, *arguments):
        done = self.call(*arguments)
        assert done.returncode == 0, done.stderr

    def targets(self):
        """Each target's rows, and where the files are. Rejects name their run, which a fresh id changes."""
        found = {"files": sorted(str(f.relative_to(self.folder)) for f in self.folder.glob("*/*.csv"))}
        for table in self.folder.glob(".stages/warehouse/[!.]*"):
            rows = DeltaTable(table).to_pyarrow_dataset().to_table().to_pylist()
            found[table.name] = sorted(repr(row | {"_run_id": ""}) for row in rows)
        return found | {
            "bad.csv": [
                line.rpartition(",")[2] for line in (self.folder / "bad.csv").read_text().splitlines()
            ]
        }

    def _deliver(self, name, numbers):
        lines = "".join(f"{number % 4500},{number}\n" for number in numbers)
        (self.folder / "in" / name).write_text(f"id,seq\n{lines}1,bad-{name}\n")


def test_the_driver_killed_at_random_moments(tmp_path, request):
    campaign, moments = Campaign(tmp_path, JOB + WITH_SPARK), random.Random(7)
    killed = 0
    for kill in range(request.config.getoption("--kills")):
        campaign.reset()
        # Half of them fall near the run's end, where it commits.
        moment = moments.uniform(max(campaign.seconds - 1.5, 0) if kill % 2 else 0, campaign.seconds)
        with started([*STAGES, *RUN, "--run-id", "second"], tmp_path / "log", cwd=campaign.folder) as driver:
            try:
                driver.wait(moment)
            except psutil.TimeoutExpired:
                killed += 1
        campaign.run(*["--run-id", "second"] * (kill % 4 < 2))
        assert campaign.targets() == campaign.expected, f"killed after {moment:.2f} s"
    assert killed


def test_the_driver_killed_before_and_after_each_commit(tmp_path, request):
    whole = request.config.getoption("--kills") >= 50
    job = JOB + WITH_SPARK * whole
    campaign = Campaign(tmp_path, job)
    for step in range(1, 2 * (job.count("table: ") + 1) + 1):
        for retry in (["--run-id", "second"], []) if whole else [["--run-id", "second"] * (step % 3 > 0)]:
            campaign.reset()
            command = [sys.executable, "-c", DIES_AT_A_COMMIT, step, *RUN, "--run-id", "second"]
            with started(command, tmp_path / "log", cwd=campaign.folder) as driver:
                assert driver.wait() == -9
            campaign.run(*retry)
            assert campaign.targets() == campaign.expected, f"killed at step {step}"


def test_a_full_scratch_disk(tmp_path):
    campaign, disk = Campaign(tmp_path, JOB), tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16k", "none", disk], capture_output=True
    ).returncode:
        pytest.skip("a small disk cannot be mounted without root")
    try:
        campaign.reset()
        before = campaign.targets()
        (campaign.folder / "conf").mkdir()
        (campaign.folder / "conf/local.yml").write_text(f"scratch: {disk}")
        failed = campaign.call("--run-id", "second")
        assert (failed.returncode, "a disk is full" in failed.stderr, campaign.targets()) == (1, True, before)
        subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
        campaign.run("--run-id", "second")
        assert campaign.targets() == campaign.expected
    finally:
        subprocess.run(["umount", disk], check=True)


def test_two_runs_of_an_incremental_job_load_a_file_once(tmp_path):
    campaign = Campaign(tmp_path, JOB)
    campaign.reset()
    with (
        started([*STAGES, *RUN], tmp_path / "a", cwd=campaign.folder) as one,
        started([*STAGES, *RUN], tmp_path / "b", cwd=campaign.folder) as other,
    ):
        assert (one.wait(), other.wait()) == (0, 0)
    assert campaign.targets() == campaign.expected


@pytest.mark.snowflake
def test_the_snowflake_session_dropped_at_each_step(connector, snowflake, emulator, project):
    job = """
        stages:
          rows: {type: SequentialFile, path: in.csv, columns: {ID: int}, max_rejects: 1}
          log: {type: Table, from: rows, table: ~.LOG, mode: append}
          bad: {type: Table, from: rows.rejects, table: ~.BAD, mode: append}
    """
    steps = ["(?i)^copy into", "^BEGIN", r'INSERT INTO \S+"LOG"', r'INSERT INTO \S+"BAD"', "^COMMIT"]
    for number, step in enumerate(steps):
        project.write("in.csv", f"ID\n{number}\nbad\n")
        emulator.refusals[step] = errors.session_gone()
        assert snowflake.run(project, job, run_id=f"r{number}").status == "failed", step
        emulator.refusals.clear()
        assert snowflake.run(project, job, run_id=f"r{number}").error is None, step
        assert (snowflake.rows("LOG"), len(snowflake.rows("BAD"))) == (
            [(n,) for n in range(number + 1)],
            number + 1,
        )
