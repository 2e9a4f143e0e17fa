"""Read one table, from a text file, Parquet, a workbook, a data frame or rows in memory."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from umbel.datasets.arrays import MOST_NODES
from umbel.datasets.tabular.headers import fold
from umbel.datasets.tabular.start import HEAD, find_start, headed
from umbel.datasets.tabular.table import FEW_ROWS, Database, Record, Table, are_strings, file_literal, lent
from umbel.datasets.tabular.text import read_text, suffix
from umbel.datasets.tabular.vectors import with_lists_opened
from umbel.errors import DataError

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
LISTS = (".edges", ".edgelist", ".el", ".ncol", ".sif", ".content", ".cites")
TABLES = (".csv", ".tsv", ".txt", ".tab", ".dat", *LISTS, *PARQUET, *WORKBOOKS)
SQL_TYPES = {"?": "BOOLEAN", "i": "INTEGER", "l": "BIGINT", "q": "BIGINT", "f": "FLOAT", "d": "DOUBLE"}


def read_table(
    db: Database, path: Path, *, key: str | None = None, sheet: str = "", headless: bool = False
) -> Table:
    """Open a table file. `key` is a column known to be in its header, which helps to find that.

    Of a workbook, the sheet named `sheet` is read, or the only table. With `headless`, the first row
    is data whatever it looks like.
    """
    if not path.is_file():
        raise DataError(f"{path} {'is a folder, not a table' if path.is_dir() else 'does not exist'}.")
    if suffix(path) in PARQUET:
        try:
            query = f"FROM read_parquet({file_literal(path)}, hive_partitioning = false)"
            return with_lists_opened(Table(db, str(path), db.connection.sql(query).columns).create(query))
        except duckdb.OutOfMemoryException:
            raise
        except duckdb.Error as error:
            raise DataError(f"{path} is not a whole Parquet file: {str(error).splitlines()[0]}") from None
    if suffix(path) in WORKBOOKS:
        return _read_sheet(db, path, key, sheet, headless)
    return read_text(db, path, key, headless)


def column_names(db: Database, path: Path, key: str | None) -> Collection[str]:
    """The names in a table's header, without reading its rows where that can be helped."""
    if suffix(path) in (*PARQUET, *WORKBOOKS):
        return read_table(db, path, key=key).columns
    return read_text(db, path, key, headless=False, peek=True).columns


def from_rows(
    db: Database, origin: str, header: Sequence[str], rows: Sequence[Sequence[Any]], unit: str = "row"
) -> Table:
    table = Table(db, origin, header)
    table.unit = unit
    return table.fill(lambda: ((number, list(map(_as_text, row))) for number, row in enumerate(rows, 1)))


def numbered(db: Database, origin: str, size: int) -> Table:
    """A node table whose ids are the rows of a matrix."""
    if size > MOST_NODES:
        raise DataError(f"{origin} has {size:,} nodes, and the limit is {MOST_NODES:,}.")
    return Table(db, origin, ["id"]).create(f"FROM range({size})")


def from_attributes(db: Database, origin: str, items: Iterable[Mapping[Any, Any]], unit: str) -> Table:
    """A row for each node's or edge's attributes. A vector of numbers becomes a column for each."""
    rows = [dict(_flattened(attributes)) for attributes in items]
    header = list(dict.fromkeys(name for row in rows for name in row)) or [":id"]
    table = from_rows(db, origin, header, [[row.get(name) for name in header] for row in rows], unit)
    table.header_from_rows = True
    return table


def from_frame(db: Database, frame: Any, origin: str, *, index: bool = True) -> Table:
    """A pandas frame. Its `index` is a column too, which has no name unless it was given one."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels * index)]
    names = ["" if level.name is None or level.name in frame.columns else level.name for level in levels]
    table = Table(db, origin, [str(name) for name in (*names, *frame.columns)])
    arrays = map(_as_array, (*levels, *(column for _, column in frame.items())))
    table.arrays = dict(zip(table.identifiers, arrays, strict=True))

    def create() -> Table:
        cells = ", ".join(f"{cell}::{kind}" for cell, kind in table.types.items())
        with lent(db, table.arrays, origin) as source:
            return table.create(f"SELECT {cells or '*'} FROM {source}")

    if len(frame) > FEW_ROWS or not all(types := list(map(_sql_type, table.arrays.values()))):
        return with_lists_opened(create())
    table.size, table.types = len(frame), dict(zip(table.identifiers, types, strict=True))
    table.deferred = create
    return table


def sheet_names(path: Path) -> list[str]:
    return [fold(name) for name in _workbook(path).sheet_names]


def _read_sheet(db: Database, path: Path, key: str | None, sheet: str, headless: bool) -> Table:
    book = _workbook(path)
    names = [name for name in book.sheet_names if fold(name) == sheet] or book.sheet_names
    rows = {name: _sheet_rows(book, name) for name in names}
    starts = {name: start for name in names if (start := find_start(rows[name][:HEAD], key))}
    # Beside notes or a chart, the table is the sheet whose header names ids or an edge's ends.
    name, *others = [name for name in starts if starts[name].is_known] or list(starts) or names[:1]
    if others:
        raise DataError(
            f"{path} has the sheets {', '.join(starts)}. Keep one, or name the one to read '{sheet}'."
        )
    table, start = headed(db, f"{path}, sheet '{name}'", starts.get(name), headless)
    return table.fill(lambda: (row for row in rows[name] if row[0] >= start.line + start.is_header))


def _sheet_rows(book: Any, name: str) -> list[Record]:
    """The rows that hold anything, without the empty columns to the left of them all."""
    grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(False, preserve_errors=True)
    rows = [(number, list(map(_as_text, row))) for number, row in enumerate(grid, 1)]
    rows = [(number, cells) for number, cells in rows if "".join(cells).strip()]
    margin = min((next(i for i, cell in enumerate(cells) if cell.strip()) for _, cells in rows), default=0)
    return [(number, cells[margin:]) for number, cells in rows]


def _workbook(path: Path) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            return CalamineWorkbook.from_filelike(file)
    except CalamineError as error:
        raise DataError(f"{path} is not a whole, unlocked workbook ({error}). Save it again.") from None


def _flattened(attributes: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in attributes.items():
        value = value.tolist() if hasattr(value, "tolist") else value
        if (
            isinstance(value, list | tuple)
            and name != ":id"
            and all(isinstance(x, int | float) for x in value)
        ):
            yield from ((f"{name}[{position}]", item) for position, item in enumerate(value))
        else:
            yield str(name), value


def _sql_type(array: np.ndarray) -> str:
    """Empty where DuckDB must look at the cells."""
    return "VARCHAR" if array.dtype == object and are_strings(array) else SQL_TYPES.get(array.dtype.char, "")


def _as_array(column: Any) -> np.ndarray:
    if getattr(column.dtype, "tz", None):  # The time on its own clock, as a CSV of it would say.
        return column.array.tz_localize(None).to_numpy()
    if not isinstance(column.dtype, np.dtype):
        return column.to_numpy(object, na_value=None)
    return np.ascontiguousarray(column.to_numpy(), np.float32 if column.dtype == np.float16 else None)


def _as_text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
