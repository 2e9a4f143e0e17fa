"""Read one table, from a text file, Parquet, a workbook, a data frame or rows in memory."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from umbel.datasets.tabular import layout
from umbel.datasets.tabular.headers import column_name, fold
from umbel.datasets.tabular.layout import Record, Start
from umbel.datasets.tabular.table import MOST_COLUMNS, Database, Table, file_literal
from umbel.errors import DataError

log = logging.getLogger(__name__)

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", ".edges", ".edgelist", ".el", ".ncol", ".content", ".cites")
TABLES = (*TEXT, *PARQUET, *WORKBOOKS)


class EmptyTableError(DataError):
    """A file with no row at all. For an edge list that is no fault."""


def read_table(
    db: Database, path: Path, *, key: str | None = None, sheet: str = "", headless: bool = False
) -> Table:
    """Open a table file. `key` is a column known to be in its header, which helps to find that.

    Of a workbook, the sheet named `sheet` is read, or the only table. With `headless`, the first row
    is data whatever it looks like.
    """
    if not path.is_file():
        raise DataError(f"{path} {'is a folder, not a table' if path.is_dir() else 'does not exist'}.")
    if layout.suffix(path) in PARQUET:
        try:
            source = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
            return from_query(db, source, str(path))
        except duckdb.Error as error:
            raise DataError(f"{path} is not a whole Parquet file: {str(error).splitlines()[0]}") from None
    if layout.suffix(path) in WORKBOOKS:
        return _read_sheet(db, path, key, sheet, headless)
    return _read_text(db, path, key, headless)


def from_rows(db: Database, origin: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    table = Table(db, origin, header)
    table.records = lambda: ((number, list(map(_as_text, row))) for number, row in enumerate(rows, 1))
    table.copy_records()
    return table


def from_attributes(db: Database, origin: str, nodes: Iterable[tuple[Any, Mapping[Any, Any]]]) -> Table:
    """A node table from each node's id and attributes. A vector of numbers becomes a column for each."""
    rows = [{":id": node, **dict(_flattened(attributes))} for node, attributes in nodes]
    header = list(dict.fromkeys(name for row in rows for name in row)) or [":id"]
    table = from_rows(db, origin, header, [[row.get(name) for name in header] for row in rows])
    table.unit = "node"
    return table


def from_frame(db: Database, frame: Any, origin: str, *, index: bool = True) -> Table:
    """A pandas frame. Its `index` is a column too, which has no name unless it was given one."""
    named = frame.reset_index(drop=not index, allow_duplicates=True)
    levels = [name if name not in frame.columns else None for name in frame.index.names] if index else []
    header = [*levels, *frame.columns]
    db.connection.register("frame", named.set_axis([f"c{i}" for i in range(len(header))], axis=1))
    try:
        return from_query(db, "frame", origin, ["" if name is None else str(name) for name in header])
    except duckdb.Error as error:
        raise DataError(f"{origin} has a column that cannot be read: {str(error).splitlines()[0]}") from None
    finally:
        db.connection.unregister("frame")


def from_query(db: Database, source: str, origin: str, header: Sequence[str] | None = None) -> Table:
    """Copy a typed table. A list of numbers, such as an embedding, becomes a column for each."""
    relation = db.connection.sql(f"FROM {source}")
    headings, cells, types = [], [], []
    for position, (heading, kind) in enumerate(
        zip(header or relation.columns, relation.types, strict=True), 1
    ):
        element, is_list, _ = str(kind).partition("[")
        if is_list and element in ("FLOAT", "DOUBLE", "INTEGER", "BIGINT"):
            [(length,)] = db.connection.sql(f"SELECT max(len(#{position})) FROM {source}").fetchall()
            parts = [
                (f"{column_name(heading)}[{i}]", f"#{position}[{i + 1}]")
                for i in range(min(length or 0, MOST_COLUMNS + 1))
            ]
        else:
            parts, element = [(heading, f"#{position}")], str(kind)
        headings += [name for name, _ in parts]
        cells += [cell for _, cell in parts]
        types += [element] * len(parts)
    table = Table(db, origin, headings)
    table.types = dict(zip(table.identifiers, types, strict=True))
    selected = ", ".join(map("{} AS {}".format, cells, table.identifiers))
    db.connection.execute(f"CREATE TABLE {table.name} AS SELECT {selected} FROM {source}")
    return table


