"""One attempt at one run: identify, compute, gate, publish, record."""

from __future__ import annotations

import logging
import os
import shlex
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from stages.graph.job import Job
from stages.graph.loader import now
from stages.model import storage
from stages.model.errors import UsageError
from stages.model.file_stage import FileStage
from stages.model.record import Failure, RunRecord, StageRun, Written
from stages.model.rows import Rows
from stages.runtime.attempt import Attempt, RunFailed
from stages.runtime.compute import Computation
from stages.runtime.computed import load_computed, save_computed
from stages.runtime.feed import Feed, feeds_of
from stages.runtime.identity import Identity
from stages.runtime.listing import unread_folders
from stages.runtime.publish import Publication, claims
from stages.runtime.scratch import Scratch
from stages.runtime.session import Session
from stages.runtime.state import State

log = logging.getLogger("stages")


@dataclass(frozen=True)
class Request:
    run_id: str | None = None
    at: datetime | None = None
    only: str | None = None
    resume: bool = False
    """Publishes what the run has computed already, whatever its job and input are now."""
    command: str = "stages run JOB"
    """How the job was called, for the command that resumes it."""


def start_attempt(session: Session, job: Job, state: State, run_id: str, at: datetime) -> Attempt:
    stages = {
        name: StageRun(type=type(job.stages[name]).__name__, inputs=job.inputs(name)) for name in job.order
    }
    record = RunRecord(job=job.name, run_id=run_id, at=at, started=datetime.now(UTC), stages=stages)
    scratch = Scratch(f"{state.scratch(run_id)}/{uuid.uuid4().hex[:8]}", session)
    return Attempt(job, record, session, state, scratch)


def conclude(record: RunRecord, failure: Failure | None) -> None:
    """Sets the status from what the record holds."""
    failed = [check for check in record.checks if check.status == "fail"]
    if failed and not failure:
        listed = "; ".join(check.assertion for check in failed[:3]) + ("; ..." if len(failed) > 3 else "")
        failure = Failure(
            stage=failed[0].stage, message=f"{len(failed)} of {len(record.checks)} checks failed: {listed}"
        )
    warned = record.warnings or any(check.status == "warn" for check in record.checks)
    record.error, record.status = failure, "failed" if failure else "warning" if warned else "ok"
    if failure and failure.stage:
        record.stages[failure.stage].status = "failed"


