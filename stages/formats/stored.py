"""A file's bytes as they are stored: their compression and their encoding."""

from __future__ import annotations

import codecs
import gzip
from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import AfterValidator

from stages.model import storage
from stages.model.errors import RunError
from stages.model.lazy import pa
from stages.model.storage import File

_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd"}


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding {name}\nwrite a Python codec, such as windows-1252") from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_codec)]


def compression(path: str) -> str | None:
    """Arrow's name for the codec that a file's name asks for."""
    return _COMPRESSIONS.get(path.rpartition(".")[2].lower())


def compressed(data: bytes, codec: str | None) -> bytes:
    """One stretch of a file. Each codec lets stretches that were compressed apart follow one another."""
    if codec is None:
        return data
    if codec == "gzip":  # Arrow's stream takes no level, and its own is the slowest.
        return gzip.compress(data, compresslevel=4, mtime=0)
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, codec) as stream:
        stream.write(data)
    return sink.getvalue().to_pybytes()


def chunks_of(file: File, size: int, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """The bytes from `start` to `end`, or the whole of a compressed file's."""
    try:
        with storage.open_file(file.path) as stream:
            if stream.size() != file.size:
                raise RunError(f"{file.path} changed while it was read", "run again once it is complete")
            if codec := compression(file.path):
                expanded = pa.CompressedInputStream(stream, codec)
                yield from iter(lambda: expanded.read(size), b"")
                return
            end = file.size if end is None else end
            for at in range(start, end, size):
                yield stream.read_at(min(size, end - at), at)
    except OSError as error:
        raise RunError(f"{file.path} cannot be read: {error}", "check that it is there and whole") from None


def in_utf8(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Bytes that do not decode end the text with one that is not UTF-8, so that their line can be told."""
    if encoding.startswith("utf-8"):
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(encoding)()
    chunk, state = b"", decoder.getstate()
    try:
        for chunk in chunks:
            state = decoder.getstate()
            yield decoder.decode(chunk).encode()
        chunk = b""
        yield decoder.decode(chunk, final=True).encode()
    except UnicodeError as error:
        # The error's own text begins with what the decoder held back from the chunk before.
        good = len(chunk) - len(error.object) + error.start if isinstance(error, UnicodeDecodeError) else 0
        if good > 0:
            decoder.setstate(state)
            decoder.errors = "replace"
            yield decoder.decode(chunk[:good]).encode()
        yield b"\xff"
