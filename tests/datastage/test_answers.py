"""Imported jobs, run with no edit, give the bytes that DataStage's rules give."""

from tests.support.exports import Design, tree

QUOTED = "final_delim=end, delim=',', quote=double"
HEADER = {"firstLineColumnNames": "firstLineColumnNames"}


def test_files_are_read_by_position_converted_and_written_as_datastage_does(imported):
    job = Design().source("read", "C:\\in\\sales.txt", QUOTED, rejects="save", **HEADER).transformer("derive")
    job.target("write", "out.txt", QUOTED, **HEADER).target("unread", "unread.txt", QUOTED, **HEADER)
    job.link(
        "read",
        "derive",
        "ID integer; CITY varchar(4); STAMP; PRICE decimal(7,4); QTY integer? {null_field='-'}",
    )
    job.link("read", "unread", "rejected varbinary", name="bad", end={"LinkType": "3"})
    columns = "PRICE decimal(7,2) {quote=none}; ID integer {quote=none}; STAMP integer; QTY integer?"
    job.link("derive", "write", f"{columns}; EMPTY integer = If Len(Trim(read.CITY)) = 0 Then 1 Else 0; CITY")
    result = imported(job)
    record = result.run(
        sales="Number,Town,When,Cost,Count\r\n"
        '085,"Bergen",12120101003,2.5395,1\r\n'
        "2,,7,-450,2\r\n"
        "3,Oslo,7,1,-\r\n"
        "12120101003,Oslo,7,1,4\r\n"
        "\r\n"
        "6,Oslo,7,,1"
    )
    assert result.lines("out") == [
        '"PRICE","ID","STAMP","QTY","EMPTY","CITY"',
        ' 00002.53,85,"2147483647","1","0","Berg"',
        '-00450.00,2,"7","2","1",""',
    ]
    assert result.lines("unread") == ['"rejected"', '"12120101003,Oslo,7,1,4"', '""', '"6,Oslo,7,,1"']
    assert (record["status"], record["links"]["read.rejects"]) == ("warning", 3)
    assert record["warnings"] == [
        "read: 1 value of CITY was cut to fit",
        "read: 3 unreadable records were dropped",
        "derive: PRICE: a value has more than 2 decimals, and no rounding is given: 1 row",
        "derive: STAMP: a value is out of range for int: 1 row",
        "write_writable: QTY: a value is NULL: 1 row",
    ]


def test_the_largest_group_is_found_and_a_row_with_no_match_gets_zero(imported):
    job = Design(parameters=[("Skip", "9", "2")]).source("read", "sales.txt").stage("both", "PxCopy")
    total = {"selection": "reduce", "reduce": tree("reduce", ("QTY", {"sum": "TOTAL"}))}
    job.stage("totals", "PxAggregator", {"key": tree("key", "CITY")} | total)
    job.stage("ranked", "PxSort", {"key": tree("key", ("TOTAL", {"asc\\desc": "desc"}))})
    job.stage("passed", "PxCopy").stage("top", "PxHead", {"nrecs": "1"}).target("write", "out.txt")
    job.stage("joined", "PxJoin", {"key": tree("key", "CITY"), "operator": "leftouterjoin"})
    job.stage("kept", "PxFilter", {"where": tree("where", "QTY <> #Skip#")})
    sales, totals = "CITY; QTY integer", "CITY; TOTAL integer"
    job.link("read", "both", sales).link("both", "kept", sales).link("kept", "joined", sales)
    job.link("both", "totals", sales, name="all").link(
        "totals", "ranked", "CITY; TOTAL integer = Sum(all.QTY)"
    )
    job.link("ranked", "passed", totals).link("passed", "top", totals).link("top", "joined", totals)
    job.link("joined", "write", "BEST integer = top.TOTAL; CITY")
    result = imported(job)
    result.run("--param", "Skip=3", sales="Bern,4\nOslo,1\nOslo,2\nOslo,3\nRome,5\n")
    assert sorted(result.lines("out")) == ["0,Bern", "0,Rome", "6,Oslo", "6,Oslo"]


def test_after_a_sort_by_other_columns_only_adjacent_rows_are_duplicates(imported):
    job = (
        Design().source("read", "rows.txt", "delim=none, quote=none").target("write", "out.txt", "delim=none")
    )
    job.stage("sorted", "PxSort", {"key": tree("key", "N")}).stage(
        "once", "PxRemDup", {"key": tree("key", "K")}
    )
    for source, target in (("read", "sorted"), ("sorted", "once"), ("once", "write")):
        job.link(source, target, "K char(2); N char(1)")
    result = imported(job)
    result.run(rows=" a4\n a1\nb 3\n a2\n")
    assert result.lines("out") == [" a1", "b 3", " a4"]


def test_under_the_legacy_rule_a_row_that_computes_with_null_is_dropped_with_a_warning(imported):
    job = Design().source("read", "rows.txt").transformer("derive", meta={"OldNullHandling": "1"})
    job.target("write", "out.txt").link("read", "derive", "ID integer; QTY integer? {null_field='-'}")
    job.link("derive", "write", "ID integer", start={"Constraint": "read.QTY"})
    result = imported(job)
    record = result.run(rows="1,5\n2,-\n")
    assert (result.lines("out"), record["status"], record["links"]["derive.rejects"]) == (["1"], "warning", 1)


def test_only_the_first_line_is_a_header(imported):
    job = (
        Design().source("read", "rows.txt", **HEADER).target("write", "out.txt").link("read", "write", "A; B")
    )
    result = imported(job)
    result.run(rows="A,B\n1,2\nA,B\n")
    assert result.lines("out") == ["1,2", "A,B"]
