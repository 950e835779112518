"""Which files a job has loaded, for sources that are `incremental` or archived."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import networkx as nx
from pydantic import BaseModel, ConfigDict

from stages.graph.job import Job
from stages.model import storage
from stages.model.errors import RunError
from stages.model.file_stage import FileStage
from stages.model.storage import File
from stages.runtime.listing import digest
from stages.runtime.state import State, load, save

Listing = Mapping[str, Sequence[File]]
"""The files of each source."""


class Ledger(BaseModel):
    model_config = ConfigDict(defer_build=True)

    version: Literal[1] = 1
    loaded: dict[str, File] = {}
    """By `source:address`. An address under the job's folder is relative, so a project can move."""
    archived: dict[str, File] = {}
    """Loaded and moved away, so another file may take the name."""
    archives: set[str] = set()
    """Each folder that files were moved to, as `source:address`. A dated one is another on each day."""
    publishing: str | None = None
    """A run that began to commit and has not finished. It must finish before any other reads files."""


def feeds_of(job: Job) -> dict[str, FileStage]:
    stages = job.stages.items()
    return {name: s for name, s in stages if isinstance(s, FileStage) and (s.incremental or s.archive_to)}


class Feed:
    """Use it under the job's lease."""

    def __init__(self, job: Job, state: State) -> None:
        self._job, self._sources = job, feeds_of(job)
        self._address = f"{state.folder}/loaded.json"
        self._ledger = (load(Ledger, self._address) if self._sources else None) or Ledger()
        keys = (*self._ledger.loaded, *self._ledger.archived, *self._ledger.archives)
        self._renamed = sorted({key.partition(":")[0] for key in keys} - set(self._sources))
        self._seen: dict[str, list[File]] = {}

    @property
    def publishing(self) -> str | None:
        return self._ledger.publishing

    def archives(self, source: str) -> list[str]:
        """The folders that earlier runs moved a source's files to."""
        names = (source, *self._renamed) if source in self._sources else ()
        keys = (key.partition(":") for key in self._ledger.archives)
        return [storage.absolute(address, self._job.folder) for name, _, address in keys if name in names]

    def unloaded(self, source: str, files: Sequence[File]) -> list[File]:
        if source not in self._sources or not self._sources[source].incremental:
            return list(files)
        new: list[File] = []
        seen = self._seen.setdefault(source, [])
        for file in files:
            loaded = self._find(self._ledger.loaded, source, file)
            earlier = loaded or self._find(self._ledger.archived, source, file)
            (seen if earlier and _same(earlier, file) else new).append(file)
        changed = [file for file in new if self._find(self._ledger.loaded, source, file)]
        if changed and (target := self._appender(source)):
            raise RunError(
                f"{changed[0].path} has changed since it was loaded, and {target} would get its rows again",
                "put the new rows in a file with a new name, and restore or remove this one",
            )
        return new

    def has_taken(self, source: str, files: Sequence[File]) -> bool:
        """Whether any of the files has been loaded or archived."""
        gone = self._sources[source].archive_to and not all(storage.stat(file.path) for file in files)
        return bool(gone) or any(self._find(self._ledger.loaded, source, file) == file for file in files)

    def idle(self, listing: Listing) -> set[str]:
        """Where no incremental source has a new file: those sources, and the stages after them."""
        sources = [name for name, stage in self._sources.items() if stage.incremental and name in listing]
        if any(listing[name] for name in sources):
            return set()
        return {stage for name in sources for stage in (name, *nx.descendants(self._job.graph, name))}

    def added_to(self, listing: Listing) -> set[str]:
        """The stages after an incremental source that has a file which it has never loaded in any form."""
        return {
            stage
            for name, source in self._sources.items()
            if source.incremental
            and not all(self._find(self._ledger.loaded, name, f) for f in listing.get(name, ()))
            for stage in nx.descendants(self._job.graph, name)
        }

    def mark(self, publishing: str | None) -> None:
        if self._sources and self._ledger.publishing != publishing:
            self._ledger.publishing = publishing
            save(self._ledger, self._address)

    def finish(self, listing: Listing, run_id: str) -> None:
        """Once every target is published: archives the files, and remembers them."""
        before = self._ledger.model_copy(deep=True)
        for source, stage in self._sources.items():
            files = listing.get(source, ())
            folder = stage.archive_folder(self._job.folder)
            if folder is not None and (moving := [*files, *self._seen.get(source, ())]):
                self._remember_archive(self._key(source, folder))
                for file in moving:
                    _archive(file, folder)
            if stage.incremental:
                known = self._ledger.archived if stage.archive_to else self._ledger.loaded
                known.update({self._key(source, file.path): file for file in files})
        if self._ledger.publishing == run_id:
            self._ledger.publishing = None
        if self._ledger != before:
            save(self._ledger, self._address)

    def _remember_archive(self, key: str) -> None:
        """Before any file is moved there, in case the run ends half way."""
        if key not in self._ledger.archives:
            self._ledger.archives.add(key)
            save(self._ledger, self._address)

    def _find(self, known: Mapping[str, File], source: str, file: File) -> File | None:
        """What a source that is no longer in the job has loaded stays loaded: it may only have a new name."""
        keys = (self._key(name, file.path) for name in (source, *self._renamed))
        return next((known[key] for key in keys if key in known), None)

    def _key(self, source: str, address: str) -> str:
        return f"{source}:{address.removeprefix(f'{self._job.folder}/')}"

    def _appender(self, source: str) -> str | None:
        """A target that appends the source's rows."""
        fed = nx.descendants(self._job.graph, source)
        for name, write in self._job.targets.items():
            if (
                name in fed
                and getattr(write, "mode", "") == "append"
                and not self._job.fed_by_side_ports(name)
            ):
                return name
        return None


def _same(earlier: File, file: File) -> bool:
    if earlier.size != file.size:
        return False
    return earlier.modified == file.modified or (bool(earlier.digest) and earlier.digest == digest(file))


def _archive(file: File, folder: str) -> None:
    """Never replaces an archived file, and leaves a file that has changed since it was read."""
    if storage.stat(file.path) != replace(file, digest="") or file.path.startswith(f"{folder}/"):
        return
    destination, copy = f"{folder}/{file.name}", 1
    while storage.stat(destination):
        copy += 1
        stem, dot, extension = file.name.partition(".")
        destination = f"{folder}/{stem}~{copy}{dot}{extension}"
    try:
        storage.move(file.path, destination)
    except OSError as error:
        message = f"every target is published, but {file.name} cannot be moved to archive_to: {error}"
        raise RunError(message, "mend that; the next run moves it, and loads nothing twice") from None
