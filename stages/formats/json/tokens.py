"""Finds the brackets, commas and colons of JSON text, a whole stretch at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from stages.formats.arrays import Vector
from stages.model.lazy import np

Text = bytes | memoryview

STRETCH = 1 << 20
"""The bytes that are worked on at once: few enough to stay in the processor's cache."""
MAX_DEPTH = 256
TOO_DEEP = f"the document nests more than {MAX_DEPTH} levels deep"

OBJECT, OBJECT_END, ARRAY, ARRAY_END, COMMA, COLON, QUOTE, NULL = b'{}[],:"n'
SPACE = b" \t\r\n"
_ESCAPES = re.compile(rb"\\+.?", re.S)


def opens(kinds: Vector) -> Vector:
    return np.equal(kinds | 0x20, OBJECT)


def closes(kinds: Vector) -> Vector:
    return np.equal(kinds | 0x20, OBJECT_END)


@dataclass(frozen=True)
class Tokens:
    """The punctuation outside strings."""

    at: Vector
    kinds: Vector
    levels: Vector
    """How many containers are open at each token. A bracket counts as inside its own."""


def tokens_of(text: Text) -> Iterator[Tokens]:
    """The tokens of text that begins outside any string, stretch by stretch."""
    start, depth, in_string = 0, 0, False
    while start < len(text):
        end = start + STRETCH
        if escape := _ESCAPES.match(text, end - 1):
            end = escape.end()
        stretch = bytes(text[start:end])
        if b"\\" in stretch:
            stretch = stretch.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        data = np.frombuffer(stretch, np.uint8)
        quoted = _running_parity(data == QUOTE, in_string)
        at = np.flatnonzero((opens(data) | closes(data) | (data == COMMA) | (data == COLON)) > quoted)
        kinds = data.take(at)
        closing = closes(kinds).view(np.int8)
        steps = opens(kinds).view(np.int8) - closing
        yield Tokens(at + start, kinds, np.cumsum(steps, dtype=np.int32) + (closing + np.int32(depth)))
        start, depth, in_string = end, depth + int(steps.sum()), bool(quoted[-1])


def all_tokens(text: Text) -> Tokens:
    parts = list(tokens_of(text or b" "))
    if len(parts) == 1:
        return parts[0]
    return Tokens(*map(np.concatenate, zip(*((p.at, p.kinds, p.levels) for p in parts), strict=True)))


def _running_parity(flags: Vector, odd: bool) -> Vector:
    """Whether an odd number of flags is set up to each place. Works on 64 flags at a time."""
    packed = np.zeros(-(-len(flags) // 64) * 8, np.uint8)
    packed[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    words = packed.view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << np.uint64(shift)
    carried = np.logical_xor.accumulate(np.append(odd, words[:-1] >> np.uint64(63) != 0))
    np.invert(words, out=words, where=carried)
    return np.unpackbits(packed, count=len(flags), bitorder="little").view(bool)
