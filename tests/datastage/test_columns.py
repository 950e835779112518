import pytest

from tests.support._designs import through


@pytest.mark.parametrize(
    ("column", "attribute", "value", "reason"),
    [
        ("X decimal(9,2)", "Precision", "abc", "the Precision of X is not a whole number"),
        ("X varchar(9)", "Precision", "-1", "the Precision of X is not a whole number"),
        ("X decimal(9,2)", "Scale", "2.0", "the Scale of X is not a whole number"),
        ("X integer", "Nullable", "yes", "the Nullable of X is not a whole number"),
        ("X decimal(9,2)", "Scale", "10", "the Scale of X is more than its 9 digits"),
    ],
)
def test_a_column_whose_size_cannot_be_read_blocks_its_stage(imported, column, attribute, value, reason):
    job = through("PxCopy", columns=column, given=column)
    job.links[0][0].collections["Columns"][0][attribute] = value
    assert imported(job).unsupported == [f"a: {reason}; correct it, and import again"]


def test_so_does_a_variable(imported):
    variable = {"Name": "svRate", "SqlType": "3", "Precision": "9", "ColScale": "two", "Expression": "1.5"}
    [blocker] = imported(through("CTransformerStage", lists={"StageVars": [variable]})).unsupported
    assert blocker.startswith("it: the ColScale of svRate is not a whole number")


def test_spaces_round_a_size_are_ignored(imported):
    job = through("PxCopy", columns="X decimal(9,2)", given="X decimal(9,2)")
    job.links[0][0].collections["Columns"][0] |= {"Precision": " 9", "Scale": "2 "}
    assert imported(job).stages["a"]["columns"]["X"]["type"] == "decimal(9,2)"
