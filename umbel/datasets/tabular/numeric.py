"""Which columns hold numbers, and which numbers, however a spreadsheet spelt them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np

from umbel.datasets.tabular.table import Table, literal
from umbel.errors import DataError

AT_ONCE = 500  # Columns in one query.
NAME_THE_MARK = "Under --epsilon the mark is not inferred: pass --decimal point or --decimal comma."
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", r"\n", "?", "-", ".")
GROUPED = r"[-+]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?|[-+]?[1-9]\d?(,\d\d)+,\d{3}(\.\d*)?"
TYPOGRAPHY = "−\u00a0\u202f"  # A true minus sign and the no-break spaces.
MONTH = r"(?:\d\d?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
TIME = r"(?:[ t]\d\d?:\d\d.*)?"
# Day and month come in either order, but the year is never in doubt.
DATE = rf"^(?:(\d{{4}})[-/.]\d\d?[-/.]\d\d?|{MONTH}[-/. ]{MONTH},?[-/. ](\d{{4}})){TIME}$"


@dataclass(frozen=True)
class Reading:
    """A column under each decimal mark. NaN is an empty cell, and infinity one that is no number."""

    point: np.ndarray
    comma: np.ndarray
    share: float  # Of the filled cells, how many are numbers under either mark.
    has_dates: bool  # Each is read as its year, less 2000.

    def marks(self) -> set[str]:
        return {mark for mark in ("point", "comma") if not np.isinf(getattr(self, mark)).any()}


def read_numbers(
    table: Table, names: Sequence[str], decimal: str | None, *, required: bool = False
) -> dict[str, np.ndarray]:
    """The columns that hold numbers, as float32 with NaN for an empty cell.

    A column holds numbers if at least half of its filled cells do, or if that is `required`.
    Any other cell in it is then an error.
    """
    return read_numbers_and_years(table, names, decimal, names if required else ())[0]


def read_numbers_and_years(
    table: Table, names: Sequence[str], decimal: str | None, required: Collection[str]
) -> tuple[dict[str, np.ndarray], set[str]]:
    """The same, and which of those columns hold dates."""
    numbers = _read_plain(table, names)
    readings = {name: _read(table, name) for name in names if np.isinf(numbers[name]).any()}
    for name in [name for name in readings if readings[name].share < 0.5 and name not in required]:
        del numbers[name], readings[name]
    # Beside decimal commas, or the semicolons that come with them, even 1.234 is in doubt.
    european = table.separator == ";" or decimal == "comma"
    if european or any(reading.marks() != {"point"} for reading in readings.values()):
        plain = [name for name in numbers if name not in readings and _has_fractions(table, name)]
        readings |= {name: _read(table, name) for name in plain}
    seen = {mark for reading in readings.values() if len(reading.marks()) == 1 for mark in reading.marks()}
    usual = decimal or (seen.pop() if len(seen) == 1 else None)
    for name, reading in readings.items():
        is_plain = not np.isinf(numbers[name]).any()
        numbers[name] = _choose(
            table, name, reading, usual or ("point" if is_plain and not european else None)
        )
    return numbers, {name for name, reading in readings.items() if reading.has_dates}


def read_cell_by_cell(table: Table, names: Sequence[str], decimal: str | None) -> dict[str, np.ndarray]:
    """Each cell's number, whatever the other cells hold, with infinity for one that is no number."""
    if table.separator == ";" and not decimal:
        raise DataError(f"{table.origin} may have decimal commas. {NAME_THE_MARK}")
    numbers = _read_plain(table, names)
    for name, plain in numbers.items():
        has_commas = decimal == "comma" and _has_fractions(table, name)
        if not (has_commas or np.isinf(plain).any()):
            continue
        reading = _read(table, name)
        point = np.where(np.isinf(plain), reading.point, plain)
        if (
            not decimal
            and (doubtful := np.isinf(plain) & np.isfinite(reading.comma) & (reading.comma != point)).any()
        ):
            row = int(doubtful.argmax())
            raise DataError(
                f"{table.place(row)}: {table.cell(name, row)!r} may have a decimal comma. {NAME_THE_MARK}"
            )
        first, second = (reading.comma, point) if decimal == "comma" else (point, reading.comma)
        numbers[name] = np.where(np.isfinite(first) | np.isinf(second), first, second)
    return numbers


