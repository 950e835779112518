import json
import subprocess
import sys
from pathlib import Path

import pytest

from stages.runtime import jars
from tests.support.processes import clean_environment

pytestmark = pytest.mark.process


def test_a_warm_session_serves_a_run_and_wants_its_token(project):
    def stages(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "stages", *arguments], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    # A cache of its own, so that a session which the developer keeps warm is left alone.
    (project.root / "cache/stagegraph").mkdir(parents=True)
    (project.root / "cache/stagegraph/jars").symlink_to(Path(jars.fetch(jars.delta_packages())[0]).parent)
    environment = clean_environment(XDG_CACHE_HOME=str(project.root / "cache"), STAGES_CLASS_ARCHIVE="off")
    stages("init")
    stages("session", "start")
    try:
        assert "no warm session" not in stages("session", "status")
        environment["JAVA_HOME"] = "/nowhere"  # Only the warm session can run it now.
        assert "customers_latest: ok" in stages("run", "jobs")
        (note,) = project.root.glob("cache/stagegraph/session-*.json")
        assert note.stat().st_mode & 0o077 == 0
        url = f"sc://localhost:{json.loads(note.read_text())['port']}"
        stranger = (
            f"from pyspark.sql import SparkSession as S; S.builder.remote('{url}').getOrCreate().version"
        )
        assert (
            b"UNAUTHENTICATED"
            in subprocess.run([sys.executable, "-c", stranger], env=environment, capture_output=True).stderr
        )
    finally:
        assert "no warm session" in stages("session", "stop")


def test_spark_starts_for_a_target_that_is_the_first_to_need_it(project):
    project.write("in.csv", "id\n1\n")
    project.load("""
        stages:
          rows: {type: SequentialFile, path: in.csv}
          table: {type: Table, from: rows, table: T, mode: upsert, keys: id}
    """)
    command = [sys.executable, "-m", "stages", "run", "job.yml"]
    assert (
        "1 inserted"
        in subprocess.run(command, env=clean_environment(), capture_output=True, text=True).stdout
    )
