"""A column of dates, as four numbers: the time, the time of year, the weekday and the hour."""

import numpy as np

from umbel.datasets.tabular.table import Table
from umbel.errors import DataError

PARTS = r"^(\w+)[-/. ](\w+),?[-/. ](\d+)(?:[ t](\d\d?):(\d\d)(?:[:.\d]* ?([ap])m)?.*)?$"
MONTHS = "['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec']"
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
DAYS_IN_A_YEAR = 365.2425


def read_dates(
    table: Table, filled: dict[str, np.ndarray], order: str | None
) -> tuple[dict[str, list[np.ndarray]], str | None]:
    """The numbers of each column, whose `filled` cells are marked, and the order of day and month if it shows.

    One date such as 25/03/2024 settles the order for the whole table.
    """
    parts = {name: _parts(table, name) for name in filled}
    shown = {
        kind
        for first, second, _, _, open_to_doubt in parts.values()
        for kind, days in ((DAY_FIRST, first), (MONTH_FIRST, second))
        if (open_to_doubt & (days > 12)).any()
    }
    order = order or (shown.pop() if len(shown) == 1 else None)
    return {name: _numbers(table, name, filled[name], parts[name], order) for name in filled}, order


def _parts(table: Table, name: str) -> list[np.ndarray]:
    """Day, month, year and hour, and whether the first two may be the other way round. No date gives zeros."""
    fields = (
        f"regexp_extract(lower({table.text(name)}), '{PARTS}', ['a', 'b', 'c', 'hour', 'minute', 'half'])"
    )
    a, b, c, hour, minute = (f"ifnull(try_cast(d.{x} AS INT), 0)" for x in ("a", "b", "c", "hour", "minute"))
    month_a, month_b = (f"list_position({MONTHS}, left(d.{x}, 3))" for x in "ab")
    return table.execute(
        f"""
        SELECT CASE WHEN {a} > 999 THEN {c} WHEN {month_a} > 0 THEN {b} ELSE {a} END AS v0,
            coalesce({month_a}, {month_b}, {b}) AS v1, if({a} > 999, {a}, {c}) AS v2,
            (if(d.half = '', {hour}, {hour} % 12 + 12 * (d.half = 'p')::INT) + {minute} / 60)::FLOAT AS v3,
            {a} BETWEEN 1 AND 31 AND {b} > 0 AND NOT dotted AS v4
        FROM (SELECT {fields} AS d, regexp_matches({table.text(name)}, '^\\d+\\.') AS dotted FROM {table.name})
        """
    )


def _numbers(
    table: Table, name: str, filled: np.ndarray, parts: list[np.ndarray], order: str | None
) -> list[np.ndarray]:
    day, month, year, hour, open_to_doubt = parts
    if not order:
        advice = f"leaves the order of day and month in doubt. Pass --dates {DAY_FIRST} or {MONTH_FIRST}"
        _refuse(table, name, open_to_doubt & (day != month) & (np.maximum(day, month) <= 12), advice)
    swapped = open_to_doubt & (order == MONTH_FIRST if order else month > 12)
    day, month = np.where(swapped, [month, day], [day, month])
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1)
    wrong = filled & ((month < 1) | (month > 12) | (dates.astype("M8[M]") != months))
    _refuse(table, name, wrong, f"is no date, as the rest are. Correct or empty it, or pass --text '{name}'")
    days = (dates - np.datetime64("2000-01-01")).astype(float)  # A Saturday. Time counts years from 1900.
    time_of_year = 1 + (dates - dates.astype("M8[Y]")).astype(float) * (12 / DAYS_IN_A_YEAR)
    numbers = ((days + hour / 24) / DAYS_IN_A_YEAR + 100, time_of_year, (days + 5) % 7 + 1, hour)
    return [np.where(filled, values, np.nan) for values in numbers]


def _refuse(table: Table, name: str, rows: np.ndarray, fault: str) -> None:
    if rows.any():
        row = int(rows.argmax())
        raise DataError(f"{table.place(row)}: {table.cell(name, row)[:60]!r} in the column '{name}' {fault}.")
