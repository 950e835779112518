"""What the parts of one attempt at one run share, and what a stage sees of it."""

from __future__ import annotations

import logging
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from stages.graph.job import Job, link_name
from stages.model.columns import ORDER
from stages.model.errors import JobError, RunError, StagesError, TransientError
from stages.model.file_stage import FILES
from stages.model.lazy import SPARK_STARTER
from stages.model.record import Check, Failure, RunRecord
from stages.model.rows import MAIN, Rows, col
from stages.model.scan import Scan
from stages.model.stage import Port
from stages.model.storage import File
from stages.runtime import kept
from stages.runtime.failures import debugging, explain
from stages.runtime.landing import REJECTS, Landing
from stages.runtime.listing import weight
from stages.runtime.parts import gathered
from stages.runtime.scratch import Scratch, measure
from stages.runtime.session import Session
from stages.runtime.sifting import Sifting
from stages.runtime.spread import FileSpread
from stages.runtime.state import State
from stages.stores.files import FileStore
from stages.stores.store import Site, Store

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

    from stages.stores.tables import TableStore

T = TypeVar("T")
log = logging.getLogger("stages")

_LONGEST_WAIT = 600


class RunFailed(StagesError):
    """A fault whose stage is known, on its way to the run record."""

    def __init__(self, stage: str | None, cause: StagesError) -> None:
        super().__init__(cause.message, cause.fix)
        self.failure = Failure(stage=stage, message=cause.message, fix=cause.fix)
        self.faults = cause.faults if isinstance(cause, JobError) else []
        self.transient = isinstance(cause, TransientError)


@dataclass
class Attempt:
    job: Job
    record: RunRecord
    session: Session
    state: State
    scratch: Scratch
    in_order: bool = False
    """Whether every link keeps its order, even where only a table reads it."""
    unspeakable: set[str] = field(default_factory=set)
    """In a sensitive job, the names that only a file gave: its first line may not have been a header."""
    _stores: dict[str, Store[Any]] = field(default_factory=dict)
    _contexts: dict[str, StageContext] = field(default_factory=dict)

    def context(self, stage: str) -> StageContext:
        return self._contexts.setdefault(stage, StageContext(self, stage))

    def store(self, connection: str) -> Store[Any]:
        if connection not in self._stores:
            job, environment = self.job, self.job.environment
            places = environment.root, environment.state, self.scratch.folder
            site = Site(self.session, self.session.local, *places, job.name, self.record.run_id)
            opened = (
                FileStore(site) if connection == FILES else environment.connections[connection].open(site)
            )
            self._stores[connection] = opened
        return self._stores[connection]

    def close_stores(self) -> None:
        while self._stores:
            with suppress(Exception):  # What a store cannot clean up now, its next run sweeps.
                self._stores.popitem()[1].close()

    def needs_order(self, link: str) -> bool:
        readers = [self.job.targets.get(name) for name in self.job.readers(link)]
        only_tables = readers and all(write and write.connection != FILES for write in readers)
        return self.in_order or not only_tables

    @contextmanager
    def within(self, stage: str | None) -> Iterator[None]:
        """Charges the time, and any fault, to a stage."""
        started, starter = time.monotonic(), SPARK_STARTER.set(self.session)
        try:
            yield
        except RunFailed:
            raise
        except (Exception, KeyboardInterrupt) as error:
            if debugging():
                log.exception("%s failed", stage or self.job.name)
            known = (cause for store in self._stores.values() if (cause := store.explain(error)))
            failed = RunFailed(stage, next(known, None) or explain(error))
            for name in sorted(self.unspeakable, key=len, reverse=True):
                for part in ("message", "fix"):
                    text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "...", getattr(failed.failure, part))
                    setattr(failed.failure, part, text)
            raise failed from None
        finally:
            SPARK_STARTER.reset(starter)
            if stage:
                self.record.stages[stage].seconds += round(time.monotonic() - started, 3)

    def retrying(self, work: Callable[[], T]) -> T:
        """Does `work`, again after each fault that can pass, as often as the stage at fault allows."""
        tries: Counter[str | None] = Counter()
        while True:
            try:
                return work()
            except RunFailed as failed:
                stage = failed.failure.stage
                own = self.job.stages[stage].retries if stage else None
                if not failed.transient or tries[stage] >= (self.job.retries if own is None else own):
                    raise
                wait = min(self.job.retry_delay * 2 ** tries[stage], _LONGEST_WAIT)
                tries[stage] += 1
                log.warning("%s: %s; trying again in %g s", stage or self.job.name, failed.message, wait)
                self.close_stores()
                time.sleep(wait)

    def keep(self, link: str, rows: Rows, port: Port, among: int = 0) -> None:
        """Saves a link's first rows for `stages show`. They are some of `among` rows, if that is known."""
        if self.job.sensitive or not rows.columns or (port is Port.OUTPUT and rows.lazy is not None):
            return
        folder = self.state.rows_folder(self.record.run_id, link)
        if port is Port.OUTPUT or not rows.count:
            kept.keep_sample(rows, folder)
        elif rows.columns == REJECTS:
            kept.keep_all(rows, folder)
        elif rows.few or (self.session.local and rows.ordered and rows.lazy is None):
            kept.keep_first(rows, folder)
        else:
            kept.keep_first(kept.first_by_spark(rows, self.scratch, among), folder)


