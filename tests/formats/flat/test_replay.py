import pytest

from stages.formats.flat.options import FlatFormat
from stages.formats.flat.reading import SURROUNDINGS
from stages.formats.flat.replay import replay


@pytest.mark.parametrize("sizes", [(None, 1 << 20), (4, 2)])
def test_repaired_rejects_load_through_the_same_options(read_flat, sizes):
    options = {
        "columns": {"n": "int", "s": "string"},
        "encoding": "cp1252",
        "skip_lines": 1,
        "skip_trailer": 1,
        "trailer": {"pattern": r"T(?P<count>\d{4})"},
    }
    files = {
        "a.csv": 'Feed\nn,s\none,"€\nx"\n2,ok\n3,ok\nT0003\nBye\n'.encode("cp1252"),
        "b.csv": b"Feed\ns;n\ny,z;one\nT0001\nBye\n",
    }
    rejects = read_flat(files, sizes, **options).rejects
    data = replay(FlatFormat(**options), [(reject[SURROUNDINGS], reject["_record"]) for reject in rejects])
    assert data.decode("cp1252") == 'Feed\nn,s\none,"€\nx"\n"one","y,z"\nT0002\nBye\n'
    assert read_flat(data.replace(b"one", b"1"), **options).values == [(1, "€\nx"), (1, "y,z")]
