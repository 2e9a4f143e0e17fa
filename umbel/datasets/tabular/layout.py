"""Where a table starts in a text file or a sheet, and how its lines split into cells."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import TypeAlias

from umbel.datasets.tabular.headers import column_name, find_ends, find_id
from umbel.errors import DataError

Record: TypeAlias = tuple[int, list[str]]  # The line on which a row starts, and its cells.

LONGEST_ROW = 2_000_000  # In bytes.
HEAD = 200  # The lines that decide a file's layout.
WHITESPACE = " "
COMMENT = ("#", "%")
NUMBER = re.compile(r"\s*[-+]?[\d.][\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
NETWORKX_ATTRIBUTES = re.compile(r"\s\{('.*)?\}\s*$")


@dataclass(frozen=True)
class Start:
    """A table's first row, below any titles and comments."""

    line: int
    cells: list[str]
    is_header: bool
    is_known: bool  # Whether it names the ids, or an edge's ends.


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20]
        raise DataError(f"{path} is not UTF-8 text, near {near!r}. Save it as 'CSV UTF-8'.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from None


def records(text: Iterable[str], separator: str, origin: object, first_line: int = 1) -> Iterator[Record]:
    """The rows from `first_line` on that hold anything. This defines what a text table contains."""
    text = islice(text, first_line - 1, None)
    if separator == WHITESPACE:
        for number, line in enumerate(text, first_line):
            if (line := NETWORKX_ATTRIBUTES.sub("", line).strip()) and not line.startswith(COMMENT):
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
            f'write a quote inside it as "", and stay under {LONGEST_ROW:,} bytes.'
        ) from None


def find_layout(path: Path, key: str | None) -> tuple[str, Start | None]:
    """A text file's separator and first row. `key` is a column that the user says it has."""
    head = list(islice(lines(path), HEAD))
    heads: dict[str, list[Record]] = {separator: [] for separator in (",", ";", "\t", "|", WHITESPACE)}
    for separator, rows in heads.items():
        with suppress(DataError):  # The head may end inside a cell, and most separators are wrong.
            rows.extend(records(head, separator, path))
    starts = {each: find_start(rows, key, is_list=each == WHITESPACE) for each, rows in heads.items()}
    known = [separator for separator, start in starts.items() if start and start.is_known]
    separator = known[0] if known else max(";,|\t ", key=lambda each: _evenness(heads[each]))
    start, spreadsheet = starts[separator], suffix(path) in (".csv", ".tsv")
    if not known and not _evenness(heads[separator]):
        separator = "," if spreadsheet else WHITESPACE
    elif not spreadsheet and any(map(NETWORKX_ATTRIBUTES.search, head)):
        separator = WHITESPACE
    elif not spreadsheet and separator == "\t" and start:
        is_pairs = len(start.cells) == 2 and find_ends(list(map(column_name, start.cells)))
        if not known or is_pairs or head[start.line - 1].startswith(COMMENT):
            separator = WHITESPACE
    if not heads[separator]:
        next(records(head, separator, path), None)  # An empty file, unless this names a fault in it.
    return separator, starts[separator]


def find_start(rows: list[Record], key: str | None, *, is_list: bool = False) -> Start | None:
    """The first row that names a key column, or else the first that is nearly as full as those below."""
    body = [(line, cells) for line, cells in rows if not _is_comment(cells)]
    usual = median_low([_filled(cells) for _, cells in body[len(body) // 2 :]] or [0])
    for line, cells in rows[:1] if is_list else rows:
        cells = [cells[0].lstrip("# "), *cells[1:]]  # NumPy writes its header as a comment.
        names = [column_name(cell) for cell in cells]
        is_full = len(cells) == usual if is_list else 2 * _filled(cells) > usual
        if is_full and (find_id(names) or find_ends(names) or (key and column_name(key) in names)):
            return Start(line, cells, is_header=True, is_known=True)
        if is_full and NUMBER.fullmatch(cells[0]):
            break
    for position, (line, cells) in enumerate(body):
        if NUMBER.fullmatch(cells[0]):
            return Start(line, cells, is_header=False, is_known=False)
        if is_list:  # A list has a header only where words stand above numbers.
            above_numbers = any(NUMBER.fullmatch(below[0]) for _, below in body[position + 1 : position + 2])
            return Start(line, cells, is_header=above_numbers, is_known=False)
        if 2 * _filled(cells) > usual:
            is_self_loop = bool(cells[0]) and cells[:1] == cells[1:2]
            return Start(line, cells, is_header=not is_self_loop, is_known=False)
    return None


def _fields(line: str) -> list[str]:
    if "\t" in line:
        return [cell for cell in line.split("\t") if cell.strip()]
    return next(csv.reader([line], delimiter=" ", skipinitialspace=True)) if '"' in line else line.split()


def _is_comment(cells: list[str]) -> bool:
    """A row of hashtags is no comment."""
    return cells[0].startswith(COMMENT) and (_filled(cells) == 1 or not cells[0][1:2].isalnum())


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _evenness(rows: list[Record]) -> float:
    """The share of rows that have the most common number of cells, if a separator splits them at all."""
    widths = Counter(len(cells) for _, cells in rows if not _is_comment(cells))
    return next((count / widths.total() for width, count in widths.most_common(1) if width > 1), 0)
