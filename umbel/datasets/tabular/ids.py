"""Find nodes by their ids, which are compared as text."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from umbel.datasets.classes import MULTI_LABEL
from umbel.datasets.tabular.headers import CLASSES, column_name, find_id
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


def read_ids(table: Table, column: str, *, are_numbers: bool) -> np.ndarray:
    """The ids as their source holds them, so that a merge with it works. Those of a text file are text."""
    text, cell = table.text(column), table.columns[column]
    if (whole := table.array(column, "iu")) is not None:
        return whole.copy()
    if table.types.get(cell, "").endswith(("INT", "INTEGER")) and "HUGE" not in table.types[cell]:
        return table.select(cell)[0]
    if (
        are_numbers
        and table.select(f"bool_and(try_cast({text} AS BIGINT)::VARCHAR IS NOT DISTINCT FROM {text})")[0][0]
    ):
        return table.select(f"{text}::BIGINT")[0]
    objects = table.array(column, "O")
    return table.select(text)[0] if objects is None else objects.copy()


def without_point(text: str) -> str:
    """SQL that turns 7.0 into 7, since pandas saves whole numbers so in a column that has a gap."""
    return rf"if(ends_with({text}, '.0'), regexp_replace({text}, '^(-?\d+)\.0$', '\1'), {text})"


class Index:
    """A table's rows by id. Ids are compared through their 64-bit hashes, several times faster than a join."""

    def __init__(self, table: Table, column: str) -> None:
        self.table, self.column, self.size = table, column, table.size or 0
        self._rows = {node: row for row, node in enumerate(table.cells_at_hand(column) or ()) if node}
        if not 0 < len(self._rows) == self.size:
            self.size = self._slots.size

    @cached_property
    def _slots(self) -> _Slots:
        """Refuses empty and repeated ids."""
        table, column = self.table, self.column
        [hashes] = table.select(f"ifnull(nullif(hash({table.text(column)}), hash('')), 0)")
        if not hashes.all():
            raise DataError(
                f"{table.place(int(hashes.argmin()))}: this row has no id. Give it one, or remove the row."
            )
        ordered = np.sort(hashes)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            first, second = np.flatnonzero(hashes == hashes[np.isin(hashes, repeated).argmax()])[:2]
            raise DataError(
                f"{table.place(second)}: the id {table.cell(column, second)!r} is already on "
                f"{table.place(first).removeprefix(f'{table.origin}, ')}. Give each node one row. "
                f"{_long_layout(table) if 10 * len(repeated) > len(hashes) > 10 else ''}".strip()
            )
        return _Slots(hashes, np.arange(len(hashes), dtype=np.uint64), len(hashes))

    def find(self, table: Table, *columns: str, beside: Sequence[str] = ()) -> list[np.ndarray]:
        """For each cell of these columns of another table, the row with that id, or UNKNOWN.

        The values of the expressions `beside` follow, which saves reading a file twice.
        """
        at_hand = [table.cells_at_hand(column) or [] for column in columns]
        if not beside and all(ends and self._rows.keys() >= set(ends) for ends in at_hand):
            return [np.array([self._rows[end] for end in ends], np.int32) for ends in at_hand]
        found, slots = (
            table.select(*(f"hash({table.raw_text(column)})" for column in columns), *beside),
            self._slots,
        )
        with ThreadPoolExecutor() as pool:
            each = pool.map if len(found[0]) > AT_ONCE else map
            found[: len(columns)] = each(slots.find_all, found[: len(columns)])
        for column, rows in zip(columns, found, strict=False):  # Few files need more than that first try.
            if rows.min(initial=0) == UNKNOWN:
                text = table.text(column)
                for hashes in table.select(f"hash({text})", f"hash({without_point(text)})"):
                    rows[rows == UNKNOWN] = slots.find_all(hashes[rows == UNKNOWN])
        return found


def _long_layout(table: Table) -> str:
    """The layout that many repeated ids suggest."""
    has_classes = bool(table.columns.keys() & set(CLASSES))
    if len(table.columns) == 1:
        return "If these are classes or features, put each node's id before them."
    if len(table.columns) == 2:
        return f"Do these rows give a node several classes? {MULTI_LABEL}"
    if len(table.columns) == 3 and not has_classes:
        return "Features as triplets go in a file of their own: a node, a feature's number and a value."
    return "If another column holds the ids, name it with --id."


class _Slots:
    """A hash table in which most lookups cost one read from memory.

    A hash's leading bits choose its slot, and the slot holds its other bits followed by its row + 1.
    Hashes that lose their slot to another are scrambled and go to a further table of the same kind.
    """

    def __init__(self, hashes: np.ndarray, rows: np.ndarray, size: int) -> None:
        self.size, self.bits = size, size.bit_length() + 1
        self.slots = np.zeros(1 << self.bits, np.uint64)
        entries, places = (hashes << self.bits) | (rows + 1), self._places(hashes)
        self.slots[places] = entries
        lost = np.flatnonzero(self.slots[places] != entries)
        self.rest = _Slots(hashes[lost] * SCRAMBLE, rows[lost], size) if len(lost) else None

    def find_all(self, hashes: np.ndarray) -> np.ndarray:
        rows = np.empty(len(hashes), np.int32)
        for start in range(0, len(hashes), AT_ONCE):
            rows[start : start + AT_ONCE] = self.find(hashes[start : start + AT_ONCE])
        return rows

    def find(self, hashes: np.ndarray) -> np.ndarray:
        entries = self.slots.take(self._places(hashes))
        entries ^= hashes << self.bits  # Where the hash is the slot's own, row + 1 is left.
        others = np.flatnonzero(entries >= len(self.slots))
        rows = entries.astype(np.int32) - 1
        rows[others] = self.rest.find(hashes[others] * SCRAMBLE) if self.rest else UNKNOWN
        return rows

    def _places(self, hashes: np.ndarray) -> np.ndarray:
        return (hashes >> (64 - self.bits)).view(np.int64)
