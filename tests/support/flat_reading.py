"""Flat files read and written without Spark."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pytest

from stages.formats.flat.checks import option_problems
from stages.formats.flat.encoder import FlatEncoder
from stages.formats.flat.options import FlatFormat
from stages.formats.flat.scan import FlatScan, discover
from stages.model import storage
from stages.model.columns import Columns
from stages.model.scan import Findings
from tests.support.running import InProcess


@dataclass
class Read:
    table: pa.Table
    rejects: list
    findings: Findings
    pieces: int

    @property
    def values(self):
        return [tuple(row.values()) for row in self.table.to_pylist()]

    @property
    def reasons(self):
        return {reject["_line"]: reject["_reason"] for reject in self.rejects}


@pytest.fixture
def read_flat(tmp_path):
    """Reads a file's content, a path, or contents by file name. `sizes` are those of a piece and a block."""

    def read(content, sizes=(None, 1 << 20), **options):
        files = []
        for name, data in (content if isinstance(content, dict) else {"in.csv": content}).items():
            if isinstance(data, str | bytes):
                (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
                data = tmp_path / name
            files.append(storage.stat(str(data)))
        format_ = FlatFormat(**options)
        assert not list(option_problems(format_, reading=True))
        found = () if format_.declared() else discover(format_, files)
        scan = FlatScan(format_, files, found, "run-1", piece_size=sizes[0], block_size=sizes[1])
        pieces = scan.pieces(InProcess())
        batches = [batch for piece in pieces for batch in scan.read(piece)]
        table = pa.concat_tables([scan.columns.arrow.empty_table(), *(batch.rows for batch in batches)])
        rejects = [row for batch in batches if batch.rejects for row in batch.rejects.to_pylist()]
        return Read(table, rejects, scan.conclude(sum((b.notes for b in batches), Counter())), len(pieces))

    return read


@pytest.fixture
def write_flat():
    """The bytes of a file of those rows, encoded in two parts."""

    def write(rows, types, **options):
        columns = Columns.of(types)
        table = pa.Table.from_pylist([dict(zip(types, row, strict=True)) for row in rows], columns.arrow)
        encoder = FlatEncoder(FlatFormat(**options), columns)
        return encoder.head() + encoder.encode(table[:1]) + encoder.encode(table[1:])

    return write
