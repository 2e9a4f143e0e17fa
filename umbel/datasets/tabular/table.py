"""A table of any origin, held in DuckDB, that can say where each of its rows came from."""

import csv
import glob
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from umbel.datasets.tabular.headers import column_name
from umbel.datasets.tabular.layout import LONGEST_ROW, Record
from umbel.errors import DataError

MOST_COLUMNS = 20_000


@dataclass(frozen=True)
class Database:
    connection: duckdb.DuckDBPyConnection
    scratch: Path
    serial: Iterator[int] = field(default_factory=count)


@contextmanager
def database() -> Iterator[Database]:
    """An in-memory database that downloads nothing, and spills only into a private folder."""
    with TemporaryDirectory(prefix="umbel-") as scratch:
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": scratch}
        with duckdb.connect(config=config) as connection:
            yield Database(connection, Path(scratch))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """A path that DuckDB takes for neither a pattern nor a URL."""
    return literal(glob.escape(str(path.absolute())))


class Table:
    """The view or table `name`. Its columns are c0, c1, …, so that no heading ever enters a query."""

    def __init__(self, db: Database, origin: str, header: Sequence[str], *, has_header: bool = True) -> None:
        if len(header) > MOST_COLUMNS:
            raise DataError(
                f"{origin} has {len(header):,} columns, and the limit is {MOST_COLUMNS:,}. "
                "Save the features as a matrix file, and name it with --features."
            )
        self.db, self.origin, self.has_header = db, origin, has_header
        self.name = f"t{next(db.serial)}"
        self.identifiers = [f"c{position}" for position in range(len(header))]
        self.rename(header)
        self.types: dict[str, str] = {}  # By identifier, for the columns that are not text.
        self.separator = ""
        self.unit = "row"
        self.records: Callable[[], Iterable[Record]] | None = None

    def rename(self, header: Sequence[str]) -> None:
        self.header = list(header)
        self.columns: dict[str, str] = {}  # The identifier of each named column.
        for identifier, name in zip(self.identifiers, map(column_name, header), strict=True):
            if name in self.columns:
                raise DataError(f"{self.origin} has two columns named '{name}'. Rename or remove one.")
            if name:
                self.columns[name] = identifier

    def column(self, heading: str, advice: str = "") -> str:
        """The name of the column that the user calls `heading`."""
        if column_name(heading) not in self.columns:
            raise DataError(f"{self.origin} has no column '{heading}'. {self.listing()} {advice}".strip())
        return column_name(heading)

    def listing(self) -> str:
        names = list(self.columns)
        return f"Its columns are: {', '.join(names[:12])}{', …' if names[12:] else '.'}"

    def raw_text(self, name: str) -> str:
        """SQL for a column as text. A whole number stored as a float loses its '.0'."""
        cell = self.columns[name]
        if self.types.get(cell) in ("FLOAT", "DOUBLE"):
            return rf"nullif(regexp_replace({cell}::VARCHAR, '\.0$', ''), 'nan')"
        return f"{cell}::VARCHAR"

    def text(self, name: str) -> str:
        """SQL for a column as trimmed text, in which an empty cell is ''."""
        return f"coalesce(nfc_normalize(trim({self.raw_text(name)})), '')"

    def execute(self, query: str) -> list[np.ndarray]:
        """Run a query that reads this table, from any thread, and return its columns."""
        with self.db.connection.cursor() as cursor:
            try:
                return _columns(cursor.sql(query))
            except (duckdb.InvalidInputException, duckdb.IOException):
                if self.records is None:
                    raise
            # DuckDB takes regular files only. Row by row, the rest is either read or faulted precisely.
            self.copy_records()
            return _columns(cursor.sql(query))

    def select(self, *expressions: str) -> list[np.ndarray]:
        """A value for every row, in the rows' order."""
        named = (f"{expression} AS v{position}" for position, expression in enumerate(expressions))
        return self.execute(f"SELECT {', '.join(named)} FROM {self.name}")

    def cell(self, name: str, row: int) -> str:
        return self.execute(f"SELECT {self.text(name)} FROM {self.name} LIMIT 1 OFFSET {row}")[0][0]

    def distinct(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column's spellings, trimmed, and the position of each row's cell among them."""
        cell = self.columns[name]
        spellings, hashes = self.execute(
            f"SELECT {self.text(name)} AS a, hash({cell}) AS b "
            f"FROM (SELECT DISTINCT {cell} FROM {self.name}) ORDER BY b"
        )
        return spellings, np.searchsorted(hashes, self.select(f"hash({cell})")[0])

    def store(self) -> None:
        """Read the source once and for all, for a table that will be asked several things."""
        self.execute(f"CREATE TABLE {self.name}_stored AS FROM {self.name}")
        self.name += "_stored"

    def place(self, row: int) -> str:
        """Where a row, counted from 0, is in the source."""
        record = next(islice(self.records(), row, None), None) if self.records else None
        return f"{self.origin}, {self.unit} {record[0] if record else row + 1}"

    def view_text(self, path: Path, separator: str, line_end: str, skip: int = 0, keep: str = "true") -> None:
        """Point the view at a regular text file, read with nothing guessed."""
        columns = ", ".join(f"{identifier}: 'VARCHAR'" for identifier in self.identifiers)
        self.db.connection.execute(
            f"""CREATE OR REPLACE VIEW {self.name} AS FROM read_csv(
                {file_literal(path)}, auto_detect = false, hive_partitioning = false, header = false,
                skip = {skip}, sep = {literal(separator)}, quote = '"', escape = '"',
                new_line = {literal(line_end.encode("unicode_escape").decode())},
                max_line_size = {LONGEST_ROW}, columns = {{{columns}}}
            ) WHERE {keep}"""
        )

    def copy_records(self) -> None:
        """Point the view at a regular copy of `records`."""
        assert self.records is not None
        width, copy = len(self.header), self.db.scratch / f"{self.name}.csv"
        with copy.open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
            for number, cells in self.records():
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise DataError(
                        f"{self.origin}, {self.unit} {number}: this row has {len(cells)} cells, but the "
                        f"first has {width}. Complete or remove it, and quote cells that hold a separator."
                    )
                if (size := writer.writerow(cells[:width])) > LONGEST_ROW // 4 and (
                    size + len((row := "".join(cells)).encode(errors="replace")) - len(row) > LONGEST_ROW
                ):
                    raise DataError(
                        f"{self.origin}, {self.unit} {number}: a row may hold {LONGEST_ROW:,} bytes at most."
                    )
        self.view_text(copy, ",", "\n")


def _columns(relation: duckdb.DuckDBPyRelation | None) -> list[np.ndarray]:
    return [] if relation is None else [np.asarray(column) for column in relation.fetchnumpy().values()]
