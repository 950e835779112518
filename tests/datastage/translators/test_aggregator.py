from tests.support._designs import keys, middle, through
from tests.support.exports import tree


def test_an_aggregator_names_and_types_its_results_as_its_link_does(imported):
    reduce = tree("reduce", ("QTY", {"sum": "total", "max": "most", "mean": "unused"}))
    columns = "CITY; SOLD decimal(9,1) = Sum(a.QTY); most double? = Max(a.QTY)"
    job = through("PxAggregator", keys("CITY") | {"selection": "reduce", "reduce": reduce}, columns)
    assert middle(imported, job) == {
        "it": {
            "type": "Aggregator",
            "from": "a",
            "keys": ["CITY"],
            "null_as_zero": "true",
            "columns": {
                "SOLD": {"value": "sum(QTY)", "type": "decimal(9,1)", "truncate": "true"},
                "most": {"value": "max(QTY)", "type": "double"},
            },
        }
    }
