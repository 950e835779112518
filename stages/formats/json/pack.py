"""Small texts joined into one, so that many files or cells are flattened together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Generic, TypeVar

from stages.formats.arrays import Vector
from stages.formats.json import tokens
from stages.formats.json.tokens import Text
from stages.model.lazy import np

T = TypeVar("T")


class Pack(Generic[T]):
    """Valid JSON that remembers where each of its parts came from."""

    def __init__(self, texts: list[Text], origins: list[T]) -> None:
        self.text = texts[0] if len(texts) == 1 else b"".join(texts)
        self.origins = origins
        self.starts = np.cumsum([0, *map(len, texts[:-1])])

    def parts(self, at: Vector) -> Vector:
        """The part that each place in the text lies in."""
        return self.starts.searchsorted(at, side="right") - 1

    def lines_into_part(self, at: Vector) -> Vector:
        return self._breaks.searchsorted(at) - self._breaks.searchsorted(self.starts[self.parts(at)])

    @cached_property
    def _breaks(self) -> Vector:
        data, step = np.frombuffer(self.text, np.uint8), tokens.STRETCH
        found = [np.flatnonzero(data[at : at + step] == 10) + at for at in range(0, len(data) + 1, step)]
        return np.concatenate(found, dtype=np.int32)


def packs(parts: Iterable[tuple[Text, T]]) -> Iterator[Pack[T]]:
    """The parts in order, about a stretch at a time. A part that is larger than that is left alone."""
    texts: list[Text] = []
    origins: list[T] = []
    size = 0
    for text, origin in parts:
        size += len(text) + 16
        if texts and size > tokens.STRETCH:
            yield Pack(texts, origins)
            texts, origins, size = [], [], len(text)
        texts.append(text)
        origins.append(origin)
    if texts:
        yield Pack(texts, origins)
