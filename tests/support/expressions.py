"""Evaluates many expressions in one Spark query."""

from dataclasses import dataclass
from datetime import datetime
from types import SimpleNamespace

from stages.expressions.conversion import constant
from stages.expressions.options import Derivation
from stages.expressions.plan import Plan, literal, null
from stages.expressions.program import Program
from stages.expressions.syntax import parse
from stages.library._steps import computed
from stages.model.columns import Columns, quoted
from tests.support.running import spark_settings

AT = datetime(2024, 3, 5, 14, 30, 1, 250000)
HOSTILE = {"spark.sql.ansi.enabled": "false", "spark.sql.session.timeZone": "Europe/Berlin"}
STRICT = {"spark.sql.ansi.enabled": "true", "spark.sql.session.timeZone": "UTC"}


@dataclass(frozen=True)
class Unfit:
    """A misfit whose reason holds these words, and the value that it is given, if that matters."""

    words: str
    value: object = ...

    def __eq__(self, other):
        return isinstance(other, Unfit) and other.words in self.words and other.value in (..., self.value)


def evaluate(spark, expressions, types, rows, *, datastage=False, settings=STRICT):
    """For each row of texts, what each expression gives: its value as text, or `Unfit`.

    An expression may come with the options of its column, as `(text, options)`.
    """
    columns, plan = Columns.of(types), Plan(datastage, AT, "nightly")
    _, compiler = Program(plan, columns).compilers({})
    pairs = [(each, {}) if isinstance(each, str) else each for each in expressions]
    values = [compiler.shaped(parse(text), Derivation(**options)) for text, options in pairs]
    selected = []
    for index, value in enumerate(values):
        whens = "".join(f" WHEN {misfit.when} THEN {literal(misfit.reason)}" for misfit in value.misfits)
        selected += [f"{value} AS v{index}", f"CASE WHEN false THEN ''{whens} END AS m{index}"]
    with spark_settings(spark, settings):
        source = SimpleNamespace(frame=_frame(spark, columns, rows), count=len(rows))
        frame = computed(plan, source, None).selectExpr(*selected)
        assert [f.dataType.simpleString() for f in frame.schema][::2] == [v.field.spark_type for v in values]
        found = frame.selectExpr(*(f"try_cast({name} AS string)" for name in frame.columns)).collect()
    return [
        [Unfit(why, v) if why else v for v, why in zip(row[::2], row[1::2], strict=True)] for row in found
    ]


def _frame(spark, columns, rows):
    """Rows that the optimiser cannot fold into constants, so that generated code computes them."""
    cells = []
    for field, texts in zip(columns, zip(*rows, strict=True), strict=True):
        items = (null(field.type) if text is None else _cell(text, field) for text in texts)
        cells.append(f"array({', '.join(items)})[CAST(id AS int)] AS {quoted(field.name)}")
    return spark.range(0, len(rows), 1, 1).selectExpr(*cells)


def _cell(text, field):
    if field.type == "double":
        return f"CAST('{text}' AS double)"
    return f"X'{text}'" if field.type == "binary" else constant(text, field.type).sql
