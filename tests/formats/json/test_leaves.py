import json

import pytest

from stages.model.errors import RunError


@pytest.mark.parametrize("stretch", [1 << 20, 3])
def test_every_leaf_becomes_a_column(read_json, stretch):
    text = '{"t":1.10,"m":null,"b":[{"p":{"x":1}},{"q":true}],"tags":[1, 2]}\n{"m":{"n":"x"},"e":{}}'
    read = read_json(text, explode="b", stretch=stretch)
    nothing = dict.fromkeys(["t", "b_p_x", "b_q", "tags", "m_n", "e"])
    assert read.rows == [
        nothing | {"t": "1.10", "b_p_x": "1", "tags": "[1,2]"},
        nothing | {"t": "1.10", "b_q": "true", "tags": "[1,2]"},
        nothing | {"m_n": "x", "e": "{}"},
    ]
    assert not read.warnings


def test_a_path_with_several_shapes_is_kept_whole(read_json):
    assert read_json('{"u":"bob"}\n{"u":{"name":"al"}}').rows == [{"u": '"bob"'}, {"u": '{"name":"al"}'}]


@pytest.mark.parametrize("text", ['{"e":"trade","E":170}', '{"a":{"b":1}}\n{"a_b":2}'])
def test_colliding_names_are_refused(read_json, text):
    with pytest.raises(RunError, match="would both be the column"):
        read_json(text)


def test_arrays_side_by_side_are_refused(read_json):
    with pytest.raises(RunError, match="asks does not lie inside"):
        read_json('{"bids":[1,2],"asks":[3,4,5]}', explode=["bids", "asks"])


def test_keys_that_are_data_meet_a_limit(read_json):
    with pytest.raises(RunError, match="more than 2,000 different leaves"):
        read_json(json.dumps({str(n): n for n in range(5000)}))


def test_a_document_that_is_too_deep_gives_no_columns(read_json):
    read = read_json('{"a":1}\n' + '{"d":' * 300 + "1" + "}" * 300)
    assert read.rows == [{"a": "1"}]
    assert len(read.rejects) == 1
