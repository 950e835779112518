from tests.support._designs import middle
from tests.support.exports import Design, tree


def test_generators_checksum_and_surrogate_key(imported):
    job = Design().stage("rows", "PxRowGenerator", pin={"records": "3"}).stage("peek", "PxPeek")
    job.stage("more", "PxColumnGenerator", {"schema": tree("schema", "KIND")})
    job.stage("sum", "PxChecksum", {"comp_mode": "keepcol", "keepcol": tree("keepcol", "ID")})
    job.stage("key", "PxSurrogateKeyGenerator", {"output_key": "SK", "start_value": "5"})
    job.link("rows", "more", "ID integer {cycle={init=10, incr=partcount}}; DAY date {cycle={limit=31}}")
    job.link("more", "sum", "ID integer; KIND varchar {cycle={value='a,}', value='b'}} = Generate(KIND)")
    job.link("sum", "key", "ID integer; Checksum = Checksum()").link(
        "key", "peek", "SK bigint = SurrogateKey()"
    )
    stages = middle(imported, job)
    assert stages["rows"]["columns"] == {
        "ID": {"type": "int", "start": "10"},
        "DAY": {"type": "date", "limit": "1960-02-01"},
    }
    assert stages["more"]["columns"] == {"KIND": {"type": "string", "values": ["a,}", "b"]}}
    assert (stages["sum"]["columns"], stages["sum"]["escape"], stages["key"]["start"]) == (
        ["ID"],
        "false",
        "5",
    )
