"""JsonFlatten on a column of a link: the Spark side of `stages.formats.json.cells`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from stages.formats.date_order import check_date_orders
from stages.formats.json.cells import NOTE, PLACE, REASON, CellFlattener, CellSurvey, given, made, read_notes
from stages.model.columns import ORDER, Columns, Field
from stages.model.lazy import F
from stages.model.rows import MAIN, Rows, col, reordered

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

    from stages.formats.json.leaves import Shapes
    from stages.formats.json.path import Path
    from stages.formats.json.rows import Flattener
    from stages.model.context import Context


def as_text(columns: Columns, json: str) -> Columns:
    """The columns of a rejected row. Its JSON is a string, as it may be broken."""
    return columns.plus([Field(columns[json].name)])


@dataclass(frozen=True)
class JsonCells:
    rows: Rows
    column: str
    context: Context

    def survey(self, explode: tuple[Path, ...]) -> Shapes:
        cells = self.rows.frame.select(self.rows.col(self.column).alias("json"))
        noted = cells.mapInArrow(CellSurvey(explode), f"{NOTE} string")
        return CellSurvey.shapes(*self.context.measure(noted, [F.collect_list(NOTE)]))

    def flatten(self, flattener: Flattener, keep: Sequence[str]) -> Mapping[str, DataFrame | Rows]:
        inputs, kept, context = self.rows.stored, self.rows.columns.only(keep), self.context
        columns = Columns([*kept, *flattener.fields])
        position = {name: index for index, name in enumerate(inputs.names)}
        carried = frozenset(position[name] for name in (*kept.names, ORDER) if name in position)
        work = CellFlattener(flattener, inputs, position[inputs[self.column].name], carried)
        # mapInArrow cannot take a name that holds a dot.
        renamed = self.rows.frame.select(*(col(name).alias(given(index)) for name, index in position.items()))
        mixed = context.settle(renamed.mapInArrow(work, work.columns.ddl))
        notes, rejects = context.measure(mixed.frame, [F.collect_list(NOTE), F.count(REASON)])
        self._report(flattener, notes)

        def port(where: Column, values: list[Column]) -> DataFrame:
            frame = mixed.frame.where(where)
            if not self.rows.ordered:
                return frame.select(*values)
            return reordered(frame, col(given(position[ORDER])), col(PLACE)).select(*values, ORDER)

        passed = {name: col(given(index)).alias(name) for name, index in position.items()}
        values = [col(made(index)).alias(field.name) for index, field in enumerate(flattener.fields)]
        is_row = col(REASON).isNull() & col(NOTE).isNull()
        main = port(is_row, [*(passed[name] for name in kept.names), *values])
        if not self.rows.ordered:
            count = mixed.count - len(notes) - rejects
            outputs: dict[str, Any] = {MAIN: Rows(columns, count, False, self.rows.spark, lazy=main)}
        else:
            outputs = {MAIN: replace(context.settle(main), columns=columns)}
        if rejects:
            row = [passed[name] for name in self.rows.columns.without(["_reason"]).names]
            outputs["rejects"] = port(col(REASON).isNotNull(), [col(REASON).alias("_reason"), *row])
        return outputs

    def _report(self, flattener: Flattener, notes: Sequence[str]) -> None:
        total: Counter[Any] = Counter()
        for note in read_notes(notes):
            total.update(note)
        check_date_orders(total)
        for what, count in flattener.tallies(total).items():
            self.context.tally(what, count)
        for warning in flattener.warnings(total):
            self.context.warn(warning)
