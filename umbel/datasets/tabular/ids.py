"""Find nodes by their ids, which are text."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from umbel.datasets.tabular.headers import column_name, find_id
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError

UNKNOWN = -1
AT_ONCE = 1 << 16  # Lookups whose temporaries stay in the processor's cache.
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # Odd, so multiplying by it keeps different hashes different.


def id_column(table: Table, chosen: str | None) -> str | None:
    """The column that the user chose, one named like `id`, or a first column that is evidently a key."""
    if chosen:
        return table.column(chosen)
    if name := find_id(table.columns):
        return name
    named = [
        name for name in table.columns if table.columns[name] == "c0" or not column_name(table.header[0])
    ]
    if named and (named[0].endswith(("_id", " id")) or table.header[0].endswith(("Id", "ID"))):
        return named[0]
    if named and named[0] in ("name", "key"):
        return named[0]
    if not column_name(table.header[0]):  # The index that pandas and R write.
        table.rename([":id", *table.header[1:]])
        return ":id"
    return None


class Index:
    """A table's rows by id. Ids are compared through their 64-bit hashes, several times faster than a join."""

    def __init__(self, table: Table, column: str) -> None:
        hashes, empty = table.select(f"hash({table.text(column)})", f"{table.text(column)} = ''")
        if empty.any():
            raise DataError(
                f"{table.place(int(empty.argmax()))}: this row has no id. Give it one, or remove the row."
            )
        ordered = np.sort(hashes)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            first, second = np.flatnonzero(hashes == hashes[np.isin(hashes, repeated).argmax()])[:2]
            raise DataError(
                f"{table.place(second)}: the id {table.cell(column, second)!r} is already on "
                f"{table.place(first).rpartition(', ')[2]}. Give each node one row."
            )
        self.size = len(hashes)
        self._slots = _Slots(hashes, np.arange(self.size, dtype=np.uint64), self.size)

    def find(self, table: Table, *columns: str) -> list[np.ndarray]:
        """For each cell of these columns of another table, the row with that id, or UNKNOWN."""
        for text in (table.raw_text, table.text):  # Few files need trimming, so the first try goes without.
            with ThreadPoolExecutor() as pool:
                found = list(pool.map(self._find, table.select(*(f"hash({text(c)})" for c in columns))))
            if all(rows.min(initial=0) != UNKNOWN for rows in found):
                break
        return found

    def _find(self, hashes: np.ndarray) -> np.ndarray:
        rows = np.empty(len(hashes), np.int32)
        for start in range(0, len(hashes), AT_ONCE):
            rows[start : start + AT_ONCE] = self._slots.find(hashes[start : start + AT_ONCE])
        return rows


class _Slots:
    """A hash table in which most lookups cost one read from memory.

    A hash's leading bits choose its slot, and the slot holds its other bits followed by its row + 1.
    Hashes that lose their slot to another are scrambled and go to a further table of the same kind.
    """

    def __init__(self, hashes: np.ndarray, rows: np.ndarray, size: int) -> None:
        self.bits = size.bit_length() + 1
        self.slots = np.zeros(1 << self.bits, np.uint64)
        entries, places = (hashes << self.bits) | (rows + 1), self._places(hashes)
        self.slots[places] = entries
        lost = np.flatnonzero(self.slots[places] != entries)
        self.rest = _Slots(hashes[lost] * SCRAMBLE, rows[lost], size) if len(lost) else None

    def find(self, hashes: np.ndarray) -> np.ndarray:
        entries = self.slots.take(self._places(hashes))
        entries ^= hashes << self.bits  # Where the hash is the slot's own, row + 1 is left.
        others = np.flatnonzero(entries >= len(self.slots))
        rows = entries.astype(np.int32) - 1
        rows[others] = self.rest.find(hashes[others] * SCRAMBLE) if self.rest else UNKNOWN
        return rows

    def _places(self, hashes: np.ndarray) -> np.ndarray:
        return (hashes >> (64 - self.bits)).view(np.int64)
