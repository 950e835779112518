"""Routes rows by where clauses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from stages.expressions.options import Constants
from stages.expressions.plan import Plan, any_of, only_if
from stages.expressions.program import Branch, Program, labelled
from stages.expressions.syntax import parse
from stages.library._programs import REJECTS, ProgramStage, port_problems
from stages.model.columns import Columns
from stages.model.errors import OptionPath, Problem
from stages.model.options import AnyCase
from stages.model.rows import MAIN
from stages.model.stage import Port


class Filter(ProgramStage):
    """Passes rows unchanged to each output whose where clause they meet; the rest leave by `rejects`.

    A clause has comparisons, BETWEEN, IN, LIKE, IS [NOT] NULL, AND, OR, NOT and the Transformer's functions.
    """

    where: str | None = None
    """The clause of the main output."""
    outputs: dict[str, str] = Field(default_factory=dict)
    """Clauses by port name, in order."""
    otherwise: str | None = None
    """The name of an ordinary output for the rows that meet no clause, in place of `rejects`."""
    first_match: bool = False
    """Sends a row only to the first output whose clause it meets."""
    nulls: Annotated[Literal["lowest", "highest", "unknown"], AnyCase] = "lowest"
    """How NULL compares: below every value as in DataStage, above every value, or never, as in SQL."""
    constants: Constants = Field(default_factory=dict)
    """Values by name, such as `Country: ${country}`. This is how parameters reach clauses."""

    rest: ClassVar[tuple[str, str]] = (REJECTS, "meets no where clause")
    expression_options: ClassVar[frozenset[str]] = frozenset({"where", "outputs"})

    def _clauses(self) -> dict[str, str]:
        return ({} if self.where is None else {MAIN: self.where}) | self.outputs

    def ports(self) -> Mapping[str, Port]:
        names = [*(self._clauses() or [MAIN]), *filter(None, [self.otherwise])]
        return dict.fromkeys(names, Port.OUTPUT) | {REJECTS: Port.DROPPED}

    def check(self, folder: str) -> Iterator[Problem]:
        if not self._clauses():
            yield Problem((), "where or outputs is required", "write, for example: where: AMOUNT > 0")
        names: dict[OptionPath, str] = {("outputs", name): name for name in self.outputs}
        if self.otherwise:
            names["otherwise",] = self.otherwise
        yield from port_problems(names, (REJECTS,))
        yield from super().check(folder)

    def expressions(self) -> Iterator[tuple[OptionPath, str, str | None]]:
        for port, clause in self._clauses().items():
            yield ("outputs", port) if port else ("where",), port or "where", clause

    def program(self, columns: Columns, plan: Plan) -> Program:
        program = Program(plan, columns, exclusive=self.first_match or len(self._clauses()) == 1)
        compiler = replace(program.compilers(self.constants, self.from_ or "")[1], nulls=self.nulls)
        for port, (at, subject, clause) in zip(self._clauses(), self.expressions(), strict=True):
            with program.catching(*at, subject=subject):
                test = compiler.condition(parse(clause or ""))
                reached = f"NOT {any_of(b.takes for b in program.branches)}" if self.first_match else "true"
                program.misfits += only_if(reached, labelled(subject, test.misfits))
                takes = plan.bind(f"coalesce({test}, false)")
                program.branches.append(Branch(port, takes, program.unchanged()))
        program.add_otherwise(self.otherwise)
        return program
