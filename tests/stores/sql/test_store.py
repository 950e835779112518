"""Whole jobs, with Spark moving the rows to and from each database."""

from datetime import date

import pytest

from stages.model.errors import TransientError
from stages.stores.sql.transaction import Transaction

FEED = """
    name: feed
    stages:
      file:
        type: SequentialFile
        path: in.csv
        columns: {ID: int, V: string, SEEN: date, OP: string}
        max_rejects: 5
      target: {type: Table, from: file, table: ~.T, OPTIONS}
      bad: {type: Table, from: file.rejects, table: ~.BAD, mode: append}
"""
ONE = """
    name: one
    stages:
      file: {type: SequentialFile, path: in.csv, keep_empty_rows: true}
      target: {type: Table, from: file, table: ~.T, OPTIONS}
"""


def feed(warehouse, project, options, *lines, **run):
    project.write("in.csv", "\n".join(["ID,V,SEEN,OP", *lines, ""]))
    return warehouse.run(project, FEED.replace("OPTIONS", options), **run)


def one(warehouse, project, options, text, **run):
    project.write("in.csv", text)
    return warehouse.run(project, ONE.replace("OPTIONS", options), **run)


def test_a_nightly_feed(spark_warehouse, project):
    options = "mode: upsert, keys: ID, newer_by: SEEN, delete_when: OP = 'D', max_deleted: 1"
    nights = [
        ["1,a,2024-01-01,I", "2,b,2024-01-01,I", "x,,,"],
        ["1,,2024-01-03,D", "2,c,2024-01-03,U"],
        ["1,late,2024-01-02,U", "2,late,2024-01-02,U", "3,d,2024-01-02,I"],
    ]
    records = [feed(spark_warehouse, project, options, *lines) for lines in nights]
    assert [record.error for record in records] == [None] * 3
    counts = [tuple(record.targets["target"].model_dump().values()) for record in records]
    assert counts == [(2, 0, 0, 0), (0, 1, 1, 0), (1, 0, 0, 2)]
    assert spark_warehouse.rows("T") == [(2, "c", date(2024, 1, 3), "U"), (3, "d", date(2024, 1, 2), "I")]
    assert len(spark_warehouse.rows("BAD")) == 1
    assert spark_warehouse.tables("SG_WORK") == []


def test_a_failure_between_load_and_commit_changes_nothing_and_a_retry_applies_once(
    spark_warehouse, project, monkeypatch
):
    def fail(_):
        assert len(spark_warehouse.tables("SG_WORK")) == 2
        raise TransientError("the driver lost its network")

    night = (spark_warehouse, project, "mode: append", "1,a,,", "x,,,")
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "run", fail)
        assert feed(*night, run_id="n1").error.message == "the driver lost its network"
    assert spark_warehouse.tables() == []
    assert feed(*night, run_id="n1").targets["target"].inserted == 1
    assert set(feed(*night, run_id="n1").published_earlier) == {"target", "bad"}
    assert [len(spark_warehouse.rows(table)) for table in ("T", "BAD")] == [1, 1]


def test_rows_that_spark_sent_twice_are_never_published(spark_warehouse, project, monkeypatch):
    kind = type(spark_warehouse.database)
    send = kind.send
    monkeypatch.setattr(kind, "send", lambda self, frame, table: send(self, frame.union(frame), table))
    error = one(spark_warehouse, project, "mode: append", "V\na\n").error
    assert "1 rows were sent" in error.message
    assert "2 arrived" in error.message
    assert spark_warehouse.tables() == []


def test_an_empty_input_and_a_lone_null(spark_warehouse, project):
    assert one(spark_warehouse, project, "mode: overwrite", "V\n").error is None
    assert one(spark_warehouse, project, "mode: append", 'V\n\n""\n').targets["target"].inserted == 2
    assert "would empty its target" in one(spark_warehouse, project, "mode: overwrite", "V\n").error.message
    assert one(spark_warehouse, project, "mode: overwrite, where: V = 'x'", "V\n").error is None
    assert spark_warehouse.rows("T") == [("",), (None,)]


def test_a_query_with_a_filter_and_a_last_comment(spark_warehouse, project):
    spark_warehouse.sql("CREATE TABLE ~.T (ID int, V varchar)", "INSERT INTO ~.T VALUES (1, '?;'), (2, 'b')")
    job = """
        name: query
        stages:
          source: {type: Table, query: 'SELECT V AS "Odd ""name"".x", ID FROM ~.T -- all', filter: id < 2}
          copy: {type: SequentialFile, from: source, path: out.csv, header: false}
    """
    assert spark_warehouse.run(project, job).error is None
    assert (project.root / "out.csv").read_text() == "?;,1\n"


def test_a_failing_query_shows_no_value(spark_warehouse, project):
    spark_warehouse.sql("CREATE TABLE ~.T (V varchar)", "INSERT INTO ~.T VALUES ('private-password')")
    job = """
        name: query
        stages:
          source: {type: Table, query: SELECT CAST(V AS int) AS N FROM ~.T;}
          copy: {type: SequentialFile, from: source, path: out.csv}
    """
    record = spark_warehouse.run(project, job)
    assert "failed while Spark was moving rows" in record.error.message
    assert "private" not in record.model_dump_json()


def test_check_connect_compares_the_job_with_the_tables(warehouse, project):
    warehouse.sql("CREATE TABLE ~.T (ID int, V varchar, SEEN int)")
    warehouse.configure(project)
    project.write("in.csv", "ID,V,SEEN,OP\n")
    project.load(FEED.replace("OPTIONS", "mode: append, evolve: true").replace("~", warehouse.schema))
    called = project.cli("check", "--connect", "job.yml")
    assert called.status == 2
    assert "SEEN is date in the input" in called.out + called.err
    assert warehouse.tables() == ["T"]


def test_a_missing_source_table(warehouse, project):
    job = """
        name: absent
        stages:
          source: {type: Table, table: ~.ABSENT}
          copy: {type: SequentialFile, from: source, path: out.csv}
    """
    assert warehouse.run(project, job).error.message == f"there is no table {warehouse.schema}.ABSENT"


def test_a_work_schema_keeps_the_targets_schema_clean(spark_warehouse, project):
    spark_warehouse.configure(project, work_schema=f"{spark_warehouse.schema}_WORK")
    try:
        assert one(spark_warehouse, project, "mode: append", "V\na\n").error is None
        assert spark_warehouse.tables() == ["T"]
    finally:
        spark_warehouse.sql("DROP SCHEMA ~_WORK CASCADE")


@pytest.mark.parametrize("hook", ["before_sql", "after_sql"])
def test_a_failure_in_the_transaction_is_charged_to_its_own_target(postgres, project, hook):
    project.write("in.csv", "V\na\n")
    second = f"      second: {{type: Table, from: file, table: ~.U, mode: append, {hook}: SELECT 1 / 0}}\n"
    record = postgres.run(project, ONE.replace("OPTIONS", "mode: append") + second)
    assert (record.error.stage, hook in record.error.message) == ("second", True)
    assert [record.stages[name].status for name in ("target", "second")] == ["waiting", "failed"]


def test_keys_that_a_char_column_pads_alike_are_repeats(postgres, project):
    postgres.sql("CREATE TABLE ~.T (K char(3), V text)")
    record = one(postgres, project, "mode: upsert, keys: K", "K,V\nzz,1\nzz ,2\ny,3\n")
    assert "the key (K) repeats" in record.error.message
    assert ([row["V"] for row in project.rows("target.rejects")], postgres.rows("T")) == (["1", "2"], [])
