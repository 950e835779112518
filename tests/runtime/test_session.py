import logging

import pytest

JOB = """
stages:
  rows: {type: RowGenerator, rows: 3, columns: {N: int}}
  gate:
    type: QualityCheck
    from: rows
    rules:
      - assertion: braces = 3
        query: "SELECT count(*) FROM input WHERE '{rows}{' = concat('{', 'rows}', '{')"
"""


@pytest.mark.spark35
def test_a_run_leaves_a_shared_session_as_it_found_it(project, spark):
    def state():
        loggers = logging.root.manager.loggerDict.items()
        silenced = {name: len(logger.filters) for name, logger in loggers if getattr(logger, "filters", None)}
        return sorted(map(tuple, spark.sql("SET").collect())), spark.sql("SHOW VIEWS").count(), silenced

    before = state()
    assert project.run(JOB).checks[0].status == "pass"
    assert state() == before
