"""A table of any origin, held in DuckDB, that can say where each of its rows came from."""

import glob
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from umbel.datasets.tabular.headers import column_name
from umbel.errors import DataError

type Record = tuple[Any, Sequence[str]]  # Where a row is in its source, such as a line, and its cells.

MOST_COLUMNS = 20_000
CELLS_AT_ONCE = 500_000
FEW_ROWS = 2000  # Up to here, the time to plan a query is more than the time to run it.
SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))  # What SQL trims.
CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "temp_directory": "",  # No copy of a table ever reaches the disk.
    "pandas_analyze_sample": 1 << 62,  # A column of objects takes its type from all of its rows.
}


@dataclass(frozen=True)
class Database:
    connect: Callable[[], duckdb.DuckDBPyConnection]
    encoding: str | None = None  # Of text files, if not UTF-8.
    serial: Iterator[int] = field(default_factory=count)

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        return self.connect()


@contextmanager
def database(encoding: str | None = None, *, small: bool = False) -> Iterator[Database]:
    """An in-memory database. Starting one takes longer than reading a `small` table, so those share one."""
    with ExitStack() as stack:

        def connect() -> duckdb.DuckDBPyConnection:
            engine = _shared(os.getpid()) if small else stack.enter_context(_connect())
            connection = stack.enter_context(engine.cursor())
            return connection.execute("PRAGMA disable_optimizer") if small else connection

        try:
            yield Database(connect, encoding)
        except duckdb.OutOfMemoryException as error:
            raise MemoryError(str(error).splitlines()[0]) from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # This replaces whatever a signal's handler raised.
                raise KeyboardInterrupt from None
            raise


def _connect(**config: Any) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=CONFIG | config).execute("SET GLOBAL TimeZone = 'UTC'")


