from tests.support._designs import middle, through
from tests.support.exports import tree


def test_modify_specifications(imported):
    specs = tree(
        "modifyspec",
        "DAY:date = date_from_string [%yyyy%mm%dd] (CITY)",
        "QTY = handle_null(QTY, -1); DROP ID",
    )
    stages = middle(imported, through("PxModify", {"modifyspec": specs}, "DAY date = -; QTY integer = -"))
    assert stages["it"]["columns"] == {
        "DAY": {"from": "CITY", "type": "date", "format": "%yyyy%mm%dd"},
        "QTY": {"if_null": "-1"},
    }
