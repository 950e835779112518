import json

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from tests.support.checkout import ROOT


@pytest.fixture
def validator(project):
    schema = json.loads(project.cli("schema").out)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_every_example_fits_the_schema(validator):
    files = sorted(ROOT.glob("*/*/job.yml"))
    assert files
    for file in files:
        assert [error.message for error in validator.iter_errors(YAML(typ="safe").load(file))] == [], file


@pytest.mark.parametrize(
    "stage", [{"type": "Tabel"}, {"type": "Table", "mod": "append"}, {"type": "Table", "mode": "add"}]
)
def test_mistakes_do_not(validator, stage):
    assert not validator.is_valid({"stages": {"it": stage}})