def _read_plain(table: Table, names: Sequence[str]) -> dict[str, np.ndarray]:
    with np.errstate(over="ignore"):
        arrays = ((name, table.array(name, "biuf")) for name in names)
        numbers = {name: array.astype(np.float32) for name, array in arrays if array is not None}
    for batch in batched((name for name in names if name not in numbers), AT_ONCE, strict=False):
        numbers |= zip(batch, table.select(*(_plain(table, name) for name in batch)), strict=True)
    return {name: numbers[name] for name in names}


def _plain(table: Table, name: str) -> str:
    """SQL for the spellings that programs write. Infinity sends a column on to the slower `_read`."""
    cell = table.columns[name]
    if table.types.get(cell, "").startswith("ENUM"):
        cell = table.raw_text(name)
    words = "WHEN 'na' THEN 'nan' WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE 'inf'"
    return (
        f"coalesce(try_cast({cell} AS FLOAT), (CASE lower(ifnull({cell}::VARCHAR, 'na')) {words} END)::FLOAT)"
    )


def _has_fractions(table: Table, name: str) -> bool:
    cell = table.columns[name]
    if table.types.get(cell, "VARCHAR") != "VARCHAR":
        return False
    return bool(len(table.execute(f"SELECT 1 FROM {table.name} WHERE contains({cell}, '.') LIMIT 1")[0]))


def _read(table: Table, name: str) -> Reading:
    cell = table.columns[name]
    hashes, point, comma, dates = table.execute(
        rf"""
        WITH cells AS (
            SELECT hash({cell}) AS key, lower(left({table.text(name)}, 60)) AS cell
            FROM (SELECT DISTINCT {cell} FROM {table.name})
        ), bare AS (
            SELECT *, regexp_replace(
                translate(cell, '{TYPOGRAPHY}', '-  '), '^(-?)\p{{Sc}} ?| ?[\p{{Sc}}%]$', '\1'
            ) AS digits FROM cells
        ), signed AS (
            SELECT *, regexp_replace(digits, '^\(([\d.,]+)\)$|^([\d.,]+)-$', '-\1\2') AS number, CASE
                WHEN cell IN ({", ".join(map(literal, MISSING))}) THEN 'nan'::DOUBLE
                WHEN cell IN ('true', 'false') THEN (cell = 'true')::DOUBLE
                WHEN regexp_matches(cell, '{DATE}') THEN regexp_replace(cell, '{DATE}', '\1\2')::DOUBLE - 2000
            END AS special FROM bare
        )
        SELECT key, {_value("number")} AS point, {_value("translate(number, ',.', '.,')")} AS comma,
            regexp_matches(cell, '{DATE}') AS dated
        FROM signed ORDER BY key
        """
    )
    rows = np.searchsorted(hashes, table.select(f"hash({cell})")[0])
    point, comma = point[rows], comma[rows]
    numbers = np.count_nonzero(np.isfinite(point) | np.isfinite(comma))
    filled = np.count_nonzero(~np.isnan(point))
    return Reading(point, comma, numbers / filled if filled else 1, bool(dates.any()))


def _value(number: str) -> str:
    digits = (
        f"if(regexp_full_match({number}, {literal(GROUPED)}), translate({number}, ', ''’', ''), {number})"
    )
    value = f"try_cast({digits} AS DOUBLE) / if(cell LIKE '%\\%' ESCAPE '\\', 100, 1)"
    return f"coalesce(try_cast(coalesce(special, {value}) AS FLOAT), 'inf'::FLOAT)"


def _choose(table: Table, name: str, reading: Reading, usual: str | None) -> np.ndarray:
    marks = reading.marks()
    if not marks:
        row = int(min(map(np.isinf, (reading.point, reading.comma)), key=np.count_nonzero).argmax())
        raise DataError(
            f"{table.place(row)}: the column '{name}' holds {'dates' if reading.has_dates else 'numbers'}, "
            f"but this cell is {table.cell(name, row)[:60]!r}. Correct or empty the cell, "
            f"or pass --text '{name}' to read the column as categories."
        )
    if len(marks) == 1 or usual:
        return getattr(reading, usual if usual in marks else marks.pop())
    if len(doubtful := np.flatnonzero((reading.point != reading.comma) & ~np.isnan(reading.point))):
        row = int(doubtful[0])
        raise DataError(
            f"{table.place(row)}: {table.cell(name, row)!r} in the column '{name}' could be "
            f"{reading.point[row]:g} or {reading.comma[row]:g}. Pass --decimal point or --decimal comma."
        )
    return reading.point
