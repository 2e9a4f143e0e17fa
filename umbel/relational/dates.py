"""A column of dates. Nothing is guessed: a date read wrongly would move a row across a cut-off."""

import re

import duckdb
import numpy as np

from umbel.datasets.tabular.table import Table, literal
from umbel.errors import DataError
from umbel.relational.forecast import NEVER

EPOCH_UNITS = {"unix": 1_000_000, "unix-ms": 1000}
YEAR_FIRST = r"^\d{4}[-/]\d\d?[-/]\d\d?"
LATEST = 253_402_300_800_000_000  # The year 10000. Milliseconds taken for seconds fall beyond it.
UNREADABLE = NEVER + 1


def read_times(table: Table, column: str, time_format: str | None) -> np.ndarray:
    """Microseconds, or NEVER for an empty cell. A time with no zone is in UTC."""
    table.db.connection.execute("SET GLOBAL TimeZone = 'UTC'")
    cell = table.text(column)
    if time_format in EPOCH_UNITS:
        time = f"try_cast(try_cast({cell} AS DOUBLE) * {EPOCH_UNITS[time_format]} AS BIGINT)"
    elif time_format:
        time = f"epoch_us(try_strptime({cell}, {literal(time_format)}))"
    else:
        time = f"if(regexp_matches({cell}, '{YEAR_FIRST}'), epoch_us(try_cast({cell} AS TIMESTAMPTZ)), NULL)"
    try:
        [times] = table.select(
            f"CASE WHEN {cell} = '' THEN {NEVER} WHEN abs({time}) < {LATEST} THEN {time} ELSE {UNREADABLE} END"
        )
    except duckdb.Error as error:
        raise DataError(
            f"{table.origin}: time_format {time_format!r}: {str(error).splitlines()[0]}"
        ) from None
    if len(bad := np.flatnonzero(times == UNREADABLE)):
        text = table.cell(column, int(bad[0]))
        raise DataError(
            f"{table.place(int(bad[0]))}: the date {text[:60]!r} in '{column}' {_fault(text, time_format)}"
        )
    return times


def _fault(text: str, time_format: str | None) -> str:
    if time_format:
        return f"does not fit time_format {time_format!r}."
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
        return (
            'is ambiguous: day or month could come first. Set time_format, such as "%d/%m/%Y" or "%m/%d/%Y".'
        )
    if re.fullmatch(r"[\d.]+", text):
        return 'is ambiguous: a number has no unit. Set time_format to "unix", "unix-ms" or such as "%Y%m%d".'
    return "is unreadable. Write it as 2016-08-31 or 2016-08-31T15:38:00, or set time_format."
