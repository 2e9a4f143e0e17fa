"""A table in a text file. DuckDB reads it, and Python's `csv` knows the line of each row."""

import csv
import gzip
import logging
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from umbel.datasets.tabular.start import COMMENT, HEAD, Start, evenness, find_start, headed
from umbel.datasets.tabular.table import Database, Record, Table, file_literal, literal
from umbel.errors import DataError

log = logging.getLogger(__name__)

LONGEST_ROW = 2_000_000  # In characters.
LONGEST_BYTES = 4 * LONGEST_ROW + 1
GZIP_FAULTS = (EOFError, gzip.BadGzipFile, zlib.error)
WHITESPACE = " "  # The separator of a list, in which any run of spaces or tabs is one.
NETWORKX_ATTRIBUTES = re.compile(r"\s\{(?:'.*)?\}\s*$")
NETWORKX_WEIGHT = re.compile(r"'weight': (?:np\.\w+\()?([^,})]+)")


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def has_long_stretch(path: Path, without: bytes, start: int = 0) -> bool:
    """Whether a file goes on for longer than any row may, with none of these bytes."""
    with suppress(*GZIP_FAULTS), (gzip.open if is_gzip(path) else open)(path, "rb") as file:
        file.seek(start)
        while len(block := file.read(LONGEST_BYTES)) == LONGEST_BYTES:
            if not any(mark in block for mark in without):
                return True
    return False


def lines(path: Path, encoding: str | None, longest: int = LONGEST_ROW) -> Iterator[str]:
    try:
        with (gzip.open if is_gzip(path) else open)(
            path, "rt", encoding=encoding or "utf-8", newline=""
        ) as file:
            for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
                if len(line) > longest:
                    raise DataError(f"{path}, line {number}: a row may hold {longest:,} characters at most.")
                yield line if number > 1 else line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as 'CSV UTF-8', or name its encoding: "
            "Excel's plain CSV needs --encoding cp1252, and its Unicode text --encoding utf-16."
        ) from None
    except GZIP_FAULTS as error:
        raise DataError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from None


def records(text: Iterable[str], separator: str, origin: object, first_line: int = 1) -> Iterator[Record]:
    """The rows from `first_line` on that hold anything. This defines what a text table contains."""
    text = islice(text, first_line - 1, None)
    if separator == WHITESPACE:
        for number, line in enumerate(map(str.strip, text), first_line):
            if line and not line.startswith(COMMENT):
                yield number, _fields(line)
        return
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    number = first_line
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield number, cells
            number = first_line + reader.line_num
    except csv.Error as error:
        raise DataError(
            f"{origin}, line {number}: {error}. A quoted cell must end with a quote, "
            f'write a quote inside it as "", and stay under {LONGEST_ROW:,} characters.'
        ) from None


def read_text(db: Database, path: Path, key: str | None, headless: bool, *, peek: bool = False) -> Table:
    head = _head(path, db.encoding)
    separator, start = _layout(path, head, key)
    table, start = headed(db, str(path), start, headless)
    if peek:
        return table
    table.separator, table.unit = separator, "line"
    table.records = lambda: islice(
        records(lines(path, db.encoding), separator, path, start.line), start.is_header, None
    )
    above, first = head[: start.line - 1], head[start.line - 1]
    if titles := [line for line in above if line.strip() and not line.startswith(COMMENT)]:
        log.info("%s: skipped what stands above the table, which starts on line %d.", path, start.line)
    line_end, *others = {line[len(line.rstrip("\r\n")) :] for line in head[: start.line + 1]}
    is_plain = line_end and not (others or titles or '"' in "".join(above) or first.rstrip().endswith("}"))
    is_plain = is_plain and not (separator == WHITESPACE and '"' in first)
    tail = 0 if is_gzip(path) else max(0, path.stat().st_size - 2 * LONGEST_BYTES)
    # DuckDB knows few encodings, cannot skip every title, and drops a last row that overflows its buffer.
    if db.encoding or not is_plain or has_long_stretch(path, b"\n\r", tail):
        return table.fill(table.records)
    blank, mark = f"trim(concat({', '.join(table.identifiers)}), ' \t\u00a0') = ''", separator
    if separator == WHITESPACE:
        mark = "\t" if "\t" in first else " "
        blank += " OR ifnull(c0[1] IN ('#', '%'), false)"
    db.connection.execute(  # The first test is quick, and passes nearly every row.
        f"""CREATE TEMP VIEW {table.name} AS FROM read_csv(
            {file_literal(path)}, compression = '{"gzip" if is_gzip(path) else "none"}',
            auto_detect = false, hive_partitioning = false, header = false, quote = '"', escape = '"',
            sep = {literal(mark)}, new_line = {line_end!r}, skip = {len(above) + start.is_header},
            columns = {dict.fromkeys(table.identifiers, "VARCHAR")}
        ) WHERE CASE WHEN c0 >= '&' AND c0 < '~' THEN true ELSE NOT ({blank}) END"""
    )
    return table


