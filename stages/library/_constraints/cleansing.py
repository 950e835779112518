"""The rows part-way through the Issue Resolver, as one frame that only ever gains hidden columns.

A constraint never filters and never overwrites. It adds a column for each value that it changes, and marks
the rows that it removes. So the row as it entered is still there for `rejects`, and Spark has no filter to
push through the steps, which would copy each step's expression into the next and grow without bound.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias

from stages.library._constraints.steps import Steps
from stages.model.columns import ORDER, Field
from stages.model.lazy import F
from stages.model.rows import Inputs, Routed, Rows, col

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

    from stages.model.context import Context

Measuring: TypeAlias = "Generator[Sequence[Column], Sequence[Any], Column]"
"""Yields aggregates, is sent their values, and in the end returns a constant."""


@dataclass(frozen=True)
class _Waiting:
    """A change whose new value is yet to be measured."""

    step: int
    where: Column
    measuring: Measuring


class Cleansing:
    """A constraint's work is computed for every row. Only the rows that reached it are counted."""

    def __init__(self, inputs: Inputs[Rows], context: Context) -> None:
        self.inputs = inputs
        self.context = context
        self.entered = inputs.main
        self.steps = Steps(self.entered.frame, context, self.entered.depth)
        self._labels: list[str] = []
        self._waiting: dict[str, _Waiting] = {}
        # The rest hold names of the frame's columns: by the input's column, and by step.
        self._values = {name: name for name in self.entered.columns.names}
        self._reasons: dict[int, str] = {}
        self._changed: dict[int, str] = {}

    def begin(self, subject: str) -> None:
        """Moves on to the next constraint."""
        self._labels.append(f"constraint {self.step + 1} ({subject})")
        self.steps.begin()

    @property
    def step(self) -> int:
        return len(self._labels)

    @property
    def label(self) -> str:
        return self._labels[-1]

    @property
    def kept(self) -> Column:
        """Whether no constraint so far has removed the row."""
        return self._reason().isNull()

    def value(self, name: str) -> Column:
        """A column as the constraints so far have left it. Ask for it before taking the frame."""
        name = self.entered.columns[name].name
        if name in self._waiting:
            self.measure()
        return self.steps.read(self._values[name])

    def change(self, names: Sequence[str], new: Callable[[Field, Column], Column]) -> None:
        """Gives each column what `new` makes of its present value."""
        self._change(
            self.step, {f.name: new(f, self.value(f.name)) for f in self.entered.columns.only(names)}
        )

    def change_to_measured(self, field: Field, where: Column, measuring: Measuring) -> None:
        """Sets a column to a statistic. That waits until the column is needed, so that many share a pass."""
        self._waiting[field.name] = _Waiting(self.step, where, measuring)

    def remove(self, reasons: Mapping[str, Column]) -> None:
        """Removes each row for the first reason whose condition it meets."""
        reason = F.coalesce(*(F.when(met, f"{self.label}: {why}") for why, met in reasons.items()))
        self._reasons[self.step] = self.steps.add(reason)

    def measure(self) -> None:
        """Makes the changes that wait for a statistic."""
        if not self._waiting:
            return
        waiting, self._waiting = self._waiting, {}
        constants = _together(self.context, self.steps.frame, {n: w.measuring for n, w in waiting.items()})
        for name, change in waiting.items():
            self._change(
                change.step, {name: F.when(change.where, constants[name]).otherwise(self.value(name))}
            )

    def routed(self) -> Routed:
        self.measure()
        removals = (
            F.when(self.steps.read(reason).isNotNull(), step) for step, reason in self._reasons.items()
        )
        last = col(self.steps.add(F.coalesce(*removals, F.lit(self.step + 1))))
        reason = col(self.steps.add(self._reason()))
        tallies = {}
        for step, label in enumerate(self._labels, 1):
            if step in self._reasons:
                tallies[f"{label}: removed"] = last == step
            else:
                tallies[f"{label}: changed"] = (last > step) & col(self._changed[step])
        values = [
            col(name) if now == name else F.when(reason.isNull(), col(now)).otherwise(col(name)).alias(name)
            for name, now in self._values.items()
        ]
        hidden = [last, reason, *map(col, [*self._changed.values(), *[ORDER] * self.entered.ordered])]
        frame = self.steps.frame.select(*values, *hidden)
        return Routed(frame, F.when(reason.isNotNull(), "rejects"), reason, tallies)

    def _reason(self) -> Column:
        return F.coalesce(*map(self.steps.read, self._reasons.values()), F.lit(None).cast("string"))

    def _change(self, step: int, new: Mapping[str, Column]) -> None:
        same = [value.eqNullSafe(col(self._values[name])) for name, value in new.items()]
        self._changed[step] = self.steps.add(~F.least(F.lit(True), *same))
        self._values |= {name: self.steps.add(value) for name, value in new.items()}


def _together(context: Context, frame: DataFrame, measurings: Mapping[str, Measuring]) -> dict[str, Column]:
    """Runs the measurings side by side, with one pass over the frame for each round of their questions."""
    constants: dict[str, Column] = {}
    asked = {name: next(measuring) for name, measuring in measurings.items()}
    while asked:
        answers = iter(context.measure(frame, [each for question in asked.values() for each in question]))
        for name, question in list(asked.items()):
            try:
                asked[name] = measurings[name].send(list(islice(answers, len(question))))
            except StopIteration as done:
                constants[name] = done.value
                del asked[name]
    return constants
