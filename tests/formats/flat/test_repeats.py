import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stages.model.errors import RunError

SIZES = [(None, 1 << 20), (3, 2)]
ROWS = [("1", "Oslo"), ("2", "Riga")]
PLACED = {"id": {"width": 3}, "town": {"width": 4}}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,town\n1,Oslo\nid,town\n2,Riga\n", {}),
        ("id,town\n1,Oslo\n2,Riga\nid,town", {}),
        ("\ufeffid,town\n1,Oslo\n\ufeffid,town\r\n2,Riga\r\n", {}),
        ('id;town\n1;Oslo\n\ufeff"ID";"Town"\n2;Riga\n', {}),
        ('"id","town"\n1,Oslo\n id , town\n2,Riga\n', {}),
        ('id,"to\nwn"\n1,Oslo\nid,"to\nwn"\n2,Riga\n', {}),
        ("id,town;\n1,Oslo;\nID,town;\n2,Riga;\n", {"final_delimiter": ";"}),
        (",id,town\n0,1,Oslo\n,ID,town\n0,2,Riga\n", {"columns": ["id", "town"]}),
        ("n,place\n1,Oslo\nn,place\n2,Riga\n", {"columns": ["id", "town"], "header": "skip"}),
        ("id town\n1  Oslo\nid town\n2  Riga\n", {"columns": PLACED}),
        ("id,town\n1,Oslo\n".encode("utf-16") + "id,town\n2,Riga\n".encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_joined_exports_read_like_one_file(read_flat, content, options):
    for sizes in SIZES:
        read = read_flat(content, sizes, **options)
        assert (read.values, read.rejects, read.findings.warnings) == (ROWS, [], [])
        assert read.findings.tallies == {"repeated headers skipped": 1}


def test_the_lines_above_the_header_may_come_again_too(read_flat):
    files = {f"{n}.csv": f"Towns {n},\n\nid,town\n1,Oslo\nTowns {n},\n\nid,town\n2,Riga\n" for n in "ab"}
    read = read_flat(files, columns=["id", "town"])
    assert (read.values, read.findings.tallies["repeated titles skipped"]) == (ROWS * 2, 2)


def test_a_repeated_header_is_no_reject_and_is_not_numbered_or_in_the_trailer_s_count(read_flat):
    columns = {"id": "int", "n": {"generated": "row_number"}, "_line": None}
    trailer = {"pattern": r"T,(?P<count>\d+)"}
    read = read_flat("id,town\n1,Oslo\nid,town\n2,Riga\nT,2\n", columns=columns, trailer=trailer)
    assert (read.values, read.rejects) == ([(1, 0, 2), (2, 1, 4)], [])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,town\nid,Oslo\nid,id\n", {}),
        ("0,1\n0,1\n1,0\n", {}),
        ("id,town\nid,town\n", {"header": False}),
        ("id,town\nid,town\ntown,id\n", {"repeated_header": "keep"}),
        ('status\nStatus\n"status"\n', {}),
    ],
)
def test_records_that_only_resemble_the_header_are_rows(read_flat, content, options):
    read = read_flat(content, **options)
    assert (len(read.values), read.findings.tallies) == (2, {})


def test_a_header_in_another_order_fails_at_its_line(read_flat):
    for sizes in SIZES:
        with pytest.raises(RunError, match=r"line 3: the header comes again, .* another order"):
            read_flat("id,town\n1,Oslo\nTown,id\nRiga,2\n", sizes)


def test_with_one_column_it_could_be_a_value_so_the_run_asks(read_flat):
    with pytest.raises(RunError, match=r"line 3: the file has one column"):
        read_flat("word\nant\nword\n")
    assert read_flat("word\nant\nword\n", repeated_header="skip").values == [("ant",)]
    assert read_flat("word\nant\nword\n", repeated_header="keep").values == [("ant",), ("word",)]


@settings(max_examples=60)
@given(st.data(), st.sampled_from([["a"], ["a", "b"], ["a", "b;c"], ["a b", "c", "d"]]))
def test_a_written_row_that_spells_the_header_reads_back(read_flat, write_flat, data, names):
    value = st.sampled_from([*names, *map(str.upper, names), f" {names[0]}"])
    rows = [tuple(names), *data.draw(st.lists(st.tuples(*[value] * len(names)), max_size=4))]
    assert read_flat(write_flat(rows, dict.fromkeys(names, "string"))).values == rows
