"""A file target's options, as the file store takes them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from stages.model.columns import Columns
from stages.model.file_stage import FILES

if TYPE_CHECKING:
    import pyarrow as pa


class Encoder(Protocol):
    """Turns rows into bytes. It is pickled to the executors, whose parts are joined by a byte copy."""

    def head(self) -> bytes:
        """What the file begins with, even when it has no rows."""

    def encode(self, rows: pa.Table) -> bytes:
        """The next records. Raises `RunError` for a value that would not read back."""


@dataclass(frozen=True)
class WholeFile:
    """A format whose parts cannot be joined by a byte copy, so that one executor writes all of it."""

    write: Callable[[Columns, Iterable[pa.Table], pa.NativeFile], None]
    count: Callable[[str], int]
    """How many rows the file at an address holds."""


@dataclass(frozen=True)
class FileWrite:
    path: str
    """An absolute address. The store compresses what an `Encoder` gives, if the name asks for that."""
    encoder: Callable[[Columns], Encoder] | WholeFile
    """Raises `RunError` for columns that it cannot write."""
    allow_empty: bool = False
    connection: str = FILES
    replaces_all: bool = True

    @property
    def key(self) -> tuple[str, str]:
        return FILES, self.path
