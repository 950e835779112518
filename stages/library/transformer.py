"""Derives columns and routes rows with DataStage's expression language."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from stages.expressions.options import Constants, Conversions, Loop, Output, Variables
from stages.expressions.plan import Plan
from stages.expressions.program import Program
from stages.expressions.transform import add_loop, add_output, add_variables
from stages.library._programs import REJECTS, ProgramStage, port_problems, rejects_port
from stages.model.columns import Columns
from stages.model.errors import OptionPath, Problem
from stages.model.options import Limit
from stages.model.rows import MAIN
from stages.model.stage import Port


class Transformer(Output, ProgramStage):
    """Derives columns and routes rows, in DataStage's expression language.

    `columns`, `where`, `propagate` and `drop` describe the main output; `outputs` adds named ones. A row
    leaves by every output whose constraint it meets, and by `dropped` if it meets none. A row with a value
    that does not fit fails the run, unless `rejects` is linked.
    """

    constants: Constants = Field(default_factory=dict)
    """Values by name, such as `Country: ${country}`. This is how parameters reach expressions."""
    variables: Variables = Field(default_factory=dict)
    """Stage variables, computed in order. One that is read before its turn has the previous row's value."""
    loop: Loop | None = None
    """Repeats the outputs for each input row."""
    outputs: dict[str, Output] = Field(default_factory=dict)
    """Named outputs, in order. With these alone, the stage has no main output."""
    conversions: Conversions = "exact"
    """`datastage` gives DataStage's answer for a value that does not fit, and counts it as a warning."""
    legacy_nulls: bool = False
    """DataStage's rule before 8.5: a row is a reject if an expression computes with a NULL column."""
    max_rejects: Limit = "5%"
    """How many rows may go to a linked `rejects` port before the run fails."""

    keeps_rows: ClassVar[bool] = True
    expression_options: ClassVar[frozenset[str]] = frozenset(
        {"where", "columns", "variables", "loop", "outputs"}
    )

    def _outputs(self) -> Mapping[str, Output]:
        """In the order in which they take rows. The main one is first or, if it is an otherwise, last."""
        if self.outputs and not self.model_fields_set & Output.model_fields.keys():
            return self.outputs
        return {**self.outputs, MAIN: self} if self.otherwise else {MAIN: self, **self.outputs}

    def ports(self) -> Mapping[str, Port]:
        sides = {REJECTS: rejects_port(self.conversions), self.rest[0]: Port.DROPPED}
        return dict.fromkeys(self._outputs(), Port.OUTPUT) | sides

    def check(self, folder: str) -> Iterator[Problem]:
        yield from port_problems({("outputs", name): name for name in self.outputs}, (REJECTS, self.rest[0]))
        for port, output in self._outputs().items():
            if output.drop and not output.propagate:
                at = ("outputs", port) if port else ()
                yield Problem((*at, "drop"), "without propagate there is nothing to drop", "remove drop")
        yield from super().check(folder)

    def expressions(self) -> Iterator[tuple[OptionPath, str, str | None]]:
        looped = self.loop.variables if self.loop else {}
        at: OptionPath
        for at, variables in [(("variables",), self.variables), (("loop", "variables"), looped)]:
            for name, variable in variables.items():
                yield (*at, name, "value"), name, variable.value
                yield (*at, name, "initial"), name, variable.initial
        yield ("loop", "while"), "while", self.loop.while_ if self.loop else None
        for port, output in self._outputs().items():
            at = ("outputs", port) if port else ()
            yield (*at, "where"), f"{port}.where" if port else "where", output.where
            for name, derivation in output.columns.items():
                yield (*at, "columns", name, "value"), name, derivation.value

    def program(self, columns: Columns, plan: Plan) -> Program:
        plan.datastage = self.conversions == "datastage"
        program, live = Program(plan, columns), "true"
        fixed, compiler = program.compilers(self.constants, self.from_ or "")
        if self.legacy_nulls:
            compiler = replace(compiler, never_null=frozenset(compiler.values) - frozenset(fixed.values))
        compiler, program.misfits = add_variables(program, compiler, fixed, self.variables, ("variables",))
        if self.loop:
            compiler, live = add_loop(program, compiler, self.loop)
        for port, output in self._outputs().items():
            add_output(program, compiler, port, output, live)
        return program
