"""Find nodes by their ids, which are text."""

import numpy as np

from umbel.datasets.tabular.headers import column_name, find_id
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError

UNKNOWN = -1
AT_ONCE = 1 << 16  # Lookups whose temporaries stay in the processor's cache.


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
    """A table's rows by id. Ids are compared through their 64-bit hashes, many times faster than a join.

    The hashes are sorted, and a directory of their leading bits points at or just before each.
    """

    def __init__(self, table: Table, column: str) -> None:
        hashes, empty = table.select(f"hash({table.text(column)})", f"{table.text(column)} = ''")
        if empty.any():
            raise DataError(
                f"{table.place(int(empty.argmax()))}: this row has no id. Give it one, or remove the row."
            )
        order = np.argsort(hashes).astype(np.int32)
        hashes = hashes[order]
        if len(repeated := np.flatnonzero(hashes[1:] == hashes[:-1])):
            first, second = np.sort(order[hashes == hashes[repeated[order[repeated].argmin()]]])[:2]
            raise DataError(
                f"{table.place(second)}: the id {table.cell(column, second)!r} is already on "
                f"{table.place(first).rpartition(', ')[2]}. Give each node one row."
            )
        self.size = len(order)
        bits = self.size.bit_length() + 2
        self._shift = np.uint64(64 - bits)
        self._directory = np.zeros(2**bits + 1, np.int32)
        np.cumsum(
            np.bincount((hashes >> self._shift).view(np.int64), minlength=2**bits), out=self._directory[1:]
        )
        self._hashes = np.append(hashes, np.uint64(2**64 - 1))
        self._rows = np.append(order, np.int32(UNKNOWN))

    def find(self, table: Table, *columns: str) -> list[np.ndarray]:
        """For each cell of these columns of another table, the row with that id, or UNKNOWN."""
        for text in (table.raw_text, table.text):  # Few files need trimming, so the first try goes without.
            found = [self._find(hashes) for hashes in table.select(*(f"hash({text(c)})" for c in columns))]
            if all(rows.min(initial=0) != UNKNOWN for rows in found):
                break
        return found

    def _find(self, hashes: np.ndarray) -> np.ndarray:
        rows = np.empty(len(hashes), np.int32)
        for start in range(0, len(hashes), AT_ONCE):
            wanted, found = hashes[start : start + AT_ONCE], rows[start : start + AT_ONCE]
            position = self._directory.take((wanted >> self._shift).view(np.int64)).astype(np.intp)
            missed = behind = np.flatnonzero(self._hashes.take(position) != wanted)
            while len(behind := behind[self._hashes[position[behind]] < wanted[behind]]):
                position[behind] += 1
            self._rows.take(position, out=found, mode="clip")
            found[missed[self._hashes[position[missed]] != wanted[missed]]] = UNKNOWN
        return rows
