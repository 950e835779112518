"""What a run is made from: its input files, and the fingerprint that tells a retry from another run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from stages.graph.job import Job
from stages.model import storage
from stages.model.errors import RunError, UsageError
from stages.model.file_stage import FileStage
from stages.model.record import RunRecord
from stages.model.storage import File
from stages.runtime.attempt import Attempt
from stages.runtime.feed import Feed, feeds_of
from stages.runtime.listing import list_files, with_digests


@dataclass(frozen=True)
class Identity:
    attempt: Attempt
    feed: Feed
    stages: Collection[str]
    earlier: RunRecord | None
    claimed: Mapping[str, str]
    """The fingerprint of each target that the run has published."""

    def take(self) -> None:
        """Lists the files into the record. Refuses another job or input under an id that has published."""
        job, record = self.attempt.job, self.attempt.record
        for name, stage in job.stages.items():
            if name in self.stages and isinstance(stage, FileStage) and not stage.links():
                with self.attempt.within(name):
                    record.files[name] = self._files(name, stage)
        record.definition, record.fingerprint = definition_of(job), fingerprint_of(job, record.files)
        if set(self.claimed.values()) - {record.fingerprint}:
            raise UsageError(
                f"run {record.run_id} has published {', '.join(self.claimed)}, "
                "and its job, parameters or input files are not the same now",
                "add --resume to finish that run from the rows that it computed, or take a new --run-id",
            )

    def inherit(self, earlier: RunRecord) -> None:
        """For `--resume`: the run is what it was, whatever its job and files are now."""
        record = self.attempt.record
        record.files, record.definition = earlier.files, earlier.definition
        record.fingerprint = earlier.fingerprint
        for name in () if self.claimed else feeds_of(self.attempt.job):
            if self.feed.has_taken(name, earlier.files.get(name, ())):
                raise UsageError(
                    f"a later run has loaded the files of run {record.run_id}", "nothing is left to resume"
                )

    def require_unchanged(self) -> None:
        """Without its computed rows, a run can be resumed only by computing the same ones again."""
        record = self.attempt.record
        files = [file for found in record.files.values() for file in found]
        moved = any(storage.stat(file.path) != replace(file, digest="") for file in files)
        if moved or record.definition != definition_of(self.attempt.job):
            raise UsageError(
                f"run {record.run_id} has no computed rows to resume from, and its job or input has changed",
                "restore them, and run it again with its --run-id",
            )

    def _files(self, name: str, stage: FileStage) -> list[File]:
        job = self.attempt.job
        before = self.earlier.files.get(name) if self.earlier and self.claimed else None
        if before is not None and name in feeds_of(job):  # Files that came since are the next run's.
            return before
        try:
            written = {write.key[1] for write in job.targets.values()}
            files = list_files(stage, job.folder, written, self.feed.archives(name))
        except RunError:
            if before is None:
                raise
            return before  # Files that have been cleared away are not other files.
        return with_digests(self.feed.unloaded(name, files))


def definition_of(job: Job) -> str:
    """The job and its parameters. Layout, comments, `retries` and spelled-out defaults play no part."""
    stages = {
        name: [
            type(stage).__name__,
            stage.model_dump(exclude_defaults=True, exclude={"retries"}, warnings=False),
        ]
        for name, stage in job.stages.items()
    }
    return _digest([stages, dict(job.params)], job)


def fingerprint_of(job: Job, files: Mapping[str, Sequence[File]]) -> str:
    """The definition and the input files: a small one by its contents, a large one by its size and time."""
    listing = {
        name: [(f.path, f.size, f.digest or f.modified) for f in found] for name, found in files.items()
    }
    return _digest([definition_of(job), listing], job)


def _digest(value: object, job: Job) -> str:
    # A cluster unpacks the project in another folder for each attempt.
    root = json.dumps(f"{job.environment.root}/")[1:-1]
    text = json.dumps(value, sort_keys=True, default=str).replace(root, "")
    return hashlib.sha256(text.encode()).hexdigest()[:15]
