"""A column with no format must not put the day first in one value and the month first in another.

Each value may mean only one date, but together they show that some writer has swapped the two. They can lie
in different files or pieces, so each reader notes what it saw, and the notes are checked once all is read.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from stages.formats.dates import ASK_FOR_FORMAT, DAY_FIRST, MONTH_FIRST
from stages.model.columns import HIDDEN
from stages.model.errors import RunError

_NOTE = HIDDEN + "date_order"


class DateOrders:
    """Where one reader first saw each order in each column."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, str], tuple[str, int]] = {}

    def see(self, column: str, order: str, file: str = "", line: int = 0) -> None:
        """A value in a table has no file and line."""
        self._places[column, order] = min((file, line), self._places.get((column, order), (file, line)))

    def notes(self) -> Counter[Any]:
        return Counter((_NOTE, *key, *place) for key, place in self._places.items())


def check_date_orders(notes: Counter[Any]) -> None:
    """Fails if the notes of all the readers have both orders for one column."""
    places: dict[str, dict[str, str]] = {}
    noted = (note[1:] for note in notes if isinstance(note, tuple) and note[:1] == (_NOTE,))
    for column, order, file, line in sorted(noted):
        places.setdefault(column, {}).setdefault(order, f" ({file}: line {line})" if file else "")
    for column, seen in places.items():
        if len(seen) > 1:
            raise RunError(
                f"{column} has dates with the day first{seen[DAY_FIRST]}"
                f" and dates with the month first{seen[MONTH_FIRST]}",
                ASK_FOR_FORMAT,
            )
