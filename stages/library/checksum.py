"""Adds a hash of each row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from stages.library._keys import taken
from stages.model.columns import Columns, Field, quoted
from stages.model.errors import Problem
from stages.model.lazy import F
from stages.model.options import AnyCase, ColumnName, Listed
from stages.model.rows import MAIN, Inputs, Rows, col
from stages.model.stage import Stage

if TYPE_CHECKING:
    from pyspark.sql import Column

    from stages.model.context import Context
    from stages.model.stage import Outputs


class Checksum(Stage):
    """Adds the hex hash of the row's values as text: in the order of their names, each followed by `|`."""

    keeps_rows: ClassVar[bool] = True

    column: str = "Checksum"
    """The name of the new column."""
    columns: Listed[ColumnName] = ()
    """The columns to hash. By default, all."""
    exclude: Listed[ColumnName] = ()
    """Columns to leave out."""
    algorithm: Annotated[Literal["md5", "sha256"], AnyCase] = "md5"
    """DataStage's is `md5`."""
    escape: bool = True
    r"""Spells `|` and `\` as `\|` and `\\`, and NULL as `\N`. Without it, rows that differ can hash alike."""
    buffer: str | None = None
    """The name of another new column, for the text that is hashed."""

    def check_columns(self, inputs: Inputs[Columns]) -> Iterator[Problem]:
        yield from taken(("column",), self.column, inputs.main)
        yield from taken(("buffer",), self.buffer, inputs.main.plus([Field(self.column)]))
        if not self._hashed(inputs.main):
            yield Problem(("exclude",), "no column is left to hash")

    def gives(self, inputs: Inputs[Columns], folder: str) -> Mapping[str, Columns | None]:
        return {MAIN: inputs.main.plus(Field(name) for name in (self.column, self.buffer) if name)}

    def _hashed(self, columns: Columns) -> list[Field]:
        chosen = {columns[name] for name in self.columns} or columns
        return sorted(Columns(chosen).without(self.exclude), key=lambda field: field.name.lower())

    def apply(self, inputs: Inputs[Rows], context: Context) -> Outputs:
        text = F.concat_ws("|", *map(self._text, self._hashed(inputs.main.columns)), F.lit(""))
        digest = F.md5(text) if self.algorithm == "md5" else F.sha2(text, 256)
        buffer = {self.buffer: text} if self.buffer else {}
        return inputs.main.frame.withColumns({self.column: digest, **buffer})

    def _text(self, field: Field) -> Column:
        if field.type == "binary":
            text = F.lower(F.hex(col(field.name)))
        else:
            # A plain cast spells a small decimal with an exponent unless ANSI is on.
            text = F.expr(f"try_cast({quoted(field.name)} AS string)")
        if self.escape and field.type in ("string", "variant"):
            text = F.replace(F.replace(text, F.lit("\\"), F.lit("\\\\")), F.lit("|"), F.lit("\\|"))
        return F.coalesce(text, F.lit("\\N" if self.escape else ""))
