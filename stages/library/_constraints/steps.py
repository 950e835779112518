"""A frame that gains hidden columns, in as few `select`s as their dependence on each other allows."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING

from stages.model.columns import HIDDEN
from stages.model.rows import DEEPEST, col

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

    from stages.model.context import Context


class Steps:
    def __init__(self, frame: DataFrame, context: Context, depth: int) -> None:
        """`depth` is how many `select`s the frame has already."""
        self._frame, self._context = frame, context
        self._numbers = count()
        self._layers: list[list[Column]] = []
        """The `select`s yet to be made."""
        self._after: dict[str, int] = {}
        """How many of them must be made before a column exists."""
        self._layer, self._depth = 0, depth

    def begin(self) -> None:
        """Starts a step, whose new columns will depend only on what it reads from now on."""
        self._layer = 0
        if self._depth + len(self._layers) >= DEEPEST:
            self._frame, self._depth = self._context.settle(self.frame).frame, 0

    def read(self, name: str) -> Column:
        self._layer = max(self._layer, self._after.get(name, 0))
        return col(name)

    def add(self, value: Column) -> str:
        """The name of a new column, in which the value is computed once."""
        name = f"{HIDDEN}step{next(self._numbers)}"
        if self._layer == len(self._layers):
            self._layers.append([])
        self._layers[self._layer].append(value.alias(name))
        self._after[name] = self._layer + 1
        return name

    @property
    def frame(self) -> DataFrame:
        for layer in self._layers:
            self._frame = self._frame.select("*", *layer)
        self._depth += len(self._layers)
        self._layers, self._after, self._layer = [], {}, 0
        return self._frame

    def joined(self, frame: DataFrame) -> None:
        """Goes on from a join of `frame` that kept every row."""
        self._frame, self._depth = frame, self._depth + 1
