"""Small DataStage jobs round one stage, which is named `it`."""

from tests.support.exports import Design, tree

SALES = "ID integer; CITY varchar(9); QTY integer? {null_field=''}"


def through(type_, properties=None, columns=SALES, *, given=SALES, link_meta=None, **more):
    """A file, one stage named `it`, and a data set."""
    job = Design().source("a", "a.txt").stage("it", type_, properties, **more)
    job.stage("z", "PxDataSet", pin={"dataset": "z.ds"})
    return job.link("a", "it", given, meta=link_meta).link("it", "z", columns)


def middle(imported, job):
    """The stages between the sources and the targets."""
    stages = imported(job).stages
    return {name: options for name, options in stages.items() if "path" not in options}


def keys(*entries):
    return {"key": tree("key", *entries)}


def pair(type_, settings, columns, right="ID integer; CITY; RATE integer", **right_link):
    job = Design().source("a", "a.txt").source("b", "b.txt").stage("it", type_, settings)
    job.stage("z", "PxDataSet", pin={"dataset": "z.ds"})
    return job.link("a", "it", SALES).link("b", "it", right, **right_link).link("it", "z", columns)


def fan(type_, properties, parameters=()):
    job = (
        Design(parameters=parameters)
        .source("a", "a.txt")
        .stage("it", type_, properties)
        .link("a", "it", SALES)
    )
    for name in ("one", "two", "rest"):
        job.stage(f"{name}_peek", "PxPeek").link("it", f"{name}_peek", SALES, name=name)
    return job
