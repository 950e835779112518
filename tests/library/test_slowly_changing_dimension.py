from datetime import date, datetime

import pytest

from stages.library.slowly_changing_dimension import SlowlyChangingDimension
from tests.support.stage_cases import column, faults, rows, run, values

JAN, FEB, MAR, APR = (date(2024, month, 1) for month in (1, 2, 3, 4))
OPEN = date(9999, 12, 31)
COLUMNS = "SK:int ID:int NAME CITY SINCE:date UNTIL:date NOW NOTE"
DIMENSION = rows(
    COLUMNS,
    (1, 1, "Ada", "Oslo", JAN, FEB, "N", "n1"),
    (2, 1, "Ada", "Riga", FEB, OPEN, "Y", "n2"),
    (3, 2, "Bo", None, JAN, OPEN, "Y", "n3"),
    (7, 3, "Cy", "Bern", JAN, OPEN, "Y", "n7"),
)


def stage(**options):
    periods = {"valid_from": "SINCE", "valid_to": "UNTIL", "open_end": "9999-12-31"}
    flag = {"current": "NOW", "current_values": ("Y", "N")}
    keys = {"from_": "given", "dimension": "dim", "keys": "ID", "surrogate_key": "SK"}
    return SlowlyChangingDimension(**{**keys, "type1": "NAME", "type2": "CITY", **periods, **flag, **options})


@pytest.mark.spark35
def test_members_are_added_overwritten_versioned_or_left_alone():
    given = rows(
        "ID:int NAME CITY",
        (4, "Di", "Rome"),
        (1, "Ida", "Riga"),
        (2, "Bo", "Graz"),
        (3, "Cy", "Bern"),
        (4, "Di", "Rome"),
    )
    result = run({"it": stage()}, at=datetime(2024, 3, 1, 5), given=given, dim=DIMENSION)
    assert column(result, "it", "SK") == [8, 2, 9, 7, 8]
    assert values(result, "it.changes") == [
        (1, 1, "Ida", "Oslo", JAN, FEB, "N", "n1"),
        (2, 1, "Ida", "Riga", FEB, OPEN, "Y", "n2"),
        (3, 2, "Bo", None, JAN, MAR, "N", "n3"),
        (8, 4, "Di", "Rome", MAR, OPEN, "Y", None),
        (9, 2, "Bo", "Graz", MAR, OPEN, "Y", "n3"),
    ]


def test_dated_rows_make_several_versions_and_late_ones_find_theirs():
    given = rows(
        "ID:int NAME CITY DAY:date", (1, "Eve", "Riga", APR), (1, "Old", "Oslo", JAN), (1, "Ida", "Graz", MAR)
    )
    result = run({"it": stage(effective="DAY", type1_rows="current")}, given=given, dim=DIMENSION)
    assert column(result, "it", "SK") == [8, 1, 9]
    assert values(result, "it.changes") == [
        (2, 1, "Ada", "Riga", FEB, MAR, "N", "n2"),
        (8, 1, "Eve", "Riga", APR, OPEN, "Y", "n2"),
        (9, 1, "Ida", "Graz", MAR, APR, "N", "n2"),
    ]


def test_rows_that_contradict_each_other_or_history_fail():
    twice = rows("ID:int NAME CITY", (9, "a", "x"), (9, "a", "y"))
    error = run({"it": stage()}, given=twice, dim=rows(COLUMNS)).record.error
    assert error.message == "a row differs from another of the same member and time: 1 row"
    late = rows("ID:int NAME CITY DAY:date", (1, "Ada", "Graz", JAN))
    error = run({"it": stage(effective="DAY")}, given=late, dim=DIMENSION).record.error
    assert error.message == "a late row differs from the version of its time: 1 row"


def test_rows_of_one_time_can_be_applied_in_order():
    twice = rows("ID:int NAME CITY", (9, "a", "x"), (9, "b", "y"))
    result = run({"it": stage(conflicts="in_order")}, at=datetime(2024, 3, 1), given=twice, dim=rows(COLUMNS))
    assert values(result, "it.changes") == [
        (1, 9, "b", "x", MAR, MAR, "N", None),
        (2, 9, "b", "y", MAR, OPEN, "Y", None),
    ]


def test_faults():
    given = "ID:int NAME CITY"
    assert faults(stage(valid_to=None, current=None, open_end=None), given=given, dim=COLUMNS) == [
        "nothing would tell the current version"
    ]
    assert faults(stage(), given="ID:bigint NAME CITY", dim=COLUMNS) == ["ID is bigint, but int in dim"]
    assert faults(stage(current="FLAG"), given=given, dim=COLUMNS) == ["dim has no column FLAG"]
    assert faults(stage(effective="NAME"), given=given, dim=COLUMNS) == [
        "NAME is string, not a date or timestamp"
    ]


def test_a_dimension_starts_as_no_table_and_a_repeated_load_changes_nothing(project):
    job = """
        params: {city: Oslo}
        stages:
          made: {type: RowGenerator, rows: 1, columns: {ID: int, CITY: {values: "${city}"}}}
          stored: {type: Table, table: DIM, missing_table: ok}
          it:
            type: SlowlyChangingDimension
            from: made
            dimension: stored
            keys: ID
            surrogate_key: SK
            type2: CITY
            current: NOW
          saved: {type: Table, from: it.changes, table: DIM, mode: upsert, keys: SK}
    """
    runs = [project.run(job, params={"city": city}) for city in ("Oslo", "Riga", "Riga")]
    assert [(run.error, run.links.get("it.changes")) for run in runs] == [(None, 1), (None, 2), (None, 0)]
    assert project.values("saved") == [(1, 0, "Oslo", False), (2, 0, "Riga", True)]
