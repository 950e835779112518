"""The Spark session of a run: the caller's, a remote one, or one that is started when first needed."""

from __future__ import annotations

import logging
import math
import os
import re
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self
from urllib.parse import urlparse

from stages.graph.job import Job
from stages.model import storage
from stages.model.errors import RunError
from stages.model.file_stage import FileStage
from stages.runtime import jars, local_spark, warm
from stages.runtime.listing import list_files, weight
from stages.stores.delta.connections import FolderConnection

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PARTITION_VALUES = 8_000_000
"""About how many values a local shuffle partition should hold."""
OWN = "spark.stagegraph.own"
"""Marks a session that `stages submit` started."""
_BRIEF_BYTES, _PARQUET_RATIO, _ROW_BYTES = 64 << 20, 4, 100
_CASE_WORDS = re.compile(r"(?i)upper|lower|proper|initcap|(up|down|no|ignore_)case|case_sensitive")
_AROUND = ("SPARK_REMOTE", "PYSPARK_GATEWAY_PORT", "DATABRICKS_RUNTIME_VERSION")


class Session:
    """It never stops a session, and changes the settings only of one that it started."""

    def __init__(self, jobs: Sequence[Job] = (), spark: SparkSession | None = None) -> None:
        self._jobs = jobs
        self._given = spark or _active()
        self._own = self._given is None and not any(os.environ.get(name) for name in _AROUND)
        self._settings = settings_for(jobs, local=True)
        self._started: Future[SparkSession] | None = None
        self._values: int | None = None
        self._silenced: list[logging.Logger] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """For a process that goes on after the run."""
        for logger in self._silenced:
            logger.disabled = False

    def __call__(self) -> SparkSession:
        self.begin()
        assert self._started is not None
        spark = self._started.result()
        if self._values is not None:
            self._fit(spark, self._values)
            self._values = None
        return spark

    def begin(self) -> None:
        """Begins to start Spark, and does not wait for it."""
        if self._started is None:
            self._started = started = Future["SparkSession"]()
            if self._own:
                threading.Thread(target=self._start, args=(started,), daemon=True).start()
            else:
                self._start(started)

    @cached_property
    def local(self) -> bool:
        """Whether the driver is the only machine, and is this one."""
        if self._own:
            return self._settings.get("spark.master", "local").partition("[")[0] == "local"
        host = urlparse(os.environ.get("SPARK_REMOTE", "")).hostname
        if "DATABRICKS_RUNTIME_VERSION" in os.environ or host not in (None, "localhost", "127.0.0.1", "::1"):
            return False
        try:
            return str(self().conf.get("spark.master")).partition("[")[0] == "local"
        except Exception:  # Serverless compute hides its master.
            return False

    @property
    def solitary(self) -> bool:
        """Whether Spark is ours alone, and all on this machine."""
        return self._own and self.local

    def expect(self, values: int) -> None:
        """Says how much data the next stage takes, to size the shuffles of a session of our own."""
        if self._tunable:
            self._values = values

    @cached_property
    def _tunable(self) -> bool:
        submitted = "PYSPARK_GATEWAY_PORT" in os.environ and self().conf.get(OWN, None)
        return bool(self._own or submitted) and self.local

    def _fit(self, spark: SparkSession, values: int) -> None:
        waves = -(-values // (_PARTITION_VALUES * local_spark.CORES))
        tuned = {"spark.sql.shuffle.partitions": str(max(1, waves) * local_spark.CORES)}
        for name in tuned.keys() - self._settings.keys():
            spark.conf.set(name, tuned[name])

    def _start_own(self) -> SparkSession:
        """Small jobs that ask nothing special of Spark use the warm session, if the user has started one."""
        packages, brief = packages_for(self._jobs), is_brief(self._jobs)
        if not (brief and not packages and not self._settings and (server := warm.running())):
            return local_spark.start(
                self._settings, packages, brief=brief, changes_case=_changes_case(self._jobs)
            )
        os.environ.update(server.environment)
        from pyspark.sql import SparkSession

        return SparkSession.builder.getOrCreate()

    def _start(self, started: Future[SparkSession]) -> None:
        try:
            if self._own:
                spark = self._start_own()
            else:
                from pyspark.sql import SparkSession

                spark = self._given or SparkSession.builder.getOrCreate()
            self._silenced = _silence_error_loggers()
            started.set_result(spark)
        except BaseException as error:
            started.set_exception(error)


def settings_for(jobs: Sequence[Job], *, local: bool) -> dict[str, str]:
    """What the jobs' environments ask of Spark."""
    settings: dict[str, str] = {}
    for job in jobs if local else ():
        for name in _connections(job):
            settings |= job.environment.connections[name].spark_settings(job.environment.state)
    if (endpoint := storage.s3_endpoint()) and any(map(_uses_s3, jobs)):
        settings |= {
            "spark.executorEnv.AWS_ENDPOINT_URL": endpoint,
            "spark.hadoop.fs.s3a.endpoint": endpoint,
            "spark.hadoop.fs.s3a.path.style.access": "true",
        }
    for job in jobs:
        settings |= job.environment.settings.spark or {}
    return settings


def is_brief(jobs: Sequence[Job]) -> bool:
    """Whether the jobs are known to have little input: files, or tables in folders."""
    return all(
        _input_bytes(job, name) < _BRIEF_BYTES for job in jobs for name in job.stages if not job.inputs(name)
    )


def _changes_case(jobs: Sequence[Job]) -> bool:
    """A guess from the words of the jobs. A wrong one costs only time."""
    stages = (stage for job in jobs for stage in job.stages.values())
    return any(
        _CASE_WORDS.search(str(stage.model_dump(exclude_defaults=True, warnings=False))) for stage in stages
    )


def _input_bytes(job: Job, source: str) -> float:
    stage = job.stages[source]
    if isinstance(stage, FileStage):
        try:
            return weight(list_files(stage, job.folder))
        except (RunError, OSError):  # An earlier job may yet write it.
            return 0
    connection = job.environment.connections.get(getattr(stage, "connection", ""))
    if isinstance(connection, FolderConnection) and (table := getattr(stage, "table", None)):
        folder = connection.folder_of(table, job.environment.root, job.environment.state)
        return _PARQUET_RATIO * weight(storage.files_in(folder, recursive=True))
    return _ROW_BYTES * rows if isinstance(rows := getattr(stage, "rows", None), int) else math.inf


def packages_for(jobs: Sequence[Job]) -> list[str]:
    """The jars, beside Delta's, that the jobs need."""
    packages = []
    for job in jobs:
        used = [job.environment.connections[name] for name in _connections(job)]
        packages += [package for connection in used for package in connection.packages(jars.spark_version())]
        packages += jars.s3_packages() if _uses_s3(job) else []
    return packages


def _uses_s3(job: Job) -> bool:
    """Whether Spark itself does. Sources and state are read and written through Arrow."""
    folders = [getattr(job.environment.connections[name], "path", None) for name in _connections(job)]
    return any(str(place).startswith(("s3://", "s3a://")) for place in (job.environment.scratch, *folders))


def _connections(job: Job) -> list[str]:
    used = {getattr(stage, "connection", None) for stage in job.stages.values()}
    return [name for name in job.environment.connections if name in used]


def _silence_error_loggers() -> list[logging.Logger]:
    """PySpark 4 logs each failed query's message, which may quote a row's values."""
    if not find_spec("pyspark.logger"):
        return []
    from pyspark.logger import PySparkLogger

    loggers = map(PySparkLogger.getLogger, ("DataFrameQueryContextLogger", "SQLQueryContextLogger"))
    speaking: list[logging.Logger] = [logger for logger in loggers if not logger.disabled]
    for logger in speaking:
        logger.disabled = True
    return speaking


def _active() -> SparkSession | None:
    if "pyspark.sql" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None
