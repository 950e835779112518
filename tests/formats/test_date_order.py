from datetime import date

import pytest

from stages.model.errors import RunError

DAYS = {"columns": {"d": "date"}}


@pytest.mark.parametrize("sizes", [(None, 1 << 20), (12, 12)])
@pytest.mark.parametrize("type_", ["date", "timestamp"])
def test_both_orders_in_a_file_fail_at_the_first_of_each(read_flat, sizes, type_):
    content = "d\n2024-01-01\n2024-01-01\n01/13/2024\n\n13.01.2024\n14/01/2024\n01/14/2024\n"
    message = r"(?s)d has .* day first \(\S+ line 6\) and .* month first \(\S+ line 4\).*format"
    with pytest.raises(RunError, match=message):
        read_flat(content, sizes, columns={"d": type_})


@pytest.mark.parametrize("sizes", [(None, 1 << 20), (1, 1 << 20)])
def test_files_must_agree(read_flat, sizes):
    with pytest.raises(RunError, match=r"a.csv: line 2.*b.csv: line 2"):
        read_flat({"a.csv": "d\n13/01/2024\n", "b.csv": "d\n01/13/2024\n"}, sizes, **DAYS)


def test_one_order_goes_with_spellings_that_show_none(read_flat):
    read = read_flat("d\n13/01/2024\n2024-01-13\nJan 13 2024\n05/05/2024\n02/30/2024\n", **DAYS)
    assert read.values == [(date(2024, 1, 13),)] * 3 + [(date(2024, 5, 5),)]
    assert list(read.reasons) == [6]


def test_each_column_has_its_own_order(read_flat):
    read = read_flat("d,e\n13/01/2024,01/13/2024\n", columns={"d": "date", "e": "date"})
    assert read.values == [(date(2024, 1, 13),) * 2]


def test_with_a_format_the_other_order_is_a_reject(read_flat):
    read = read_flat("d\n13/01/2024\n01/13/2024\n", columns={"d": {"type": "date", "format": "%d/%m/%yyyy"}})
    assert (read.values, list(read.reasons)) == ([(date(2024, 1, 13),)], [3])


@pytest.mark.parametrize("stretch", [1 << 20, 2])
def test_json_documents_must_agree(read_json, stretch):
    text = '{"l":["13/01/2024"]}\n{"l":[\n"01/13/2024"]}'
    with pytest.raises(RunError, match=r"l has .*in.json: line 1.*in.json: line 3"):
        read_json(text, explode="l", columns={"D": {"path": "l", "type": "date"}}, stretch=stretch)


def test_json_in_a_column_must_agree(project):
    project.write("in.csv", 'j\n{"d":"13/01/2024"}\n{"d":"01/13/2024"}\n')
    record = project.run("""
        stages:
          raw: {type: SequentialFile, path: in.csv}
          flat: {type: JsonFlatten, from: raw, column: j, columns: {d: {type: date}}}
          out: {type: SequentialFile, from: flat, path: out.csv}
    """)
    assert record.error.message == "d has dates with the day first and dates with the month first"
