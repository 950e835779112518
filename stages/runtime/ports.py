"""What a stage hands back, turned into the counted rows of each port.

There are three ways. A frame is *stored*: written once, in a folder for each port. Large input that is
only routed is *sifted*, as sifting.py tells. And a light stage on large input is *deferred*: one narrow
pass counts it, and its rows are left for the next stage to compute.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from stages.graph.job import link_name
from stages.model.columns import HIDDEN, ORDER, REJECT, Columns, rejected, with_order
from stages.model.errors import RunError
from stages.model.lazy import F
from stages.model.rows import MAIN, Routed, Rows
from stages.model.stage import Outputs, Port
from stages.runtime.attempt import Attempt
from stages.runtime.layout import REASON, Layout, with_port, with_reason
from stages.runtime.scratch import PORT, Tally, measure
from stages.runtime.sifting import FILE, ROW, Sifting, located
from stages.stores.foreign import ours

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

_DEFERRED_VALUES, _MOST_DEFERRED = 2_000_000, 3

Counted = dict[tuple[str, str], int]
"""The rows that met each condition of a `Routed`, by its kind and its name."""


@dataclass
class Splitter:
    attempt: Attempt
    stage: str
    declared: Mapping[str, Columns | None]
    """Each port's columns; None where only its frame can tell."""
    inputs: Sequence[Rows]
    counted: Counted = field(default_factory=dict)

    @cached_property
    def _kinds(self) -> Mapping[str, Port]:
        return self.attempt.job.stages[self.stage].ports()

    @property
    def _layout(self) -> Layout:
        return Layout(self.stage, self.attempt.record.run_id)

    def _is_side(self, port: str) -> bool:
        return self._kinds[port] is not Port.OUTPUT

    def _needs_order(self, port: str) -> bool:
        return self._is_side(port) or self.attempt.needs_order(link_name(self.stage, port))

    def _readers(self, port: str) -> Sequence[str]:
        return self.attempt.job.readers(link_name(self.stage, port))

    def split(self, outputs: Outputs) -> dict[str, Rows]:
        given = outputs if isinstance(outputs, Mapping) else {MAIN: outputs}
        ports: dict[str, Rows] = {}
        for port, output in given.items():
            if isinstance(output, Routed):
                rest = [other for other in self._kinds if other not in given and other not in ports]
                own = [port] if port in self._kinds else []
                ports |= self._route(output, port, own if output.port is None else own + rest)
            elif port not in self._kinds:
                raise RunError(
                    f"the stage gave rows for {port or 'a main port'}, which is not among its ports"
                )
            else:
                ports |= (
                    {port: output} if isinstance(output, Rows) else self._store(Routed(output), port, [port])
                )
        return self._with_empty(ports)

    def fuse(self, frame: DataFrame, count: int) -> dict[str, Rows]:
        """A main port whose count is known, and whose frame is left for the next stage to compute."""
        depth = max(rows.depth for rows in self.inputs)
        return self._with_empty({MAIN: self._lazy(Routed(frame), MAIN, count, depth)})

    def _with_empty(self, ports: dict[str, Rows]) -> dict[str, Rows]:
        main = ports[MAIN].columns if MAIN in ports else Columns()
        for port in self._kinds:
            columns = self.declared.get(port) or (rejected(main) if self._is_side(port) else main)
            ports.setdefault(port, Rows(columns, 0, False, self.attempt.session, bare=True))
        return ports

    def _route(self, routed: Routed, default: str, ports: list[str]) -> dict[str, Rows]:
        if routed.port is not None and ports[0] == default:
            if default == MAIN and routed.light and self._worth_deferring():
                return self._defer(routed, ports)
            if unchanged := self._siftable(routed, ports):
                return self._sift(unchanged, routed, ports)
        return self._store(routed, default, ports)

    def _worth_deferring(self) -> bool:
        """Only where the main port feeds just one stage, which would otherwise read it back."""
        readers, first = self._readers(MAIN), self.inputs[0]
        if len(readers) != 1 or readers[0] in self.attempt.job.targets:
            return False
        return first.count * len(first.columns) > _DEFERRED_VALUES and first.depth < _MOST_DEFERRED

    def _defer(self, routed: Routed, ports: list[str]) -> dict[str, Rows]:
        """Stores only the other ports that are read. Of the rest, just the first rows are ever computed."""
        assert routed.port is not None
        name, conditions = F.coalesce(routed.port, F.lit(MAIN)), _conditions(routed)
        tests = [*(name == port for port in ports), *conditions.values()]
        measured = measure(routed.frame, [F.count_if(test) for test in tests])
        counts = dict(zip(ports, measured, strict=False))
        self.counted |= zip(conditions, measured[len(ports) :], strict=True)

        def taking(some: list[str]) -> Routed:
            return Routed(
                routed.frame.where(name.isin(some)), routed.port, routed.reason, sources=routed.sources
            )

        others = [port for port in ports[1:] if counts[port]]
        read = [port for port in others if self._readers(port) or self._kinds[port] is not Port.DROPPED]
        found = self._store(taking(read), MAIN, read) if read else {}
        depth = 1 + max(rows.depth for rows in self.inputs)
        unread = [port for port in [MAIN, *others] if port not in read]
        return {port: self._lazy(taking([port]), port, counts[port], depth) for port in unread} | found

    def _lazy(self, routed: Routed, port: str, count: int, depth: int) -> Rows:
        """The rows of a frame that all leave by one port."""
        side = self._is_side(port)
        frame, columns = self._columns(with_reason(routed.frame, routed) if side else routed.frame, [port])
        lazy = self._layout.one_port(frame, columns[port], routed.sources.get(port, {}), side)
        return Rows(
            columns[port], count, ORDER in frame.columns, self.attempt.session, lazy=lazy, depth=depth
        )

    def _store(self, routed: Routed, default: str, ports: list[str]) -> dict[str, Rows]:
        scratch, conditions = self.attempt.scratch, _conditions(routed)
        tally = Tally(routed.frame, conditions) if conditions else None
        frame = with_port(with_reason(tally.frame if tally else routed.frame, routed), routed, default, ports)
        frame, wanted = self._columns(frame, ports)
        if tally and routed.port is not None:  # Only rows that are tallied may leave by no port.
            frame = frame.where(f"{PORT} > 0")
        held = {port: _as_held(wanted[port], routed.sources.get(port, {})) for port in ports}
        ordered = [ORDER in frame.columns and self._needs_order(port) for port in ports]
        together = Columns().plus(column for columns in held.values() for column in columns)
        folder = scratch.write(
            self._layout.all_ports(frame, together, list(map(self._is_side, ports)), ordered)
        )
        valued = together.without(name for name in REJECT.names if name not in frame.columns)
        found = {}
        for place, (port, in_order) in enumerate(zip(ports, ordered, strict=True), 1):
            foreign = any(not name.startswith(HIDDEN) for name in valued.without(held[port].names).names)
            part = folder if routed.port is None else f"{folder}/{PORT}={place}"
            rows = scratch.rows(part, held[port], in_order, bare=not (foreign or in_order))
            found[port] = rows if held[port] == wanted[port] else self._renamed(rows, wanted[port])
        if tally:
            self.counted |= tally.counts(sum(rows.count for rows in found.values()))
        return found

    def _renamed(self, rows: Rows, columns: Columns) -> Rows:
        if not rows.count:
            return replace(rows, columns=columns)
        return self.attempt.scratch.settle(rows.frame.toDF(*columns.names, *[ORDER] * rows.ordered), columns)

    def _columns(self, frame: DataFrame, ports: list[str]) -> tuple[DataFrame, dict[str, Columns]]:
        """Each port's columns: as declared or, where only the frame can tell, its own in our types."""
        known = {port: columns for port in ports if (columns := self.declared.get(port)) is not None}
        if len(known) == len(ports):
            return frame, known
        frame = ours(frame)
        own = Columns.from_spark(frame.schema)
        return frame, {
            port: known.get(port) or (rejected(own) if self._is_side(port) else own) for port in ports
        }

    def _siftable(self, routed: Routed, ports: list[str]) -> Rows | None:
        """The input, if it is large and stored, and each port takes its rows just as they are."""
        rows = next((r for r in self.inputs if r.ordered and r.files and r.frame is routed.frame), None)
        if rows is None or rows.few or _conditions(routed) or self._is_side(ports[0]):
            return None
        as_they_are = {
            port: rejected(rows.columns) if self._is_side(port) else rows.columns for port in ports
        }
        return rows if all(self.declared.get(port) == as_they_are[port] for port in ports) else None

    def _sift(self, rows: Rows, routed: Routed, ports: list[str]) -> dict[str, Rows]:
        scratch = self.attempt.scratch
        leaving = with_port(with_reason(located(rows.frame), routed), routed, ports[0], ports).where(
            f"{PORT} <> 1"
        )
        reason = "string(NULL)" if routed.reason is None else REASON
        marks = leaving.selectExpr(FILE, ROW, f"{PORT} AS port", f"{reason} AS reason").repartition(FILE)
        sifting = Sifting(
            stored=rows.stored,
            ports=[with_order(self.declared[port] or Columns(), self._needs_order(port)) for port in ports],
            sides=[self._is_side(port) for port in ports],
            marks=scratch.write(marks, by=FILE),
            folder=scratch.new_folder(),
            stage=self.stage,
            run_id=self.attempt.record.run_id,
        )
        return dict(zip(ports, sifting.run(rows, self.attempt.session), strict=True))


def _conditions(routed: Routed) -> dict[tuple[str, str], Column]:
    kinds = {"tallies": routed.tallies, "warnings": routed.warnings, "failures": routed.failures}
    return {(kind, name): condition for kind, named in kinds.items() for name, condition in named.items()}


def _as_held(columns: Columns, held_in: Mapping[str, str]) -> Columns:
    return Columns(replace(column, name=held_in.get(column.name, column.name)) for column in columns)
