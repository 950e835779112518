"""The everyday work of a feed, on Delta, PostgreSQL and Snowflake alike."""

import shutil
import uuid
from datetime import date, datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.checkout import ROOT
from tests.support.loading import Loader


@pytest.fixture(params=["delta", "postgres", pytest.param("snowflake", marks=pytest.mark.snowflake)])
def schema(request, project):
    """Points the project's `warehouse` at each store, and gives an empty schema in it."""
    if request.param == "delta":
        return "BANK"
    request.getfixturevalue("connector" if request.param == "snowflake" else "spark")
    warehouse = request.getfixturevalue(request.param)
    warehouse.configure(project)
    return warehouse.schema


def test_the_bank_feed(project, schema):
    example = ROOT / "jobs/bank_feed"
    shutil.copytree(example / "data", project.root / "data")
    inbox = project.root / "data/inbox"
    second = (inbox / "balances_20240302.csv").read_text()
    (inbox / "balances_20240302.csv").unlink()
    assert project.run((example / "job.yml").read_text().replace("BANK.", f"{schema}.")).error is None
    first_day = project.values("accounts")
    assert first_day[0] == ("00412", "OPEN", Decimal("68486.66"), date(2024, 3, 1))

    for truncated in (second.rpartition("00416")[0], second.replace("00416,OPEN,£75.25\n", "")):
        project.write("data/inbox/balances_20240302.csv", truncated)
        assert "trailer" in str(project.run().error)
    assert (project.values("accounts"), len(list(inbox.iterdir()))) == (first_day, 1)

    project.write("data/inbox/balances_20240302.csv", second)
    assert project.run().targets["accounts"].model_dump() == {
        "inserted": 1,
        "updated": 1,
        "deleted": 1,
        "stale": 0,
    }
    project.write(
        "data/inbox/balances_20240229.csv", "ACCOUNT,STATUS,BALANCE\n00412,OPEN,1\n00414,OPEN,1\nTRL,2\n"
    )
    assert project.run().targets["accounts"].stale == 2
    assert {row[0]: str(row[2]) for row in project.values("accounts")} == {
        "00412": "68486.66",
        "00413": "-1012.50",
        "00415": "295.10",
        "00416": "75.25",
    }
    assert (len(list(inbox.iterdir())), len(list(project.root.glob("out/archive/*")))) == (0, 3)
    assert project.run().status == "ok"


EVENTS = ["1,1,a,U; 2,1,b,U", "1,2,,D; 3,2,c,U", "2,3,d,U; 3,3,,D", "1,4,e,U"]


@settings(max_examples=3)
@given(files=st.permutations(EVENTS))
def test_files_in_any_order_give_one_table(project, schema, files):
    load = Loader(project, table=f"{schema}.T{uuid.uuid4().hex}", mode="upsert", keys=["ID"], newer_by="SEQ")
    for rows in files:
        load.counts(f"ID,SEQ,V,OP; {rows}", {"SEQ": "int"}, delete_when="OP = 'D'", max_deleted="100%")
    assert load.rows == [("1", 4, "e", "U"), ("2", 3, "d", "U")]


def test_a_backfill_reloads_each_day_and_can_be_resumed(project, schema):
    job = f"""
        stages:
          rows: {{type: SequentialFile, path: "in/$[yyyymmdd].csv", columns: {{DAY: date, V: string}}}}
          days:
            type: Table
            from: rows
            table: {schema}.T
            mode: overwrite
            where: DAY = '$[yyyy-mm-dd]'
    """
    project.load(job)
    backfill = ("run", "job.yml", "--at", "2024-01-01..2024-01-02", "--run-id", "fill")
    project.write("in/20240101.csv", "DAY,V\n2024-01-01,a\n")
    assert project.cli(*backfill).status == 1
    project.write("in/20240102.csv", "DAY,V\n2024-01-02,b\n")
    assert project.cli(*backfill).status == 0
    project.write("in/20240102.csv", "DAY,V\n2024-01-02,c\n2024-01-02,d\n")
    written = project.run(at=datetime(2024, 1, 2)).targets["days"]
    assert (written.inserted, written.deleted) == (2, 1)
    assert [value for _, value in project.values("days")] == ["a", "c", "d"]


def test_corrected_rejects_are_replayed_through_the_same_job(project, schema):
    project.write("in.csv", 'Accounts\nNOTE;ID\nfine;1\n"a;\nb";two\nTRL,2\n')
    project.run(rf"""
        params: {{input: in.csv}}
        stages:
          rows:
            type: SequentialFile
            path: ${{input}}
            columns: {{ID: int, NOTE: string}}
            trailer: {{pattern: 'TRL,(?P<count>\d+)'}}
            max_rejects: 1
          table: {{type: Table, from: rows, table: {schema}.T, mode: append}}
          bad: {{type: Table, from: rows.rejects, table: {schema}.BAD, mode: append}}
    """)
    assert project.cli("show", "job.yml", "rows.rejects", "--raw", "again.csv").status == 0
    project.write("again.csv", (project.root / "again.csv").read_text().replace("two", "2"))
    assert project.run(params={"input": "again.csv"}).status == "ok"
    assert project.values("table") == [(1, "fine"), (2, "a;\nb")]


MARKER = "zq7marker"


def holders(project):
    """The files that hold the marker."""

    def text(file):
        return (
            str(pq.read_table(file).to_pylist()) if file.suffix == ".parquet" else file.read_text("latin-1")
        )

    return [
        str(f.relative_to(project.root)) for f in project.root.rglob("*") if f.is_file() and MARKER in text(f)
    ]


@pytest.mark.parametrize(
    ("rule", "key", "status", "targets"),
    [
        ("missing_count(ID) = 0", "ID", 0, {"out/bad.csv"}),
        ("duplicate_count(SECRET) = 0", "ID", 1, {"out/bad.csv"}),
        ("missing_count(ID) = 0", "SECRET", 1, set()),
    ],
)
def test_a_sensitive_value_reaches_only_the_declared_targets(project, schema, rule, key, status, targets):
    project.write("in.csv", f"ID,SECRET\n1,{MARKER}\n1,{MARKER}\n2,{MARKER}\n{MARKER},{MARKER}\n")
    project.load(f"""
        sensitive: true
        stages:
          rows: {{type: SequentialFile, path: in.csv, columns: {{ID: int, SECRET: string}}, max_rejects: 50%}}
          once: {{type: RemoveDuplicates, from: rows, keys: [ID]}}
          gate: {{type: QualityCheck, from: once, rules: [{{assertion: "{rule}", collectFailedRows: true}}]}}
          table: {{type: Table, from: gate, table: {schema}.T, mode: upsert, keys: [{key}]}}
          bad: {{type: SequentialFile, from: rows.rejects, path: out/bad.csv}}
    """)
    calls = [
        ["run", "job.yml"],
        ["show", "job.yml", "rows.rejects"],
        ["report", "job.yml"],
        ["history", "job.yml"],
    ]
    called = [project.cli(*call) for call in calls]
    assert [call.status for call in called] == [status, 2, 0, 0]
    assert MARKER not in "".join(call.out + call.err for call in called)
    beside_the_table = {file for file in holders(project) if status or "warehouse/bank.t/" not in file}
    assert beside_the_table == {"in.csv", *targets}
