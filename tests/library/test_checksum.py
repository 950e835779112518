import pytest

from stages.library.checksum import Checksum
from tests.support.stage_cases import column, rows, run


@pytest.mark.spark35
def test_the_hash_is_datastages_and_rows_that_differ_hash_apart():
    given = rows(
        "B a D:decimal(20,10) T:timestamp",
        ("x", "0402190691182", 0, "2024-03-31 02:15:00"),
        ("b", "a|", None, None),
        ("|b", "a", None, None),
        ("", None, None, None),
        (None, "", None, None),
    )
    stages = {
        "one": Checksum(from_="given", columns="A"),
        "rest": Checksum(from_="given", exclude=["b", "D", "T"]),
        "all": Checksum(from_="given", buffer="TEXT"),
        "plain": Checksum(from_="given", escape=False, algorithm="sha256"),
    }
    result = run(stages, given=given)
    assert column(result, "one", "Checksum")[0] == "11dab83edaf431c9db8fdd3c1e8459b1"
    assert column(result, "rest", "Checksum") == column(result, "one", "Checksum")
    assert column(result, "all", "TEXT")[0] == "0402190691182|x|0.0000000000|2024-03-31 02:15:00|"
    assert len(set(column(result, "all", "Checksum"))) == 5
    assert len(set(column(result, "plain", "Checksum"))) == 3
