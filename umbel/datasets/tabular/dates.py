"""A column of dates, as four numbers: the time, the time of year, the weekday and the hour."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.datasets.tabular.numeric import MISSING, MONTH, TIME
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError

log = logging.getLogger(__name__)

DAY = re.compile(r"([a-z]+|\d{1,4})([-/. ])([a-z]+|\d\d?),?[-/. ](\d{1,4})")
CLOCK = re.compile(r"[ t]([01]?\d|2[0-4]):([0-5]\d)(?:[:.\d]* ?([ap])\.?m)?.*")
SHORT_YEAR = re.compile(rf"(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?[- ](?=[a-z]){MONTH}[- ])\d\d{TIME}")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
DAYS_IN_A_YEAR = 365.2425
SETTLED, DOTTED, OPEN = range(3)  # How far the order of day and month is known. Dots suggest the day first.
NO_DATE = (0, 0, 0, SETTLED)


@dataclass(frozen=True)
class Spellings:
    """The parts of each of a column's distinct cells, with the day first where that is in doubt."""

    codes: np.ndarray  # (N,) each row's spelling
    filled: np.ndarray
    day: np.ndarray
    month: np.ndarray
    year: np.ndarray
    doubt: np.ndarray
    hour: np.ndarray


def read_dates(
    table: Table, names: Sequence[str], order: str | None
) -> tuple[dict[str, list[np.ndarray]], str | None]:
    """The numbers of each column, and the order of day and month if it shows.

    One date such as 25/03/2024 settles the order for the whole table.
    """
    columns = {name: _spellings(table, name) for name in names}
    shown = {
        kind
        for column in columns.values()
        for kind, days in ((DAY_FIRST, column.day), (MONTH_FIRST, column.month))
        if ((column.doubt != SETTLED) & (days > 12)).any()
    }
    order = order or (shown.pop() if len(shown) == 1 else None)
    return {name: _numbers(table, name, column, order) for name, column in columns.items()}, order


def warn_of_short_years(table: Table, names: Sequence[str]) -> None:
    """In 03/04/24 neither the year's place nor its century is known, so such columns are text."""
    for name, cells in zip(names, table.cells(*names, limit=200), strict=True):
        if 2 * sum(bool(SHORT_YEAR.fullmatch(cell.lower())) for cell in cells) > np.count_nonzero(cells):
            log.warning(
                "%s: '%s' is read as text. If it holds dates, write each year in full.", table.origin, name
            )


def _spellings(table: Table, name: str) -> Spellings:
    spellings, codes = table.distinct(name)
    cells = list(map(str.lower, spellings))
    ends = [found.end() if (found := DAY.match(cell)) else 0 for cell in cells]
    days = [cell[:end] for cell, end in zip(cells, ends, strict=True)]
    clocks = [cell[end:] for cell, end in zip(cells, ends, strict=True)]
    day_of, hour_of = {day: _day(day) for day in set(days)}, {clock: _hour(clock) for clock in set(clocks)}
    day, month, year, doubt = np.array([day_of[day] for day in days]).T
    filled = np.array([cell not in MISSING for cell in cells])
    return Spellings(codes, filled, day, month, year, doubt, np.array([hour_of[clock] for clock in clocks]))


def _day(text: str) -> tuple[int, int, int, int]:
    """The day, the month, the year, and the doubt."""
    if not (found := DAY.fullmatch(text)):
        return NO_DATE
    first, mark, second, third = found.groups()
    if first.isdecimal() and len(first) == 4:
        day, month, year = third, second, first
    else:
        day, month, year = (second, first, third) if first.isalpha() else (first, second, third)
    if len(year) < 4 or not day.isdecimal() or not (month.isdecimal() or month[:3] in MONTHS):
        return NO_DATE
    if month.isalpha():
        return int(day), MONTHS.index(month[:3]) + 1, int(year), SETTLED
    return int(day), int(month), int(year), SETTLED if year == first else DOTTED if mark == "." else OPEN


def _hour(text: str) -> float:
    """On the clock that the cell shows, whatever zone follows. NaN if it is no time."""
    if not (found := CLOCK.fullmatch(text)):
        return np.nan if text else 0
    hour, minute, half = int(found[1]), int(found[2]), found[3]
    return (hour % 12 + 12 * (half == "p") if half else hour) + minute / 60


def _numbers(table: Table, name: str, column: Spellings, order: str | None) -> list[np.ndarray]:
    def refuse(spellings: np.ndarray, fault: str) -> None:
        if spellings.any():
            row = int(spellings[column.codes].argmax())
            raise DataError(
                f"{table.place(row)}: {table.cell(name, row)[:60]!r} in the column '{name}' {fault}."
            )

    day, month, hour = column.day, column.month, column.hour
    if not order:
        advice = f"leaves the order of day and month in doubt. Pass --dates {DAY_FIRST} or {MONTH_FIRST}"
        refuse((column.doubt == OPEN) & (day != month) & (np.maximum(day, month) <= 12), advice)
    swapped = (column.doubt != SETTLED) & (order == MONTH_FIRST if order else month > 12)
    day, month = np.where(swapped, [month, day], [day, month])
    months = ((column.year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    wrong = column.filled & ((month < 1) | (month > 12) | (dates.astype("M8[M]") != months))
    refuse(wrong & (column.doubt != SETTLED) & bool(order), f"is no date if read {order}. See --dates")
    advice = f"is no date, as the rest are. Correct or empty it, or pass --text '{name}'"
    refuse(wrong | (column.filled & np.isnan(hour)), advice)
    days = (dates - np.datetime64("2000-01-01")).astype(float)  # A Saturday. Time counts years from 1900.
    time_of_year = 1 + (dates - dates.astype("M8[Y]")).astype(float) * (12 / DAYS_IN_A_YEAR)
    numbers = ((days + hour / 24) / DAYS_IN_A_YEAR + 100, time_of_year, (days + 5) % 7 + 1, hour)
    return [np.where(column.filled, values, np.nan)[column.codes] for values in numbers]
