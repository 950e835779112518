import csv
import io
import random
from datetime import date
from decimal import Decimal

import pytest

from stages.library.column_import import ColumnImport
from stages.testing import run_stage
from tests.support.stage_cases import faults, rows, run, values

FIELDS = {"ITEM": "string", "PRICE": "decimal(5,2)", "DAY": {"type": "date", "format": "%dd/%mm/%yyyy"}}


def split(texts, **options):
    """The fields of each text that is read, and the reason of each that is not."""
    given = rows("LINE", *((text,) for text in texts))
    result = run({"it": ColumnImport(from_="given", column="line", **options)}, given=given)
    return values(result, "it"), [row["_reason"] for row in result.rows("it.rejects")]


def test_fields_get_their_types_and_other_columns_stay():
    given = [
        {"NO": 7, "a.b c": '"bolt, 3""", 2.5 ,31/01/2024'},
        {"NO": 8, "a.b c": '"",,'},
        {"NO": 9, "a.b c": None},
    ]
    result = run_stage(ColumnImport(column="A.B C", columns=FIELDS), given)
    assert result.rows() == [
        {"NO": 7, "ITEM": 'bolt, 3"', "PRICE": Decimal("2.50"), "DAY": date(2024, 1, 31)},
        {"NO": 8, "ITEM": "", "PRICE": None, "DAY": None},
        {"NO": 9, "ITEM": None, "PRICE": None, "DAY": None},
    ]
    assert result.record.status == "ok"


def test_text_that_cannot_be_read_is_a_reject():
    texts = ["a,1", "a,1,,", '"a,1,', '"a"b,1,', 'a,1,,"', "a,1.005,", "a,1,31/04/2024"]
    assert split(texts, columns=FIELDS) == (
        [],
        [
            *["line is not 3 fields, or has a stray quote"] * 5,
            "PRICE: a value has more than 2 decimals, and no rounding is given",
            "DAY: a value is not a date in the format %dd/%mm/%yyyy",
        ],
    )


def test_a_reject_fails_the_run_unless_the_port_is_linked():
    result = run_stage(ColumnImport(column="LINE", columns={"N": "int"}), [{"LINE": "1"}, {"LINE": "x"}])
    assert result.record.status == "failed"


def test_a_delimiter_of_several_characters():
    options = {"delimiter": "||", "quote": "none", "keep_column": True}
    found, _ = split(['"a|b||c|', "||"], columns={"A": "string", "B": "string"}, **options)
    assert found == [('"a|b||c|', '"a|b', "c|"), ("||", None, None)]


def test_fixed_widths_count_characters():
    columns = {"CITY": {"width": 6}, "QTY": {"type": "int", "width": 3}}
    found, reasons = split(["Köln  007", " " * 9, "Bonn  1"], columns=columns)
    assert (found, reasons) == ([("Köln", 7), (None, None)], ["line is not 9 characters long"])


def test_what_pythons_csv_writes_is_read_back():
    draw = random.Random(1)
    records = [
        tuple("".join(draw.choices('a\t"\\\n é', k=draw.randint(1, 5))) for _ in "ab") for _ in range(200)
    ]
    records.append(('"x' * 50_000, "y" * 100_000))

    def line(record):
        text = io.StringIO()
        csv.writer(text, delimiter="\t").writerow(record)
        return text.getvalue().removesuffix("\r\n")

    assert split(map(line, records), delimiter="tab", columns={"A": "string", "B": "string"}) == (records, [])


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"column": "N"}, "N is int, not string"),
        ({"columns": {"n": "int"}}, "there is a column N already"),
        ({"columns": {"A": {"width": 1}, "B": "int"}}, "B has no width"),
        ({"columns": {"A": {"width": 1}}, "delimiter": ";"}, "text of fixed width has no delimiter"),
        ({"columns": {"A": {"format": "%yyyy"}}}, "format is for a date, time or timestamp"),
        ({"delimiter": "none"}, "the delimiter is empty"),
        ({"delimiter": '"'}, "the quote is part of the delimiter"),
    ],
)
def test_faults(options, fault):
    stage = ColumnImport(from_="given", **{"column": "LINE", "columns": {"A": "int"}} | options)
    assert faults(stage, given="LINE N:int") == [fault]
