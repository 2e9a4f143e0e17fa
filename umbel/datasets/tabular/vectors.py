"""Columns in which each cell lists numbers, as an embedding does. Each becomes a column for each number."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from umbel.datasets.tabular.headers import column_name
from umbel.datasets.tabular.table import MOST_COLUMNS, Table, literal
from umbel.errors import DataError

SAMPLE = 200  # The rows that show whether a column may hold lists.
LONG = 16  # A list of this many whole numbers is neither a telephone number nor a few tags.
# What Python, NumPy, PyTorch, R, Julia, PostgreSQL and Spark print around the numbers.
WRAPPING = (
    r"(?:dtype|device|grad_fn|requires_grad)=[^,)]*|(?:np\.)?(?:array|tensor|[Ff]loat\d\d|[Ii]nt\d\d)[(\[]"
    r"|DenseVector|^c\(|[\[\](){}'\"]"
)
SEPARATOR = r"[,;|\s]+"
NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|\.\.\.", re.IGNORECASE)
BRACKETED = re.compile(r"[\w.]*[\[({].*[\])}]", re.DOTALL)
# One number, as in 1,234.5 or (12,5), which `numeric` reads.
AMOUNT = re.compile(r"\(?[-+]?(\d+|[1-9]\d{0,2}(,\d\d)*([.,\s]\d{3}){1,5})([.,]\d+)?\)?")
NUMERIC_LIST = re.compile(r"(FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)|U?(TINY|SMALL|BIG)INT|U?INTEGER)\[\d*\]")


def with_lists_opened(table: Table) -> Table:
    """Open the columns that Parquet or pandas holds as lists of numbers."""
    lists = [name for name, cell in table.columns.items() if NUMERIC_LIST.fullmatch(table.types[cell])]
    cells = {name: table.columns[name] for name in lists}
    longest = table.select(*(f"ifnull(max(len({cell})), 0)" for cell in cells.values())) if cells else []
    return _opened(
        table, {name: (cells[name], int(size[0])) for name, size in zip(cells, longest, strict=True)}
    )


def with_vectors_opened(table: Table, kept: Collection[str]) -> Table:
    """Open the columns of text that spell out vectors. The columns in `kept` stay as they are."""
    types = {name: table.types.get(cell, "VARCHAR") for name, cell in table.columns.items()}
    if not (texts := [name for name in types if name not in kept and types[name] == "VARCHAR"]):
        return table
    samples = table.cells(*texts, limit=SAMPLE)
    found = {name: _vector(table, name, cells) for name, cells in zip(texts, samples, strict=True)}
    return _opened(table, {name: vector for name, vector in found.items() if vector})


def with_vectors_like(table: Table, names: Iterable[str]) -> Table:
    """Open the vectors that a model's columns, such as v[0] and v[1], came from, however few cells are filled."""
    stems = Counter(found[1] for name in names if (found := re.fullmatch(r"(.*)\[\d+\]", name)))
    for name in stems.keys() & table.columns.keys():
        _check_lengths(table, name, stems[name])
    return _opened(
        table, {name: (_numbers(table, name), stems[name]) for name in stems if name in table.columns}
    )


def _vector(table: Table, name: str, sample: np.ndarray) -> tuple[str, int] | None:
    """SQL for a column's lists and their length, if it holds vectors. Lists of any length are tags."""
    cells = [
        cell
        for cell in map(str.strip, sample)
        if (len(cell) > 2 or cell.isdecimal()) and cell.lower() not in ("nan", "none", "null")
    ]
    if not any(_spelt_out(cell) and not NUMBER.fullmatch(cell) for cell in cells[:5]):
        return None
    lists = {cell: numbers for cell in cells if (numbers := _spelt_out(cell))}
    # Codes, such as telephone numbers, keep one pattern of digits, or have leading zeros or a plus sign.
    shapes = {re.sub(r"\d", "0", cell) for cell in lists}
    are_codes = len(shapes) == 1 or any(re.search(r"(^|\s)(0\d|\+)", cell) for cell in lists)
    is_list = [cell in lists and _is_list(cell, lists[cell], are_codes) for cell in cells]
    if 2 * sum(is_list) <= len(cells):
        return None
    [(usual, count)] = Counter(len(lists[cell]) for cell in cells if cell in lists).most_common(1)
    has_fractions = any("." in cell for cell in lists)
    if (has_fractions and count > 0.9 * len(cells)) or (usual >= LONG and 2 * count >= len(cells)):
        _check_lengths(table, name, usual)
    elif _odd_cells(table, name, usual).any():
        return None
    return _numbers(table, name), usual


