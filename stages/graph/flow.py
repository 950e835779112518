"""The columns on each link, worked out stage by stage, and the faults that this finds."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from stages.graph.cuts import mentions
from stages.graph.job import Job, link_name
from stages.model.columns import Columns, Field
from stages.model.errors import OptionPath, Problem, StagesError, suggest
from stages.model.options import input_columns
from stages.model.rows import MAIN, Inputs
from stages.model.stage import Stage


@dataclass(frozen=True)
class Doubts:
    """The stages whose faults are reported already."""

    cut: Collection[str] = ()
    """Faulty options were cut from these."""
    retyped: Collection[str] = ()
    """These may give a wrong type, so only names are checked after them."""
    opaque: Collection[str] = ()
    """These may lack a port or a column, so nothing is checked against them."""


class Flow:
    """A link is absent from `columns` until its columns are known; the stages after it then go unchecked."""

    def __init__(self, job: Job, doubts: Doubts | None = None) -> None:
        self._job, self.doubts = job, doubts or Doubts()
        self.columns: dict[str, Columns] = {}

    def step(self, name: str, discovered: Columns | None = None, *, faulty: bool = False) -> list[Problem]:
        """Checks a stage against its inputs, and notes its ports' columns.

        `discovered` are a source's own columns. `faulty` says that the stage's `check` has found a fault.
        """
        stage, links, doubts = self._job.stages[name], self._job.inputs(name), self.doubts
        if stage.needs_input and not stage.from_:
            return []
        inputs = Inputs({link: self.columns[link] for link in links if link in self.columns})
        problems = unknown_columns(input_columns(stage), inputs.main) if links and links[0] in inputs else []
        if not all(link in inputs for link in links):
            return problems
        unsure = bool(doubts.retyped and (self._job.needed_for(name) - {name}) & set(doubts.retyped))
        excused = faulty or unsure or name in doubts.cut
        if not unsure:
            with _noting_errors(problems, excused):
                problems.extend(_problems_with_columns(stage, inputs))
        with _noting_errors(problems, excused):
            given = dict(stage.gives(inputs, self._job.folder))
            if discovered is not None:
                given[MAIN] = discovered
            if name not in doubts.opaque:
                self.columns.update({link_name(name, port): c for port, c in given.items() if c is not None})
        return problems


def unknown_columns(named: Iterable[tuple[OptionPath, str]], columns: Columns) -> list[Problem]:
    return [
        Problem(at, f"no column {name}", suggest(name, columns.names))
        for at, name in named
        if name not in columns
    ]


def _problems_with_columns(stage: Stage, inputs: Inputs[Columns]) -> Iterator[Problem]:
    """A stage counts on the columns that it names, so a stand-in takes the place of each unknown one."""
    unknown = [name for _, name in input_columns(stage) if inputs and name not in inputs.main]
    if unknown:
        inputs = Inputs(inputs | {next(iter(inputs)): inputs.main.plus(map(Field, unknown))})
    for problem in stage.check_columns(inputs):
        if not any(mentions(problem, name) for name in unknown):
            yield problem


@contextmanager
def _noting_errors(problems: list[Problem], excused: bool) -> Iterator[None]:
    """A stage with a known fault may fail in any way when it is asked more, and that says nothing new."""
    try:
        yield
    except Exception as error:
        if excused or any(not problem.warning for problem in problems):
            return
        if not isinstance(error, StagesError):
            raise
        problems.append(Problem((), error.message, error.fix))
