import random

from stages.library.change_apply import ChangeApply
from stages.library.change_capture import ChangeCapture
from tests.support.stage_cases import faults, rows, run, values

LINKS = {"before": "old", "keys": "ID"}


def test_applying_the_changes_gives_the_new_rows():
    draw = random.Random(2)
    old, new = ([(key, draw.choice(["a", "", None])) for key in draw.sample(range(60), 40)] for _ in "12")
    stages = {"changes": ChangeCapture(from_="new", **LINKS), "it": ChangeApply(from_="changes", **LINKS)}
    result = run(stages, old=rows("ID:int V", *old), new=rows("ID:bigint V", *new))
    assert values(result, "it") == sorted(new)
    assert values(result, "it.deleted") == sorted(row for row in old if row[0] not in dict(new))


def test_changes_that_do_not_fit_fail_or_warn():
    stages = {mode: ChangeApply(from_="changes", mismatches=mode, **LINKS) for mode in ("warn", "fail")}
    changes = rows("ID:int V change_code:int", (1, "new", 1), (2, "edit", 3), (3, "gone", 2))
    result = run(stages, old=rows("ID:int V", (1, "old")), changes=changes)
    assert values(result, "warn") == [(1, "new"), (1, "old"), (2, "edit")]
    assert "warn: a change has a key that does not exist: 2 rows" in result.record.warnings
    assert result.record.error.message == "an insert has a key that exists: 1 row"


def test_faults():
    assert faults(ChangeApply(from_="new", **LINKS), old="ID", new="ID") == ["new has no column change_code"]
