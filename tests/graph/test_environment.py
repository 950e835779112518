import pytest

from stages.graph.environment import load_environment
from stages.model.errors import JobError


def test_a_key_that_is_not_allowed_is_an_unknown_option_and_its_value_is_not_shown(project):
    project.write(
        "conf/local.yml", "connections: {c: {type: snowflake, name: n, options: {sfPassword: hunter2}}}"
    )
    with pytest.raises(JobError) as caught:
        load_environment(str(project.root))
    (fault,) = caught.value.faults
    assert fault.message == "c: unknown option sfPassword"
    assert "hunter2" not in str(fault)
