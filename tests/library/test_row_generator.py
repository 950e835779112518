from datetime import date, datetime
from decimal import Decimal

import pytest

from stages.library.row_generator import RowGenerator
from tests.support.stage_cases import column, run

CYCLES = [
    ("int", [0, 1, 2]),
    ("string", ["a", "b", "c"]),
    ("boolean", [False, True, False]),
    ("binary", [b"a", b"b", b"c"]),
    ("date", [date(1960, 1, day) for day in (1, 2, 3)]),
    ("decimal(2,2)", [0, 0, 0]),
    ({"alphabet": "xy", "length": 2}, ["xx", "yy", "xx"]),
    ({"values": ["007", "NO"]}, ["007", "NO", "007"]),
    ({"type": "int", "start": 2**31 - 2}, [2**31 - 2, 2**31 - 1, 2**31 - 2]),
    ({"type": "bigint", "start": 5, "step": -2, "limit": 2}, [5, 3, 5]),
    ({"type": "double", "step": 0.5}, [0, 0.5, 1]),
    ({"type": "decimal(38,20)", "start": 1, "step": "1e-20"}, [1 + n * Decimal("1e-20") for n in range(3)]),
    ({"type": "time", "start": "23:59:58"}, ["23:59:58", "23:59:59", "23:59:58"]),
    (
        {"type": "timestamp", "start": "2024-03-31 01:30:00", "step": 3600},
        [datetime(2024, 3, 31, hour, 30) for hour in (1, 2, 3)],
    ),
]


def test_values_cycle_and_random_ones_stay_in_range():
    columns = {f"c {at}": options for at, (options, _) in enumerate(CYCLES)}
    columns["DIE"] = {"type": "int", "start": 1, "limit": 6, "random": True, "null_percent": 25}
    columns["WIDE"] = {"type": "bigint", "random": True}
    result = run({"made": RowGenerator(rows=400, columns=columns)})
    assert [column(result, "made", f"c {at}")[:3] for at in range(len(CYCLES))] == [
        each for _, each in CYCLES
    ]
    assert column(result, "made", "c 1")[61:63] == ["Z", "a"]
    assert set(column(result, "made", "DIE")) == {None, 1, 2, 3, 4, 5, 6}
    assert 70 < column(result, "made", "DIE").count(None) < 130
    assert len(set(column(result, "made", "WIDE"))) == 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "int", "values": "1.5"}, "does not fit the type int"),
        ({"type": "int", "start": 5, "limit": 1}, "lead away from limit"),
        ({"type": "double", "start": "nan"}, "must be finite"),
        ({"start": "a"}, "are for numbers"),
    ],
)
def test_faults(options, message):
    with pytest.raises(ValueError, match=message):
        RowGenerator(columns={"X": options})
