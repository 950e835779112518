"""Each example gives the same rows on Delta as on a database, with the conf that the project ships."""

import json
import shutil
from collections import Counter
from datetime import datetime

import pytest

import stages
from tests.support import _postgres as server
from tests.support.checkout import ROOT

EXAMPLES = sorted(job.parent.name for job in ROOT.glob("jobs/*/job.yml"))
RUNS = {
    "order_book": [
        ("job.yml", {}),
        ("job.yml", {"input": "data/book_mod.json"}),
        ("load_raw.yml", {}),
        ("from_raw.yml", {}),
    ]
}


@pytest.fixture
def env(spark_warehouse, project, request, monkeypatch):
    """The name of the shipped environment for the database, pointed at a new one."""
    shutil.copytree(ROOT / "conf", project.root / "conf")
    name = f"{spark_warehouse.schema}_DB"
    spark_warehouse.sql("CREATE DATABASE ~_DB")
    if spark_warehouse.settings["type"] == "jdbc":
        monkeypatch.setenv(
            "POSTGRES_URL", f"{spark_warehouse.settings['url'].rpartition('/')[0]}/{name.lower()}"
        )
        monkeypatch.setenv("POSTGRES_USER", server.USER)
        monkeypatch.setenv("POSTGRES_PASSWORD", server.PASSWORD)
        yield "postgres"
    elif "name" in spark_warehouse.settings:
        settings = spark_warehouse.settings | {"database": name}
        project.write("conf/snowflake.yml", json.dumps({"connections": {"warehouse": settings}}))
        yield "snowflake"
        spark_warehouse.sql("DROP DATABASE ~_DB")
    else:
        request.getfixturevalue("emulator").save_connection(project.root, database=name)
        monkeypatch.setenv("SNOWFLAKE_HOME", str(project.root))
        yield "snowflake"


def outcome(project, example, env):
    """Each run's counts, and then the rows of its tables."""
    folder = shutil.copytree(ROOT / "jobs" / example, project.root / f"on_{env}")
    at, found = datetime(2024, 6, 1), []
    for number, (file, params) in enumerate(RUNS.get(example, [("job.yml", {})])):
        project.job = job = stages.load_job(folder / file, env=env, params=params, at=at)
        project.record = record = stages.run(job, run_id=f"run{number}", at=at)
        assert record.error is None
        tables = [name for name, write in job.targets.items() if getattr(write, "table", None)]
        rows = {name: Counter(map(_plain, project.rows(name))) for name in tables}
        found.append((record.status, record.links, record.targets, rows))
    return found


def _plain(row):
    """A database folds the case of names, and lays JSON out in its own way."""
    is_json = lambda value: isinstance(value, str) and value.startswith("{")  # noqa: E731
    return tuple(
        (name.lower(), json.dumps(json.loads(value), sort_keys=True) if is_json(value) else value)
        for name, value in row.items()
    )


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_gives_the_same_rows_as_on_delta(example, env, project):
    on_delta = outcome(project, example, None)
    assert any(rows for *_, tables in on_delta for rows in tables.values())
    assert outcome(project, example, env) == on_delta
