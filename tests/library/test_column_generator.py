from stages.library.column_generator import ColumnGenerator
from tests.support.stage_cases import faults, rows, run, values


def test_columns_are_added_by_position():
    stages = {
        "constant": ColumnGenerator(from_="given", columns={"C": {"values": "k"}}),
        "counted": ColumnGenerator(from_="constant", columns={"N": {"type": "int", "start": 10}}),
    }
    assert values(run(stages, given=rows("X", ("z",), ("a",))), "counted") == [("z", "k", 10), ("a", "k", 11)]
    assert faults(stages["constant"], given="c") == ["there is a column c already"]
