"""Short ways to write the cases of a stage."""

from stages.graph.checks import check_job
from stages.graph.job import Job
from stages.library.data_set import DataSet
from stages.testing import Fixture, run_job


def rows(columns, *values):
    """A fixture whose columns are written as `ID:int NAME`."""
    return Fixture(list(values), dict((*each.split(":"), "string")[:2] for each in columns.split()))


def _job(stages, given):
    sources = {name: DataSet(path="unread", columns=fixture.columns) for name, fixture in given.items()}
    return Job("test", {**sources, **stages})


def run(stages, at=None, **given):
    return run_job(_job(stages, given), given, at=at)


def faults(stage, **columns):
    """What `check` says of a stage whose inputs have these columns."""
    job = _job({"it": stage}, {name: rows(text) for name, text in columns.items()})
    return [fault.message.removeprefix("it: ") for fault in check_job(job)]


def values(result, link=""):
    """A link's rows as tuples, without the columns that a side port adds."""
    return [tuple(v for name, v in row.items() if name[0] != "_") for row in result.rows(link)]


def column(result, link, name):
    return [row[name] for row in result.rows(link)]
