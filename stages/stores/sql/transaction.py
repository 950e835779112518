"""Publishes all of a run's loads on one connection: every one of them, or none."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from stages.model.columns import Columns
from stages.model.errors import RunError, TransientError
from stages.model.record import Written
from stages.stores.shape import Shape, written_columns
from stages.stores.sql.database import Database
from stages.stores.sql.delivery import Delivery
from stages.stores.sql.hooks import bare
from stages.stores.sql.ledger import Ledger
from stages.stores.sql.names import Name, folded, quote
from stages.stores.sql.wire import SqlColumn
from stages.stores.store import blaming
from stages.stores.tables import TableLoad, tombstones_of


class Transaction:
    def __init__(self, database: Database, work: Mapping[TableLoad, Name]) -> None:
        """`work` has each load's work table, in the order of publishing: tombstones before their table."""
        self._database = database
        self._work = work
        self._targets = {load: database.resolve(load.write.name) for load in work}
        self._ledgers = {load: Ledger(database, self._targets[load]) for load in work if load.claim}
        self._attempt = uuid.uuid4().hex

    def run(self) -> dict[TableLoad, Written | None]:
        """What was written for each load; None for one that was claimed already."""
        database = self._database
        # Locks are always taken in one order, so that two runs cannot each wait for the other.
        ledgers = sorted(self._ledgers.items(), key=lambda item: item[1].name)
        for load, ledger in ledgers:
            with blaming(load):
                ledger.create()
        deliveries = None if database.transactional_ddl else self._deliveries()
        results: dict[TableLoad, Written | None] = dict.fromkeys(self._work)
        try:
            database.execute("BEGIN")
            for load, ledger in ledgers:
                with blaming(load):
                    database.lock(ledger.name)
            deliveries = deliveries or self._deliveries()
            for load, ledger in ledgers:
                with blaming(load):
                    if not self._claim(load, ledger):
                        del deliveries[load]
            for load, delivery in deliveries.items():
                with blaming(load):
                    results[load] = self._deliver(delivery)
        except BaseException:
            self._roll_back()
            raise
        self._commit(next((load for load in deliveries if load.claim), None))
        return results

    def _claim(self, load: TableLoad, ledger: Ledger) -> bool:
        claim = load.claim
        assert claim
        if ledger.take(claim, self._attempt):
            return True
        if (found := ledger.find(claim)) and found[0] != claim.fingerprint:
            raise RunError(
                f"another run has just published {load.write.name} under the id {claim.run_id}, "
                "from another job file, parameters or input",
                "take a new --run-id",
            )
        return False

    def _deliver(self, delivery: Delivery) -> Written:
        write, step = delivery.write, "before_sql"
        try:
            for statement in write.before_sql:
                self._database.execute(bare(statement))
            step = "publishing"
            written = delivery.run()
            step = "after_sql"
            for statement in write.after_sql:
                self._database.execute(bare(statement))
        except RunError as error:
            if step == "publishing" and write.name in error.message:
                raise
            raise type(error)(f"{write.name}: {step}: {error.message}", error.fix) from None
        return written

    def _roll_back(self) -> None:
        try:
            self._database.execute("ROLLBACK")
        except RunError:
            self._database.disconnect()

    def _commit(self, witness: TableLoad | None) -> None:
        """Where the reply to COMMIT is lost, the ledger of a load that was claimed tells if it happened."""
        try:
            self._database.execute("COMMIT")
        except RunError as error:
            self._database.disconnect()
            if witness and (claim := witness.claim):
                with suppress(RunError):
                    if self._ledgers[witness].find(claim) == (claim.fingerprint, self._attempt):
                        return
            if not isinstance(error, TransientError):
                raise
            raise TransientError(
                f"the commit was not confirmed: {error.message}",
                "run again with the same --run-id, which publishes only what is missing",
            ) from None

    def _deliveries(self) -> dict[TableLoad, Delivery]:
        """Creates and widens the targets. This is all of the DDL on the user's tables."""
        deliveries = {}
        for load in self._work:
            with blaming(load):
                deliveries[load] = self._delivery(load)
        return deliveries

    def _delivery(self, load: TableLoad) -> Delivery:
        database, target, rows = self._database, self._targets[load], load.rows
        table = database.table_columns(target) or self._create(load, target)
        wanted = written_columns(load.write, rows.columns, Shape(table))
        for column in self._new_columns(wanted.without(column.field.name for column in table)):
            database.execute(f"ALTER TABLE {target} ADD COLUMN {_definition(column)}")
            table.append(column)
        columns = [column for column in table if column.field.name in wanted]
        work, tombstones = self._work[load], self._tombstones(load)
        return Delivery(database, load.write, target, columns, work, rows.columns, rows.count, tombstones)

    def _create(self, load: TableLoad, target: Name) -> list[SqlColumn]:
        database, ledger = self._database, Ledger(self._database, target)
        # A table that was dropped took its runs with it. The second look is for one made a moment ago.
        if ledger.exists() and database.count(ledger.name) and database.table_columns(target) is None:
            database.execute(f"DELETE FROM {ledger.name}")
        if database.work_schema and database.tables_beside(target, target.table) is None:
            database.create_schema(target)
        columns = ", ".join(map(_definition, self._new_columns(load.rows.columns)))
        database.execute(f"CREATE TABLE IF NOT EXISTS {target} ({columns})")
        if (created := database.table_columns(target)) is None:
            raise RunError(f"{load.write.name} exists, but cannot be read", "grant SELECT on it to the role")
        return created

    def _new_columns(self, columns: Columns) -> list[SqlColumn]:
        fold = self._database.fold
        return [self._database.new_column(replace(f, name=folded(f.name, fold))) for f in columns]

    def _tombstones(self, load: TableLoad) -> tuple[Name, Columns] | None:
        if table := tombstones_of(load.write):
            name = self._database.resolve(table)
            if columns := self._database.table_columns(name):
                return name, Columns(column.field for column in columns)
        return None


def _definition(column: SqlColumn) -> str:
    return f"{quote(column.field.name)} {column.native}"
