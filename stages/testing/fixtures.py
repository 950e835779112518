"""Rows written in a test, as typed columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from stages.formats.values import ValueOptions, from_text
from stages.model.columns import Columns, Field
from stages.model.errors import RunError, UsageError, suggest
from stages.model.lazy import pa

Row = Mapping[str, Any] | Sequence[Any]

_TYPES = {
    bool: "boolean",
    int: "bigint",
    float: "double",
    datetime: "timestamp",
    date: "date",
    time: "time",
    bytes: "binary",
}


@dataclass(frozen=True)
class Fixture:
    """Rows as mappings, in which an absent column is NULL, or as sequences in the order of `columns`."""

    rows: Sequence[Row]
    columns: Mapping[str, str] | None = None
    """Each column's type. The default is what the source declares, or else what the Python values are."""

    def fields(self, declared: Columns | None = None) -> Columns:
        if self.columns is not None:
            return Columns.of(self.columns)
        if declared is not None:
            return declared
        if not self.rows or not all(isinstance(row, Mapping) for row in self.rows):
            raise UsageError(
                "these rows do not name their columns", "give `columns`, or each row as a mapping"
            )
        names = list({name.lower(): name for row in self.rows for name in row}.values())
        return Columns(map(_guess, names, self._values(Columns(map(Field, names)))))

    def table(self, columns: Columns) -> pa.Table:
        return pa.table(list(map(_array, columns, self._values(columns))), schema=columns.arrow)

    def _values(self, columns: Columns) -> list[list[Any]]:
        values: list[list[Any]] = [[] for _ in columns]
        for number, row in enumerate(self.rows, 1):
            if isinstance(row, Mapping):
                if unknown := [name for name in row if name not in columns]:
                    fix = suggest(unknown[0], columns.names)
                    raise UsageError(f"row {number} has an unknown column {unknown[0]}", fix)
                folded = {name.lower(): value for name, value in row.items()}
                row = [folded.get(name.lower()) for name in columns.names]
            if len(row) != len(columns):
                raise UsageError(
                    f"row {number} has {len(row)} values", f"the columns are {', '.join(columns.names)}"
                )
            for column, value in zip(values, row, strict=True):
                column.append(value)
        return values


def _guess(name: str, values: list[Any]) -> Field:
    present = [value for value in values if value is not None]
    if present and all(isinstance(value, Decimal) for value in present):
        return Field(name, f"decimal(38,{max(0, *(-value.as_tuple().exponent for value in present))})")
    kinds = {_TYPES.get(type(value), "string") for value in present}
    if kinds == {"bigint", "double"}:
        return Field(name, "double")
    return Field(name, kinds.pop() if len(kinds) == 1 else "string")


def _text(value: Any) -> str | None:
    if value is None:
        return None
    return value.hex() if isinstance(value, bytes) else str(value)


def _array(field: Field, values: list[Any]) -> pa.Array:
    """Through text, so that a value is held to its type as strictly as one in a file."""
    text = pa.array(map(_text, values), pa.string())
    if field.type == "string":
        return text
    try:
        typed = from_text(text, ValueOptions(type=field.type))
    except RunError as error:
        raise UsageError(f"{field.name}: {error.message}", "write dates as 2024-03-01") from None
    for number, reason in enumerate([] if typed.reasons is None else typed.reasons.to_pylist(), 1):
        if reason:
            raise UsageError(f"row {number}: {field.name}: {reason}")
    return typed.values
