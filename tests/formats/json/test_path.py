import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.formats.json.path import parse_path, spell


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("$", ()),
        ("$.a", ("a",)),
        ("$ref", ("$ref",)),
        ("[1]", (1,)),
        ("unit price.net", ("unit price", "net")),
        ("geometry.coordinates[0][12]", ("geometry", "coordinates", 0, 12)),
        ("""a["b.c"]['d[']."e.f".0""", ("a", "b.c", "d[", "e.f", "0")),
    ],
)
def test_paths_are_read(text, steps):
    assert parse_path(text) == steps


@pytest.mark.parametrize("text", ["", "a..b", "a.", "a[-1]", "a[", "a[*].b", "a[].b", 'a["b]'])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match=r"not a path|under explode"):
        parse_path(text)


@given(st.lists(st.text('a.$[]"\\ é', max_size=3) | st.integers(0, 99), max_size=4))
def test_a_spelled_path_reads_back(steps):
    assert parse_path(spell(tuple(steps))) == tuple(steps)
