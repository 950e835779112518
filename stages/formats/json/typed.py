"""The text of JSON values as a column's type. Strings are read as a flat file's fields are."""

from __future__ import annotations

from stages.formats.arrays import Vector
from stages.formats.numbers import written_out
from stages.formats.values import Typed, ValueOptions, from_text
from stages.model.lazy import pa, pc


def from_json(text: pa.Array, unquoted: Vector, options: ValueOptions) -> Typed:
    """`unquoted` flags the values that were not strings."""
    if options.type == "variant":  # It is known to be JSON already.
        return from_text(text, options.model_copy(update={"type": "string"}))
    if options.type in ("int", "bigint") and (plain := written_out(text)) is not text:
        # JSON has one kind of number, so 1e2 is as whole as 100.
        text = pc.if_else(unquoted, plain, text)
    if not (options.field.numeric and (options.decimal_separator or options.thousands_separator)):
        return from_text(text, options)
    # A JSON number has its point, whatever separators the strings have.
    pointed = options.model_copy(update={"decimal_separator": None, "thousands_separator": None})
    numbers, strings = from_text(text, pointed), from_text(text, options)
    reasons = [pa.scalar(None, pa.string()) if t.reasons is None else t.reasons for t in (numbers, strings)]
    return Typed(pc.if_else(unquoted, numbers.values, strings.values), pc.if_else(unquoted, *reasons))