class StageContext:
    """The runtime's side of `stages.model.context.Context`."""

    def __init__(self, attempt: Attempt, stage: str) -> None:
        self._attempt, self._record = attempt, attempt.record
        self.job, self.stage, self.folder = attempt.job.name, stage, attempt.job.folder
        self.run_id, self.at = attempt.record.run_id, attempt.record.at
        self.documents = (0, 0)
        """As a file source's `Findings` have them."""
        self._made: list[Any] = []

    @property
    def spark(self) -> SparkSession:
        return self._attempt.session()

    @property
    def files(self) -> Sequence[File]:
        return self._record.files.get(self.stage, ())

    @cached_property
    def spread(self) -> FileSpread:
        return FileSpread(self._attempt.session, weight(self.files))

    def once(self, make: Callable[[], Any]) -> Any:
        self._made = self._made or [make()]
        return self._made[0]

    def land(self, scan: Scan) -> Mapping[str, Rows]:
        attempt, ports = self._attempt, {MAIN: scan.columns, "rejects": REJECTS}
        main, rejects = ordered = [attempt.needs_order(link_name(self.stage, port)) for port in ports]
        attempt.session.expect(weight(self.files) // 8)
        landing = Landing(scan, attempt.scratch.new_folder(), self.stage, self.run_id, (main, rejects))
        landed = self.spread(landing, list(enumerate(scan.pieces(self.spread))))
        notes: Counter[Any] = Counter()
        for _, more in landed:
            notes.update(more)
        findings = scan.conclude(notes)
        self.documents = findings.documents
        for what, count in findings.tallies.items():
            self.tally(what, count)
        for warning in findings.warnings:
            self.warn(warning)
        return {
            port: gathered([parts[index] for parts, _ in landed], columns, ordered[index], attempt.session)
            for index, (port, columns) in enumerate(ports.items())
        }

    def store(self, connection: str) -> TableStore:
        store: Any = self._attempt.store(connection)
        return store  # type: ignore[no-any-return]

    def wanted(self) -> Sequence[str] | None:
        job = self._attempt.job
        reads = [job.stages[reader].reads(self.stage) for reader in job.readers(self.stage)]
        return None if not reads or None in reads else [name for names in reads for name in names or ()]

    def needs_order(self) -> bool:
        return self._attempt.needs_order(self.stage)

    def settle(self, frame: DataFrame) -> Rows:
        return self._attempt.scratch.settle(frame)

    def bare(self, rows: Rows) -> Rows:
        if rows.bare:
            return rows
        if not rows.ordered:  # Another table's files, which may lack a column.
            return self._attempt.scratch.settle(rows.frame, rows.columns)
        folder = self._attempt.scratch.new_folder()
        sifting = Sifting(rows.stored, [rows.columns], [False], None, folder, self.stage, self.run_id)
        return sifting.run(rows, self._attempt.session)[0]

    def measure(self, frame: DataFrame, aggregates: Sequence[Column]) -> list[Any]:
        return measure(frame, aggregates)

    def tally(self, what: str, count: int) -> None:
        tallies = self._record.stages[self.stage].tallies
        tallies[what] = tallies.get(what, 0) + count

    def warn(self, message: str) -> None:
        self._record.stages[self.stage].status = "warning"
        self._record.warnings.append(f"{self.stage}: {message}")

    def report(self, check: Check) -> None:
        self._record.checks.append(check)
        run = self._record.stages[self.stage]
        if check.status != "pass" and run.status != "failed":
            run.status = "failed" if check.status == "fail" else "warning"

    def refuse(self, rows: DataFrame, message: str, fix: str = "") -> NoReturn:
        job, link = self._attempt.job, link_name(self.stage, "rejects")
        if not job.sensitive:
            first = rows.orderBy([ORDER] if ORDER in rows.columns else list(map(col, rows.columns)))
            self._attempt.keep(link, self.settle(first.limit(kept.KEPT_ROWS)), Port.DROPPED)
            fix = "; ".join(filter(None, [fix, f"`stages show JOB {link}` has the rows"]))
        raise RunError(message, fix)

    def earlier_runs(self) -> Iterator[RunRecord]:
        others = (record for record in self._attempt.state.records() if record.run_id != self.run_id)
        return iter(sorted(others, key=lambda record: (record.at, record.started), reverse=True))
