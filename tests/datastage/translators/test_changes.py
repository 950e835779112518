import pytest

from tests.support._designs import SALES, keys, middle, pair, through
from tests.support.exports import tree


def test_change_capture_takes_before_from_its_first_link(imported):
    properties = keys("ID") | {
        "value": tree("value", "QTY"),
        "keepCopy\\dropCopy": "keepCopy",
        "editCode": "7",
    }
    job = pair("PxChangeCapture", properties, f"{SALES}; change_code integer = ChangeCode()", SALES)
    assert middle(imported, job)["it"] == {
        "type": "ChangeCapture",
        "from": "b",
        "before": "a",
        "keys": ["ID"],
        "values": ["QTY"],
        "codes": {"edit": "7"},
        "keep": ["insert", "delete", "edit", "copy"],
        "repeated_keys": "pair",
    }
    job = pair("PxChangeApply", keys("ID"), SALES, f"{SALES}; change_code integer")
    assert middle(imported, job)["it"]["before"] == "a"


@pytest.mark.parametrize(("column", "noted"), [("CITY", False), ("ID", True)])
def test_a_checksum_of_anything_but_text_is_noted(imported, column, noted):
    job = through("PxChecksum", {"comp_mode": "keepcol", "keepcol": tree("keepcol", column)})
    assert any("other checksums" in note for note in imported(job).notes) == noted