class Run:
    """One attempt at a run. A retry skips what is claimed, and takes up the rows that were computed."""

    def __init__(self, session: Session, job: Job, state: State, run_id: str, request: Request) -> None:
        self._earlier = earlier = state.record(run_id)
        if request.resume and earlier is None:
            raise UsageError(f"{job.name} has no run {run_id} to resume", "`stages history` lists its runs")
        at = earlier.at if earlier else request.at or now()
        if job.reload and job.at != at:
            job = job.reload(at)
        self._job, self._state, self._request = job, state, request
        self._attempt = start_attempt(session, job, state, run_id, at)
        self._record, self._feed = self._attempt.record, Feed(job, state)
        self._stages = job.needed_for(request.only) if request.only else set(job.stages)
        self._targets = [name for name in job.targets if name in self._stages]
        self._scratch = state.scratch(run_id)
        self._begun = self._resumable = self._committing = False

    def execute(self, *, only_if_claimed: bool = False) -> RunRecord | None:
        started, record, failure = time.monotonic(), self._record, None
        log.info("%s: run %s", record.job, record.run_id)
        if self._earlier:
            log.info("a retry: it keeps the first attempt's clock, %s", record.at)
        claimed: dict[str, str] = {}
        try:
            claimed = self._claims()
            if only_if_claimed and not claimed:
                self._feed.mark(None)
                return None
            self._work(claimed)
        except RunFailed as failed:
            failure = failed.failure
            if self._resumable and (failed.transient or claimed or self._committing):
                failure.resume = f"{self._request.command} --run-id {shlex.quote(record.run_id)} --resume"
        finally:
            self._attempt.close_stores()
        conclude(record, failure)
        record.seconds = round(time.monotonic() - started, 3)
        self._end(keep_scratch=bool(failure and failure.resume))
        return record

    def _claims(self) -> dict[str, str]:
        """A fresh id has claimed nothing. A given one may have, even if `state` has been lost."""
        fresh = self._earlier is None and self._request.run_id is None
        return {} if fresh else self._attempt.retrying(partial(claims, self._attempt, self._targets))

    def _work(self, claimed: dict[str, str]) -> None:
        attempt, record, earlier = self._attempt, self._record, self._earlier
        identity = Identity(attempt, self._feed, self._stages, earlier, claimed)
        attempt.retrying(
            partial(identity.inherit, earlier) if earlier and self._request.resume else identity.take
        )
        for name in claimed:
            known = earlier and (earlier.published_earlier.get(name) or earlier.targets.get(name))
            record.published_earlier[name], record.targets[name] = known or Written(), Written()
            record.stages[name].status = "ok"
        left = [name for name in self._targets if name not in claimed]
        rows = self._computed_earlier(left) if claimed or self._request.resume else None
        if rows is None and self._request.resume:
            identity.require_unchanged()
        with attempt.within(None):
            self._begin(recomputing=rows is None)
        rows = self._compute(left) if rows is None else rows
        failed = any(check.status == "fail" for check in record.checks)
        self._resumable = bool(rows) and not failed and not self._job.sensitive
        added_to = self._feed.added_to(record.files)
        Publication(attempt, rows, evidence=failed, added_to=added_to).run(
            partial(self._before_commit, failed)
        )
        if not failed and (self._targets or not self._request.only):
            with attempt.within(next(iter(feeds_of(self._job)), None)):
                self._feed.finish(record.files, record.run_id)

    def _computed_earlier(self, left: list[str]) -> dict[str, Rows] | None:
        if self._targets and not left:
            return {}
        with self._attempt.within(None):
            saved = load_computed(self._scratch, self._record.fingerprint, self._attempt.session)
        return {name: saved[name] for name in left} if saved and set(left) <= set(saved) else None

    def _compute(self, left: list[str]) -> dict[str, Rows]:
        job, attempt, record = self._job, self._attempt, self._record
        busy = set(self._stages)
        if idle := self._feed.idle(record.files) & busy:
            log.info("no new files")
            ends = (name for name in busy - idle if not job.graph.out_degree(name))
            busy = {name for end in ends for name in job.needed_for(end)}
            record.links = {link: 0 for name in idle for link in job.outputs(name)}
            record.targets |= {name: Written() for name in idle.intersection(left)}
            for name in idle:
                record.stages[name].status = "ok"
        if any(job.inputs(name) for name in busy - set(job.targets)):
            attempt.session.begin()  # It is sure to be needed, and the files can be read meanwhile.
        computation = Computation(attempt, busy)
        computation.check(targets=True)
        rows = {name: found for name, found in computation.run().items() if name in left}
        with attempt.within(None):
            self._warn_of_unread_folders()
            self._state.save(record)
            save_computed(self._scratch, record.fingerprint, rows)
        return rows

    def _warn_of_unread_folders(self) -> None:
        job = self._job
        used = [address for stage in job.stages.values() for _, address in stage.origins(job.folder)]
        used += [write.key[1] for write in job.targets.values()]
        for name, stage in job.stages.items():
            if name in self._record.files and isinstance(stage, FileStage):
                for warning in unread_folders(stage, job.folder, [*used, *self._feed.archives(name)]):
                    self._attempt.context(name).warn(warning)

    def _begin(self, *, recomputing: bool) -> None:
        """From here on the record is this attempt's, and says so should the process be killed."""
        record, earlier = self._record, self._earlier
        if earlier:
            record.attempt, record.evidence = earlier.attempt + 1, earlier.evidence
        if earlier and not recomputing:
            record.links, record.checks, record.warnings = earlier.links, earlier.checks, earlier.warnings
            record.stages |= {n: run for n, run in earlier.stages.items() if n not in self._job.targets}
        elif earlier:
            storage.remove(self._state.rows_folder(record.run_id))
            storage.remove(self._scratch)
        record.error = Failure(stage=None, message="the run has not finished")
        self._state.save(record)
        self._begun = True
        self._lineage("started")

    def _before_commit(self, evidence: bool) -> None:
        self._committing = True
        if not evidence and set(self._targets) - set(self._record.targets):
            self._feed.mark(self._record.run_id)

    def _end(self, *, keep_scratch: bool) -> None:
        # An attempt that failed before it began must not spoil what an earlier one left to resume from.
        if not self._begun and self._earlier:
            return
        with suppress(OSError):
            if not keep_scratch:
                storage.remove(self._scratch)
        try:
            self._state.save(self._record)
            self._state.sweep(self._feed.publishing or self._record.run_id, sensitive=self._job.sensitive)
        except OSError as error:
            log.warning("the run record could not be saved: %s", error)
        self._lineage("ended")

    def _lineage(self, event: str) -> None:
        if (
            self._job.environment.settings.lineage
            or os.environ.get("OPENLINEAGE_URL")
            or os.environ.get("OPENLINEAGE_CONFIG")
        ):
            from stages.runtime import lineage

            getattr(lineage, event)(self._job, self._record)
