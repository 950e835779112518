import re
import textwrap

import pytest

from stages.graph.environment import load_environment
from stages.model.errors import JobError
from tests.test_docs import ROOT, blocks


@pytest.mark.parametrize("conf", blocks("yaml", r"^(connections|lineage):"))
def test_the_manuals_conf_files_load(project, conf):
    project.write("conf/prod.yml", conf)
    environment = load_environment(str(project.root), "prod")
    assert environment.connections or environment.settings.lineage


@pytest.mark.parametrize(
    ("page", "source"), [("jdbc", ""), ("snowflake", "orders: {type: SequentialFile, path: in.csv}\n")]
)
def test_a_databases_example_passes_its_check_on_that_database(project, page, source):
    conf, stage, *_ = re.findall(r"```yaml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    project.write("conf/local.yml", conf)
    assert project.faults("stages:\n" + textwrap.indent(source + stage, "  ")) == []


def test_a_key_that_is_not_allowed_is_an_unknown_option_and_its_value_is_not_shown(project):
    project.write(
        "conf/local.yml", "connections: {c: {type: snowflake, name: n, options: {sfPassword: hunter2}}}"
    )
    with pytest.raises(JobError) as caught:
        load_environment(str(project.root))
    (fault,) = caught.value.faults
    assert fault.message == "c: unknown option sfPassword"
    assert "hunter2" not in str(fault)
