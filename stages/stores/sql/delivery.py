"""The statements that take one load from its work table into its target, in every mode."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from stages.model.columns import Columns
from stages.model.errors import RunError
from stages.model.record import Written
from stages.stores.changes import ACTION, Dialect, Relations, changes, outcome
from stages.stores.conditions import render
from stages.stores.sql.database import Database
from stages.stores.sql.names import Name, listed, quote
from stages.stores.sql.wire import SqlColumn, fill, position
from stages.stores.table_options import TableWrite


@dataclass(frozen=True)
class Delivery:
    """For a target that exists, and has every column to be written."""

    database: Database
    write: TableWrite
    target: Name
    columns: list[SqlColumn]
    """The target's columns that are written."""
    work: Name
    sent: Columns
    """The input's columns, in the work table's order."""
    count: int
    tombstones: tuple[Name, Columns] | None = None

    def run(self) -> Written:
        """Changes the target, inside the caller's transaction."""
        write = self.write
        if write.mode == "overwrite":
            where = f" WHERE {self._condition(write.where)}" if write.where else ""
            deleted = self.database.execute(f"DELETE FROM {self.target}{where}")
            return Written(inserted=self._insert_all(), deleted=deleted)
        if any(self._column(key).many_spellings for key in write.keys):
            self._refuse_repeated_keys()
        if write.mode == "append" or (not write.delete_when and not self.tombstones and self._is_empty()):
            return Written(inserted=self._insert_all(), stale=0 if write.newer_by else None)
        return self._apply_changes()

    def _refuse_repeated_keys(self) -> None:
        """Spark has seen that the keys differ as text. Only the database knows if they do in its types."""
        keys = ", ".join(dict.fromkeys(map(self._quote, self.write.keys)))
        distinct = self.database.count(f"(SELECT DISTINCT {keys} FROM {self._relations().source} s) k")
        if distinct < self.count:
            raise RunError(
                f"the key ({', '.join(self.write.keys)}) repeats in the input: in the types of "
                f"{self.write.name}, {self.count:,} rows have {distinct:,} distinct keys",
                "spell each key in one way, and put a RemoveDuplicates stage before this one",
            )

    def _is_empty(self) -> bool:
        return not self.database.query(f"SELECT 1 AS one FROM {self.target} LIMIT 1")

    def _insert_all(self) -> int:
        values = ", ".join(self._stored(column) for column in self.columns)
        return self._change(f"{self._insert} SELECT {values} FROM {self.work}", self.count)

    def _apply_changes(self) -> Written:
        write, database, action = self.write, self.database, f"s.{quote(ACTION)}"
        query = changes(write, Columns(c.field for c in self.columns), self._relations(), self._dialect)
        counted = database.query(f"SELECT {action}, COUNT(*) FROM ({query}) s GROUP BY {action}")
        held = database.count(self.target) if write.delete_when or write.delete_missing else 0
        written = outcome(write, {name: int(count) for name, count in counted}, self.count, held)
        values = {c.field.name: fill(c.recast, f"s.{quote(c.field.name)}") for c in self.columns}
        if written.updated or written.deleted:
            total = written.inserted + written.updated + written.deleted
            self._change(self._merge(query, values, written), total)
        elif written.inserted:
            new = f"SELECT {', '.join(values.values())} FROM ({query}) s WHERE {action} = 'insert'"
            self._change(f"{self._insert} {new}", written.inserted)
        return written

    def _merge(self, query: str, values: dict[str, str], written: Written) -> str:
        action, keys = f"s.{quote(ACTION)}", [self._column(key) for key in self.write.keys]
        same_key = " AND ".join(
            self._dialect.same(f"s.{quote(k.field.name)}", self._compared(k, f"t.{quote(k.field.name)}"))
            for k in keys
        )
        clauses = []
        if written.deleted:
            clauses.append(f"WHEN MATCHED AND {action} <> 'update' THEN DELETE")
        if written.updated:
            others = (column.field.name for column in self.columns if column not in keys)
            assignments = ", ".join(f"{quote(name)} = {values[name]}" for name in others)
            clauses.append(f"WHEN MATCHED AND {action} = 'update' THEN UPDATE SET {assignments}")
        if written.inserted:
            clauses.append(
                f"WHEN NOT MATCHED AND {action} = 'insert' "
                f"THEN INSERT ({listed(values)}) VALUES ({', '.join(values.values())})"
            )
        changed = f"SELECT * FROM ({query}) s WHERE {action} NOT IN ('same', 'stale')"
        return f"MERGE INTO {self.target} t USING ({changed}) s ON {same_key} {' '.join(clauses)}"

    def _change(self, statement: str, expected: int) -> int:
        if (changed := self.database.execute(statement)) != expected:
            raise RunError(
                f"{self.database.product} changed {changed:,} rows of {self.write.name} "
                f"where {expected:,} were due, so nothing was published there",
                "look for error logging, a trigger or another writer on the table",
            )
        return changed

    def _relations(self) -> Relations:
        written = Columns(column.field for column in self.columns)
        flags = [self.database.new_column(field) for field in self.sent.without(written.names)]
        source = [self._selected(column, self._stored(column)) for column in self.columns]
        source += [f"{self._stored(flag)} AS {self._quote(flag.field.name)}" for flag in flags]
        target = [self._selected(column, quote(column.field.name)) for column in self.columns]
        return Relations(
            f"(SELECT {', '.join(source)} FROM {self.work})",
            f"(SELECT {', '.join(target)} FROM {self.target})",
            self._deleted_keys(),
        )

    def _deleted_keys(self) -> str | None:
        """The tombstones under the target's names and in its types."""
        if self.tombstones is None:
            return None
        table, theirs = self.tombstones
        values = [
            self._selected(c, fill(c.recast, quote(theirs[c.field.name].name)))
            for c in self.columns
            if c.field.name in theirs
        ]
        return f"(SELECT {', '.join(values)} FROM {table})"

    def _compared(self, column: SqlColumn, value: str) -> str:
        if column.compared_as_key and column in map(self._column, self.write.keys):
            return fill(column.compared_as_key, value)
        return fill(column.compared, value)

    def _selected(self, column: SqlColumn, value: str) -> str:
        """An item of a SELECT: the value, ready to compare, under the column's name."""
        return f"{self._compared(column, value)} AS {quote(column.field.name)}"

    @property
    def _insert(self) -> str:
        return f"INSERT INTO {self.target} ({listed(column.field.name for column in self.columns)})"

    @property
    def _dialect(self) -> Dialect:
        required = {f"t.{quote(column.field.name)}" for column in self.columns if column.required}
        return Dialect(self.database.dialect, self._quote, lambda a, b: self.database.same(a, b, required))

    def _condition(self, text: str) -> str:
        return render(text, self.database.dialect, self._quote)

    def _column(self, name: str) -> SqlColumn:
        return self._by_name[name.lower()]

    def _quote(self, name: str) -> str:
        """A column as the target spells it, or else as the input does."""
        if column := self._by_name.get(name.lower()):
            return quote(column.field.name)
        return quote(self.sent[name].name if name in self.sent else name)

    def _stored(self, column: SqlColumn) -> str:
        return fill(column.stored, quote(self._positions[column.field.name.lower()]))

    @cached_property
    def _by_name(self) -> dict[str, SqlColumn]:
        return {column.field.name.lower(): column for column in self.columns}

    @cached_property
    def _positions(self) -> dict[str, str]:
        return {name.lower(): position(index) for index, name in enumerate(self.sent.names)}
