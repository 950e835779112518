"""The rows that a run keeps in `state`, for `stages show` and the report."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stages.model import storage
from stages.model.columns import HIDDEN, ORDER, Columns
from stages.model.lazy import pa, pc, pq
from stages.model.rows import Rows, in_order
from stages.runtime.landing import HEADER
from stages.runtime.scratch import Scratch
from stages.runtime.state import State

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

KEPT_ROWS = 10_000
_SAMPLE_ROWS = 1_000


def keep_all(rows: Rows, folder: str) -> None:
    """For unreadable records, which exist nowhere else once their file is gone."""
    for index, file in enumerate(rows.files):
        storage.link(file, f"{folder}/{index:06}.parquet")


def keep_first(rows: Rows, folder: str) -> None:
    """The first rows in the link's order."""
    first = rows.stored.arrow.empty_table()
    by = [first.num_columns - 1] if rows.ordered else range(first.num_columns)
    for table in tables_of(rows, rows.stored):
        if rows.ordered and len(first) == KEPT_ROWS:
            table = table.filter(pc.less(table[ORDER], first[ORDER][-1]))
        if rows.ordered and len(table) > KEPT_ROWS:
            table = table.take(pc.bottom_k_unstable(table.column(ORDER), KEPT_ROWS))
        first = in_order(pa.concat_tables([first, table]), by).slice(0, KEPT_ROWS)
    _save(first.select(rows.columns.names), folder)


def first_by_spark(rows: Rows, scratch: Scratch, among: int) -> Rows:
    """Computes only the rows to keep, of a port that took some of `among` rows."""
    if rows.lazy is not None and not rows.ordered:  # None is first, and any will do.
        return scratch.settle(rows.frame.limit(KEPT_ROWS), rows.columns)

    def first_of(frame: DataFrame) -> Rows:
        return scratch.settle(frame.orderBy(*rows.tie_breakers()).limit(KEPT_ROWS), rows.columns)

    # Rows that are spread evenly have their first ones early in the input, and the rest need not be read.
    early = 2 * KEPT_ROWS * among // rows.count
    if rows.ordered and 0 < early < among // 2:
        first = first_of(rows.frame.where(f"{ORDER} < {early}"))
        if first.count == KEPT_ROWS:
            return first
    return first_of(rows.frame)


def keep_sample(rows: Rows, folder: str) -> None:
    """For an ordinary link: its first rows if it has few, and otherwise any."""
    _save(
        rows.to_arrow().slice(0, KEPT_ROWS) if rows.few else next(tables_of(rows, size=_SAMPLE_ROWS)), folder
    )


def tables_of(rows: Rows, columns: Columns | None = None, size: int = 1 << 17) -> Iterator[pa.Table]:
    """Computed rows as they are stored, a part at a time."""
    schema = (columns or rows.columns).arrow
    for file in rows.files:
        parquet = pq.ParquetFile(storage.open_file(file))
        names = [name for name in parquet.schema_arrow.names if name in schema.names]
        for batch in parquet.iter_batches(size, columns=names):
            # An older file of a table may lack a column.
            arrays = [batch[name] if name in names else pa.nulls(len(batch)) for name in schema.names]
            yield pa.table(arrays, names=schema.names).cast(schema)


def kept_rows(state: State, run_id: str, link: str, limit: int | None = KEPT_ROWS) -> pa.Table | None:
    """What a run kept of a link; None if nothing."""
    tables: list[pa.Table] = []
    for parquet in _kept_files(state, run_id, link):
        tables.append(parquet.read([n for n in parquet.schema_arrow.names if not n.startswith(HIDDEN)]))
        if limit is not None and sum(map(len, tables)) >= limit:
            break
    return pa.concat_tables(tables).slice(0, limit) if tables else None


def kept_headers(state: State, run_id: str, link: str) -> dict[str, str]:
    """The raw header of each file that a source's rejects came from."""
    footers = (parquet.metadata.metadata or {} for parquet in _kept_files(state, run_id, link))
    return {k: v for footer in footers for k, v in json.loads(footer.get(HEADER.encode(), "{}")).items()}


def _kept_files(state: State, run_id: str, link: str) -> Iterator[pq.ParquetFile]:
    for file in storage.files_in(state.rows_folder(run_id, link)):
        if file.name.endswith(".parquet"):
            yield pq.ParquetFile(storage.open_file(file.path))


def _save(table: pa.Table, folder: str) -> None:
    with storage.create(f"{folder}/000000.parquet") as file:
        pq.write_table(table, file)