@cache
def _shared(process: int) -> duckdb.DuckDBPyConnection:
    """It has no threads, so a fork is safe. Tables are temporary, and go with the cursor that made them."""
    return _connect(threads=1)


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
        self._name = f"t{next(db.serial)}"
        self.deferred: Callable[[], object] | None = None  # Creates the table, should a query need it.
        self.identifiers = [f"c{position}" for position in range(len(header))]
        self.rename(header)
        self.types: dict[str, str] = {}  # By identifier, where the source has types.
        self.arrays: dict[str, np.ndarray] = {}  # By identifier, the columns that came from Python.
        self.size: int | None = None  # The number of rows, once they are stored.
        self.header_from_rows = False  # Whether the columns are whichever attributes any row has.
        self.separator = ""
        self.unit = "row"
        self.records: Callable[[], Iterable[Record]] | None = None
        self.if_ragged = ""  # What rows of different lengths would suggest.

    @property
    def name(self) -> str:
        create, self.deferred = self.deferred, None
        if create:
            create()
        return self._name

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

    def holds_numbers(self, name: str) -> bool:
        """Whether the source's own type for this column is a number."""
        return self.types.get(self.columns[name], "").endswith(("INT", "INTEGER", "FLOAT", "DOUBLE"))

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
        """Run a query that reads this table, and return its columns."""
        is_long = query.startswith("SELECT") and not 0 < (self.size or 0) <= FEW_ROWS
        run = self.db.connection.sql if is_long else self.db.connection.execute  # `sql` fetches faster.
        try:
            return [np.asarray(column) for column in run(query).fetchnumpy().values()]
        except duckdb.InvalidInputException, duckdb.IOException, duckdb.NotImplementedException:
            if self.size is not None or self.records is None:
                raise
        # DuckDB reads regular files only. Row by row, the rest is either read or faulted precisely.
        self.db.connection.execute(f"DROP VIEW {self.name}")
        self.fill(self.records)
        return self.execute(query)

    def select(self, *expressions: str, limit: int | None = None) -> list[np.ndarray]:
        """A value for every row, or for the first few, in the rows' order."""
        named = (f"{expression} AS v{position}" for position, expression in enumerate(expressions))
        return self.execute(f"SELECT {', '.join(named)} FROM {self.name}" + f" LIMIT {limit}" * bool(limit))

    def array(self, name: str, kinds: str) -> np.ndarray | None:
        """The column as Python gave it, if it is of one of NumPy's `kinds` and no row was added since."""
        array = self.arrays.get(self.columns[name])
        return array if array is not None and array.dtype.kind in kinds and len(array) == self.size else None

    def cells_at_hand(self, name: str) -> list[str] | None:
        """What `text` selects, for a few strings or whole numbers from Python, without the cost of a query."""
        if (array := self.array(name, "iuO")) is None or len(array) > FEW_ROWS:
            return None
        if array.dtype != object:
            return list(map(str, array.tolist()))
        if are_strings(array):
            return [unicodedata.normalize("NFC", (cell or "").strip(SPACES)) for cell in array]
        return None

    def cells(self, *names: str, limit: int | None = None) -> list[np.ndarray]:
        """These columns as trimmed text."""
        if all(at_hand := [self.cells_at_hand(name) or [] for name in names]):
            return [np.array(cells[:limit], object) for cells in at_hand]
        return self.select(*map(self.text, names), limit=limit)

    def cell(self, name: str, row: int) -> str:
        return self.execute(f"SELECT {self.text(name)} FROM {self.name} LIMIT 1 OFFSET {row}")[0][0]

    def distinct(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column's spellings, trimmed, and the position of each row's cell among them."""
        if self.size is not None and self.size <= FEW_ROWS:
            return np.unique(self.cells(name)[0], return_inverse=True)
        cell = self.columns[name]
        spellings, hashes = self.execute(
            f"SELECT {self.text(name)} AS a, hash({cell}) AS b "
            f"FROM (SELECT DISTINCT {cell} FROM {self.name}) ORDER BY b"
        )
        return spellings, np.searchsorted(hashes, self.select(f"hash({cell})")[0])

    def place(self, row: int) -> str:
        """Where a row, counted from 0, is in the source."""
        record = next(islice(self.records(), row, None), None) if self.records else None
        return f"{self.origin}, {self.unit} {record[0] if record else row + 1}"

    def store(self) -> None:
        """Read the source once and for all, for a table that will be asked several things."""
        if self.size is None:
            [[size]] = self.execute(f"CREATE TEMP TABLE {self.name}_stored AS FROM {self.name}")
            self._name, self.size = f"{self.name}_stored", int(size)

    def create(self, query: str) -> Table:
        """Take the rows of a query, with their types."""
        connection, columns = self.db.connection, ", ".join(self.identifiers)
        [(self.size,)] = connection.execute(
            f"CREATE TEMP TABLE {self.name} ({columns}) AS {query}"
        ).fetchall()
        described = connection.execute(f"FROM {self.name} LIMIT 0").description
        self.types = {cell: str(kind) for cell, kind, *_ in described}
        return self

    def derive(self, cells: Sequence[tuple[str, str]]) -> Table:
        """A table of the same rows, from a heading and an expression for each column."""
        table = Table(self.db, self.origin, [heading for heading, _ in cells], has_header=self.has_header)
        table.separator, table.unit, table.records = self.separator, self.unit, self.records
        kept = zip(table.identifiers, cells, strict=True)
        table.arrays = {new: self.arrays[old] for new, (_, old) in kept if old in self.arrays}
        named = (f"{cell} AS v{position}" for position, (_, cell) in enumerate(cells))
        return table.create(f"SELECT {', '.join(named)} FROM {self.name}")

    def fill(self, records: Callable[[], Iterable[Record]]) -> Table:
        """Take rows of text from Python."""
        self.records, self.size, rows = records, 0, map(self._whole, records())
        self.execute(f"CREATE TEMP TABLE {self.name} ({', '.join(f'{c} VARCHAR' for c in self.identifiers)})")
        while batch := list(islice(rows, CELLS_AT_ONCE // len(self.header))):
            columns = np.array(batch, object).T.copy()
            with lent(self.db, dict(zip(self.identifiers, columns, strict=True)), self.origin) as source:
                self.execute(f"INSERT INTO {self.name} SELECT nullif(COLUMNS(*), '') FROM {source}")
            self.size += len(batch)
        return self

    def _whole(self, record: Record) -> Sequence[str]:
        (place, cells), width = record, len(self.header)
        if len(cells) == width:
            return cells
        if len(cells) < width or "".join(cells[width:]).strip():
            raise DataError(
                f"{self.origin}, {self.unit} {place}: this row has {len(cells)} cells, but the first has "
                f"{width}. Complete or remove it, and quote cells that hold a separator. {self.if_ragged}".strip()
            )
        return cells[:width]


def are_strings(objects: np.ndarray) -> bool:
    return {str, type(None)}.issuperset(map(type, objects))


@contextmanager
def lent(db: Database, columns: Mapping[str, np.ndarray], origin: str) -> Iterator[str]:
    """The name under which a query can read these arrays."""
    try:
        db.connection.register("lent", columns)
        yield "lent"
    except (
        duckdb.InvalidInputException,
        duckdb.NotImplementedException,
        duckdb.ConversionException,
    ) as error:
        raise DataError(f"{origin} has a column that cannot be read: {str(error).splitlines()[0]}") from None
