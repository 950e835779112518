"""The Spark session of a run: the caller's, a remote one, or one that is started when first needed."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self
from urllib.parse import urlparse

from stages.graph.job import Job
from stages.runtime import local_spark, warm
from stages.runtime.needs import changes_case, is_brief, packages_for, settings_for

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PARTITION_VALUES = 8_000_000
"""About how many values a local shuffle partition should hold."""
OWN = "spark.stagegraph.own"
"""Marks a session that `stages submit` started."""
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
            logger.removeFilter(self._silence)

    def _silence(self, _: logging.LogRecord) -> bool:
        return False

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
        server = warm.running() if brief and not packages and not self._settings else None
        if server is None:
            case = changes_case(self._jobs)
            return local_spark.start(self._settings, packages, brief=brief, changes_case=case)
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
            self._silenced = _error_loggers()
            for logger in self._silenced:
                logger.addFilter(self._silence)
            started.set_result(spark)
        except BaseException as error:
            started.set_exception(error)


def _error_loggers() -> list[logging.Logger]:
    """PySpark 4 logs each failed query's message to these, and it may quote a row's values."""
    if not find_spec("pyspark.logger"):
        return []
    from pyspark.logger import PySparkLogger

    return [PySparkLogger.getLogger(f"{kind}QueryContextLogger") for kind in ("DataFrame", "SQL")]


def _active() -> SparkSession | None:
    if "pyspark.sql" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None
