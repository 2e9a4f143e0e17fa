"""A column of text in which each cell lists numbers, as an embedding does once it is saved as CSV."""

import re
from collections.abc import Collection

from umbel.datasets.tabular.encoding import FEWEST_IN_VECTOR
from umbel.datasets.tabular.formats import from_query
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError

NUMBER = r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?"
# As Python and NumPy print it, as Neo4j exports it, or too long to be a telephone number or an amount.
LIST = re.compile(
    rf"\[\s*{NUMBER}([,\s]+{NUMBER})+\s*\]"
    rf"|{NUMBER}(;{NUMBER})+"
    rf"|{NUMBER}([, ]+{NUMBER}){{{FEWEST_IN_VECTOR - 1},}}"
)
SAMPLE = 200  # The rows that show whether a column may hold lists.


def with_vectors_opened(table: Table, kept: Collection[str]) -> Table:
    """The table with a column for each number of a list. The columns in `kept` stay as they are."""
    texts = {
        name: cell
        for name, cell in table.columns.items()
        if name not in kept and table.types.get(cell, "VARCHAR") == "VARCHAR"
    }
    if not texts:
        return table
    sample = table.db.connection.sql(f"SELECT {', '.join(texts.values())} FROM {table.name} LIMIT {SAMPLE}")
    first = (next(filter(None, cells), "") for cells in zip(*sample.fetchall(), strict=True))
    listed = [name for name, cell in zip(texts, first, strict=False) if LIST.fullmatch(cell.strip())]
    opened = {table.columns[name]: numbers for name in listed if (numbers := _numbers(table, name))}
    if not opened:
        return table
    cells = ", ".join(opened.get(cell, cell) for cell in table.identifiers)
    wider = from_query(table.db, f"(SELECT {cells} FROM {table.name})", table.origin, table.header)
    wider.separator, wider.unit, wider.records = table.separator, table.unit, table.records
    return wider


def _numbers(table: Table, name: str) -> str | None:
    """SQL for the column's lists, if most are equally long. Lists of any length are tags, and stay text."""
    cell = f"nullif({table.text(name)}, '')"
    numbers = rf"try_cast(regexp_split_to_array(trim({cell}, '[] '), '[,;\s]+') AS FLOAT[])"
    filled, lengths = table.select(f"{cell} IS NOT NULL", f"ifnull(list_count({numbers}), 0)")
    odd = filled & (lengths != (usual := lengths[filled.argmax()]))
    if odd.any() and usual >= FEWEST_IN_VECTOR and 2 * odd.sum() <= filled.sum():
        raise DataError(
            f"{table.place(int(odd.argmax()))}: the column '{name}' holds lists of {usual} numbers, but this "
            f"cell does not. Correct or empty the cell, or pass --text '{name}' to read the column as words."
        )
    return None if odd.any() else numbers