def _spelt_out(cell: str) -> list[str]:
    if (cell[0].isalpha() and not BRACKETED.fullmatch(cell)) or cell[0] + cell[-1] in ("(]", "[)"):
        return []  # Words, or an interval.
    cell = cell.replace(",", ".") if ";" in cell and "." not in cell else cell
    numbers = re.split(SEPARATOR, re.sub(WRAPPING, " ", cell).strip(", \t\r\n"))
    return numbers if all(map(NUMBER.fullmatch, numbers)) else []


def _is_list(cell: str, numbers: list[str], among_codes: bool) -> bool:
    """Whether these numbers are a list, and not an amount, a telephone number or a postcode."""
    if cell.startswith("["):
        return True
    if len(numbers) < 2 or AMOUNT.fullmatch(cell):
        return False
    if not among_codes or BRACKETED.fullmatch(cell) or re.search(r"[,;|]", cell):
        return True
    return len(numbers) >= LONG or "." in cell or all(len(number.lstrip("-")) == 1 for number in numbers)


def _numbers(table: Table, name: str) -> str:
    text = table.text(name)
    pointed = f"if(contains({text}, ';') AND NOT contains({text}, '.'), replace({text}, ',', '.'), {text})"
    bare = f"trim(regexp_replace({pointed}, {literal(WRAPPING)}, ' ', 'g'), E', \\t\\r\\n')"
    return f"try_cast(regexp_split_to_array({bare}, '{SEPARATOR}') AS FLOAT[])"


def _odd_cells(table: Table, name: str, length: int) -> np.ndarray:
    empty = f"lower({table.text(name)}[:5]) IN ('', '[]', 'na', 'n/a', '#n/a', 'nan', 'none', 'null', '\\n')"
    numbers = f"list_transform([{_numbers(table, name)}], lambda v: [len(v), list_count(v)])[1]"
    return table.select(f"NOT {empty} AND {numbers} IS DISTINCT FROM [{length}, {length}]")[0]


def _check_lengths(table: Table, name: str, length: int) -> None:
    if (odd := _odd_cells(table, name, length)).any():
        row = int(odd.argmax())
        fault = (
            "holds lists that were printed with '...' in place of most numbers. Save them whole"
            if "..." in table.cell(name, row)
            else f"holds lists of {length} numbers, but this cell does not. Correct or empty the cell"
        )
        raise DataError(
            f"{table.place(row)}: the column '{name}' {fault}, or pass --text '{name}' to read the column as words."
        )


def _opened(table: Table, vectors: Mapping[str, tuple[str, int]]) -> Table:
    """`vectors` gives SQL for a column's lists, and their length."""
    if not vectors:
        return table
    columns = list(zip(table.header, map(column_name, table.header), table.identifiers, strict=True))
    lists = table.derive([(heading, vectors.get(name, (cell,))[0]) for heading, name, cell in columns])
    cells = []
    for heading, name, cell in columns:
        if name in vectors and vectors[name][1]:
            cells += [
                (f"{name}[{i}]", f"{cell}[{i + 1}]") for i in range(min(vectors[name][1], MOST_COLUMNS))
            ]
        else:
            cells.append((heading, "NULL" if name in vectors else cell))
    return lists.derive(cells)