def sheet_names(path: Path) -> list[str]:
    return [fold(name) for name in _workbook(path).sheet_names]


def _read_text(db: Database, path: Path, key: str | None, headless: bool) -> Table:
    separator, start = layout.find_layout(path, key)
    table, start = _headed(db, str(path), start, headless)
    table.separator, table.unit = separator, "line"

    def records() -> Iterator[Record]:
        rows = layout.records(layout.lines(path), table.separator, path, start.line)
        return islice(rows, start.is_header, None)

    table.records = records
    head = list(islice(layout.lines(path), start.line + layout.HEAD))
    above, rest = head[: start.line - 1], head[start.line - 1 :]
    if titles := [line for line in above if line.strip() and not line.startswith(layout.COMMENT)]:
        log.info("%s: skipped what stands above the table, which starts on line %d.", path, start.line)
    line_ends = {line[len(line.rstrip("\r\n")) :] for line in head[: start.line + 1]}
    blank = f"trim(concat({', '.join(table.identifiers)}), ' \t\u00a0') = ''"
    if separator == layout.WHITESPACE:
        separator = "\t" if "\t" in rest[0] else " "
        blank += " OR ifnull(c0[1] IN ('#', '%'), false)"
        regular = all(line.rstrip("\r\n").split(separator) == line.split() for line in rest)
    else:
        regular = f"{separator} " not in rest[0] and rest[0].count('"') % 2 == 0
    plain_top = not titles and '"' not in "".join(above) and len(line_ends) == 1 and "" not in line_ends
    if regular and plain_top and path.suffix != ".GZ":
        # The first test is quick, and passes nearly every row.
        keep = f"CASE WHEN c0 >= '&' AND c0 < '~' THEN true ELSE NOT ({blank}) END"
        table.view_text(path, separator, line_ends.pop(), len(above) + start.is_header, keep)
    else:
        table.copy_records()
    return table


def _read_sheet(db: Database, path: Path, key: str | None, sheet: str, headless: bool) -> Table:
    book = _workbook(path)
    names = [name for name in book.sheet_names if fold(name) == sheet] or book.sheet_names
    rows = {name: _sheet_rows(book, name) for name in names}
    starts = {name: start for name in names if (start := layout.find_start(rows[name][: layout.HEAD], key))}
    # Beside notes or a chart, the table is the sheet whose header names ids or an edge's ends.
    name, *others = [name for name in starts if starts[name].is_known] or list(starts) or names[:1]
    if others:
        raise DataError(
            f"{path} has the sheets {', '.join(starts)}. Keep one, or name the one to read '{sheet}'."
        )
    table, start = _headed(db, f"{path}, sheet '{name}'", starts.get(name), headless)
    table.records = lambda: (row for row in rows[name] if row[0] >= start.line + start.is_header)
    table.copy_records()
    return table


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


def _headed(db: Database, origin: str, start: Start | None, headless: bool) -> tuple[Table, Start]:
    if start is None:
        raise EmptyTableError(f"{origin} is empty. Export it again.")
    start = replace(start, is_header=start.is_header and not headless)
    width = max(position for position, cell in enumerate(start.cells, 1) if cell.strip())
    header = start.cells[:width] if start.is_header else [f"column {i + 1}" for i in range(width)]
    return Table(db, origin, header, has_header=start.is_header), start


def _flattened(attributes: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in attributes.items():
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, list | tuple) and all(isinstance(item, int | float) for item in value):
            yield from ((f"{name}[{position}]", item) for position, item in enumerate(value))
        else:
            yield str(name), value


def _as_text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
