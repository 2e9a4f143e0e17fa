"""Write tables of results that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from umbel.files import atomic

ROWS_AT_ONCE = 100_000
# Text that a spreadsheet would run as a formula. A plain signed number is not one.
FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)(\s*[-+=@]|[\t\r])")


def write_table(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    """Write equally long columns as Parquet or, by default, CSV, where a would-be formula gets an apostrophe."""
    if path.suffix.lower() == ".parquet":
        _write_parquet(path, columns)
        return
    length = len(next(iter(columns.values())))
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(_cells(np.array(list(columns), object)))
        for start in range(0, length, ROWS_AT_ONCE):
            cells = [_cells(column[start : start + ROWS_AT_ONCE]) for column in columns.values()]
            writer.writerows(zip(*cells, strict=True))


def _write_parquet(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    import duckdb

    with atomic(path) as scratch, duckdb.connect(config={"pandas_analyze_sample": 2**62}) as database:
        database.register("results", dict(columns))
        database.table("results").write_parquet(str(scratch.absolute()))


def _cells(column: np.ndarray) -> list[object]:
    if column.dtype.kind == "f":
        return [f"{value:.6g}" for value in column.tolist()]
    cells = column.tolist()
    if column.dtype.kind in "OU":
        escaped = {cell: f"'{cell}" for cell in set(cells) if isinstance(cell, str) and FORMULA.match(cell)}
        return [escaped.get(cell, cell) for cell in cells] if escaped else cells
    return cells
