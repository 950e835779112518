from tests.support._designs import middle, pair


def test_a_lookup_computes_its_key_and_takes_a_column_of_a_name_that_is_taken(imported):
    reference = {
        "end": {"LinkType": "2", "LookupFail": "continue"},
        "properties": {"allow_dups": "allow_dups"},
    }
    job = pair("PxLookup", {}, "ID integer; CITY = b.CITY", "NO integer <- a.ID + 1; CITY", **reference)
    job.stages["it"].attributes["InputPins"] = "|".join(
        job.stages["it"].attributes["InputPins"].split("|")[::-1]
    )
    stages = middle(imported, job)
    assert stages["it_keys"]["columns"] == {"b_NO": "ID + 1"}
    assert stages["it"]["references"] == [
        {
            "from": "b",
            "keys": {"b_NO": "NO"},
            "on_no_match": "continue",
            "multiple": "true",
            "columns": {"b_CITY": "CITY"},
            "fill": {"b_CITY": ""},
        }
    ]
    assert stages["it_columns"]["columns"] == ["ID", {"CITY": "b_CITY"}]
