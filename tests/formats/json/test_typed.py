import pytest


def test_a_whole_number_may_have_an_exponent(read_json):
    text = '[{"v":1e2},{"v":-1.5E+1},{"v":1200e-2},{"v":9.007199254740993e15},{"v":null},{"v":7}]'
    read = read_json(text, columns={"v": {"type": "bigint"}})
    assert read.values == [(100,), (-15,), (12,), (9007199254740993,), (None,), (7,)]


@pytest.mark.parametrize(
    ("value", "type_", "reason"),
    [
        ("1e-2", "int", "is not a whole number"),
        ("1e10", "int", "is out of range for int"),
        ("1e999", "bigint", "is out of range for bigint"),
        ("1e999", "double", "is out of range for double"),
        ("-1e99999", "double", "is out of range for double"),
        ("1e999", "decimal(9,2)", "is out of range for decimal(9,2)"),
        ("1e-999", "double", "is too close to zero for a double"),
        ("1e-3", "decimal(9,2)", "has more than 2 decimals"),
        ('"1e2"', "int", "has an exponent, which may hide lost digits"),
        ("true", "int", "is not a number"),
        ('"2024-01-31T10:00:00.123456789Z"', "timestamp", "has digits beyond the microsecond"),
        ('"2024-01-31T10:00:00.123456789Z"', "date", "has a time of day"),
        ('"2024-02-31T10:00:00.123456789Z"', "timestamp", "is not a timestamp"),
    ],
)
def test_a_reject_gives_the_true_reason(read_json, value, type_, reason):
    [reject] = read_json(f'{{"v":{value}}}', columns={"v": {"type": type_}}).rejects
    assert reject["_reason"].startswith(f"v: {reason}")