def is_prose(path: Path, encoding: str | None) -> bool:
    """Whether a text file is a note: its lines are words, in numbers that differ."""
    with suppress(DataError):
        rows = [
            line.split() for line in _head(path, encoding) if line.strip() and not line.startswith(COMMENT)
        ]
        words = [word.strip(".,:;()").isalpha() for row in rows for word in row]
        return 2 * len(set(map(len, rows))) > min(len(rows), 10) > 2 and 2 * sum(words) > len(
            words
        ) > 3 * len(rows)
    return False


def _head(path: Path, encoding: str | None) -> list[str]:
    head, size = [], 0
    for line in islice(lines(path, encoding), HEAD):
        head.append(line)
        if (size := size + len(line)) > LONGEST_ROW:
            break
    return head


def _layout(path: Path, head: list[str], key: str | None) -> tuple[str, Start | None]:
    """The separator that brings out the name of a graph's column, or else splits the rows most evenly.

    DuckDB's sniffer is misled by a title, a comment or a blank line above the table.
    """
    heads: dict[str, list[Record]] = {separator: [] for separator in (",", ";", "\t", "|", WHITESPACE)}
    for separator, rows in heads.items():
        with suppress(DataError):  # The head may end inside a cell, and most separators are wrong.
            rows.extend(records(head, separator, path))
    starts = {each: find_start(rows, key, is_list=each == WHITESPACE) for each, rows in heads.items()}
    known = [separator for separator, start in starts.items() if start and start.is_known]
    separator = known[0] if known else max(";,|\t ", key=lambda each: evenness(heads[each]))
    start, is_spreadsheet = starts[separator], suffix(path) in (".csv", ".tsv")
    if not known and not evenness(heads[separator]):
        separator = "," if is_spreadsheet else WHITESPACE
    elif start and not is_spreadsheet:
        first = head[start.line - 1]
        is_list = not known or start.names_ends_only or first.startswith(COMMENT)
        if (separator == "\t" and is_list) or NETWORKX_ATTRIBUTES.search(first):
            separator = WHITESPACE
    if not heads[separator]:
        next(records(head, separator, path), None)  # An empty file, unless this names a fault in it.
    return separator, starts[separator]


def _fields(line: str) -> list[str]:
    if line.endswith("}") and (attributes := NETWORKX_ATTRIBUTES.search(line)):
        weight = NETWORKX_WEIGHT.search(attributes[0])
        return [*_fields(line[: attributes.start()]), weight[1] if weight else "1"]
    if "\t" in line:
        cells = (cell.strip() for cell in line.split("\t"))
        return [cell[1:-1] if cell[0] == cell[-1] == '"' else cell for cell in cells if cell]
    return next(csv.reader([line], delimiter=" ", skipinitialspace=True)) if '"' in line else line.split()
