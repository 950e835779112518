"""The top level of a job file and of a container's file."""

from __future__ import annotations

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt

from stages.graph.document import Document
from stages.graph.validation import validate
from stages.model.errors import JobError, Problem
from stages.model.options import Listed, Model
from stages.model.rows import MAIN

_UNSUPPORTED_FIX = "write this part by hand, then remove the line"
Header = TypeVar("Header", bound=Model)


class JobFile(Model):
    name: str | None = None
    """Identifies the job's runs and claims. The default is the file's name, or for job.yml its folder's."""
    description: str = ""
    params: dict[str, str | None] | None = None
    """Each parameter's default. One with none is required."""
    retries: NonNegativeInt = 0
    """How often a stage is tried again after a fault that can pass."""
    retry_delay: NonNegativeFloat = 5
    """Seconds before the first retry; each later one waits twice as long."""
    sensitive: bool = False
    """Keeps every row out of state and reports."""
    after: Listed[str] = ()
    """Jobs that run first, when they are run together."""
    stages: dict[str, Any] = Field(min_length=1)


def _by_port(value: Any) -> Any:
    if not isinstance(value, dict):
        return {MAIN: value} if isinstance(value, str) else value
    return {MAIN if port == "main" else port: link for port, link in value.items()}


class ContainerFile(Model):
    description: str = ""
    inputs: Listed[str] = ()
    """Names that its stages can link to."""
    outputs: Annotated[dict[str, str], BeforeValidator(_by_port)] = Field(default_factory=dict)
    """The link of the main port, or `{port: link}`, where `main` is the main port."""
    params: dict[str, str | None] | None = None
    """Each parameter's default. One with none is required."""
    stages: dict[str, Any] = Field(min_length=1)


def read_header(model: type[Header], document: Document) -> Header:
    """Leaves its faults in the document. Raises `JobError` if there are no stages to go on with."""
    data = dict(document.data)
    unsupported = take_unsupported(data)
    checked = validate(model, data)
    for problem in (*unsupported, *(checked.problems if "stages" in data or not unsupported else ())):
        document.add(problem)
    if checked.model is None:
        raise JobError(document.faults)
    return checked.model


def take_unsupported(options: dict[str, Any]) -> list[Problem]:
    """Takes out what `stages import` could not translate."""
    notes = options.pop("unsupported", None) or []
    return [
        Problem(("unsupported", index), f"unsupported: {note}", _UNSUPPORTED_FIX)
        for index, note in enumerate(notes if isinstance(notes, list) else [notes])
    ]
