"""Snowflake's types as ours, and ours as Snowflake's."""

from __future__ import annotations

from dataclasses import replace

from stages.model.columns import Field
from stages.stores.sql.wire import SqlColumn, fill, fits_fraction

_CREATED = {
    "string": "TEXT",
    "double": "REAL",
    "timestamp": "TIMESTAMP_NTZ",
}
_FORMATS = {"date": "YYYY-MM-DD", "time": "HH24:MI:SS.FF9", "timestamp": "YYYY-MM-DD HH24:MI:SS.FF9"}
_UNLIMITED = {"TEXT": 16_777_216, "BINARY": 8_388_608}
"""Lengths from which a column counts as having none."""
_JSON = ("VARIANT", "OBJECT", "ARRAY", "MAP")


def new_column(field: Field) -> SqlColumn:
    if field.digits:
        return column(field.name, "FIXED", None, *field.digits)
    return column(field.name, _CREATED.get(field.type, field.type.upper()), None, None, 9)


def column(name: str, kind: str, length: int | None, precision: int | None, scale: int | None) -> SqlColumn:
    """From the description of a result, in which NUMBER is FIXED, FLOAT is REAL and VARCHAR is TEXT."""
    if kind == "FIXED":
        return _number(name, precision or 38, scale or 0)
    if kind in _UNLIMITED:
        # Under a column's collation, a change of case might not count as a change.
        found = SqlColumn(Field(name), "VARCHAR", compared="COLLATE({}, '')")
        if kind == "BINARY":
            found = SqlColumn(Field(name, "binary"), kind, stored="TO_BINARY({}, 'HEX')")
        if length and length < _UNLIMITED[kind]:
            return replace(found, native=f"{found.native}({length})", fits=f"length({{}}) <= {length}")
        return found
    if kind.startswith(("DATE", "TIME")):
        return _moment(name, kind, 9 if scale is None else scale)
    if kind in _JSON:
        # A cast to ARRAY would wrap any other value in one.
        opening = {"ARRAY": "[", "OBJECT": "{", "MAP": "{"}.get(kind)
        return SqlColumn(
            Field(name, "variant"),
            kind,
            fits=opening and f"startswith(regexp_replace({{}}, '^[ \\t\\r\\n]+', ''), '{opening}')",
            fetched="TO_JSON({})" if kind == "VARIANT" else "TO_JSON(CAST({} AS VARIANT))",
            stored="PARSE_JSON({})" if kind == "VARIANT" else f"CAST(PARSE_JSON({{}}) AS {kind})",
            many_spellings=True,
        )
    if kind == "REAL":
        return SqlColumn(Field(name, "double"), "FLOAT", stored="CAST({} AS FLOAT)")
    if kind == "BOOLEAN":
        return SqlColumn(Field(name, "boolean"), kind)
    fetched = "ST_ASEWKT({})" if kind.startswith("GEO") else "TO_VARCHAR({})"
    return SqlColumn(Field(name), kind, fetched=fetched)


def _number(name: str, precision: int, scale: int) -> SqlColumn:
    native = f"NUMBER({precision},{scale})"
    if scale or precision > 18:
        return SqlColumn(Field(name, f"decimal({precision},{scale})"), native)
    limit = "9" * precision
    field = Field(name, "int" if precision <= 9 else "bigint")
    return SqlColumn(field, native, fits=f"{{}} BETWEEN -{limit} AND {limit}")


def _moment(name: str, kind: str, scale: int) -> SqlColumn:
    ours = kind.partition("_")[0].lower()
    zoned = kind in ("TIMESTAMP_TZ", "TIMESTAMP_LTZ")
    value = "CAST(CONVERT_TIMEZONE('UTC', {}) AS TIMESTAMP_NTZ)" if zoned else "{}"
    return SqlColumn(
        Field(name, ours),
        kind if scale == 9 or ours == "date" else f"{kind}({scale})",
        fits=fits_fraction(ours, scale),
        fetched=fill(f"TO_CHAR({{}}, '{_FORMATS[ours]}')", value),
        as_text=True,
        stored=f"CAST({{}} AS {kind})",
        recast=f"CAST({{}} AS {kind})",
    )
