"""Where a table starts in a text file or a sheet, and whether that row is a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low

from umbel.datasets.tabular.headers import column_name, find_ends, find_id
from umbel.datasets.tabular.table import Database, Record, Table
from umbel.errors import DataError

HEAD = 200  # The lines that decide a file's layout.
COMMENT = ("#", "%")
NUMBER = re.compile(r"\s*[-+]?[\d.][\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)


class EmptyTableError(DataError):
    """A file with no row at all. For an edge list that is no fault."""


@dataclass(frozen=True)
class Start:
    """A table's first row, below any titles and comments."""

    line: int
    cells: Sequence[str]
    is_header: bool
    is_known: bool = False  # Whether it names the ids, the labels or an edge's ends.

    @property
    def names_ends_only(self) -> bool:
        return len(self.cells) == 2 and bool(find_ends(list(map(column_name, self.cells))))


def find_start(rows: list[Record], key: str | None, *, is_list: bool = False) -> Start | None:
    """The first row that names a key column, or else the first that is nearly as full as those below."""
    body = [(line, cells) for line, cells in rows if not _is_comment(cells)]
    usual = median_low([_filled(cells) for _, cells in body[len(body) // 2 :]] or [0])
    for line, cells in rows:
        cells = [cells[0].lstrip("# "), *cells[1:]]  # NumPy writes its header as a comment.
        if not (len(cells) == usual if is_list else 2 * _filled(cells) > usual):
            continue
        names = [column_name(cell) for cell in cells]
        has_key = find_id(names) or "label" in names or (key and column_name(key) in names)
        if find_ends(names) or (has_key and not (is_list and line > rows[0][0])):
            return Start(line, cells, is_header=True, is_known=True)
        if NUMBER.fullmatch(cells[0]):
            break
    for position, (line, cells) in enumerate(body):
        if NUMBER.fullmatch(cells[0]):
            return Start(line, cells, is_header=False)
        if is_list:  # A list has a header only where words stand above numbers.
            below = body[position + 1 : position + 2]
            return Start(line, cells, is_header=any(NUMBER.fullmatch(row[0]) for _, row in below))
        if 2 * _filled(cells) > usual:
            return Start(line, cells, is_header=not (cells[0] and cells[:1] == cells[1:2]))  # Or a self-loop.
    return None


def headed(db: Database, origin: str, start: Start | None, headless: bool) -> tuple[Table, Start]:
    """A table with no rows yet. Columns with no heading are called 'column 1' and so on."""
    if start is None:
        raise EmptyTableError(f"{origin} is empty. Export it again.")
    start = replace(start, is_header=start.is_header and not headless)
    width = max(position for position, cell in enumerate(start.cells, 1) if cell.strip())
    header = list(start.cells[:width]) if start.is_header else [f"column {i + 1}" for i in range(width)]
    if len(header) == 2 and header[0] == header[1]:  # Geom-GCN calls both ends node_id.
        header = ["source", "target"]
    return Table(db, origin, header, has_header=start.is_header), start


def evenness(rows: list[Record]) -> float:
    """The share of rows that have the most common number of cells, if a separator splits them at all."""
    widths = Counter(len(cells) for _, cells in rows if not _is_comment(cells))
    return next((count / widths.total() for width, count in widths.most_common(1) if width > 1), 0)


def _is_comment(cells: Sequence[str]) -> bool:
    """A row of hashtags is no comment."""
    return cells[0].startswith(COMMENT) and (_filled(cells) == 1 or not cells[0][1:2].isalnum())


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
