"""Neo4j's exports that are not a plain pair of tables: APOC's single file, and a file for each label or type."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from umbel.datasets.tabular.headers import column_name
from umbel.datasets.tabular.table import Database, Record, Table
from umbel.datasets.tabular.text import lines, records
from umbel.errors import DataError

APOC = {"_id", "_labels", "_start", "_end", "_type"}
HEADER_FILE = re.compile(r"(.*?)[-_.]header\.csv(\.gz)?", re.IGNORECASE)


def split_apoc(table: Table) -> tuple[Table, Table]:
    """`apoc.export.csv.all` writes the nodes and then the relationships, each in columns of their own."""
    rows, cut = table.records, table.header.index("_start")
    assert rows is not None
    labels = table.header.index("_labels")
    names = {"_id": ":id", "_labels": ":label", "_start": "source", "_end": "target"}
    header = [names.get(name, name) for name in table.header]
    nodes, edges = (Table(table.db, table.origin, part) for part in (header[:cut], header[cut:]))
    nodes.unit = edges.unit = "line"

    def node(cells: Sequence[str]) -> list[str]:
        return [*cells[:labels], cells[labels].lstrip(":"), *cells[labels + 1 : cut]]

    table.store()  # Refuses rows of different lengths.
    nodes.fill(lambda: ((line, node(cells)) for line, cells in rows() if not cells[cut]))
    return nodes, edges.fill(lambda: ((line, cells[cut:]) for line, cells in rows() if cells[cut]))


def find_parts(db: Database, files: Sequence[Path]) -> dict[str, dict[Path, Path]]:
    """For nodes and for edges, each file that holds some, with the file that holds its header.

    It is empty unless the folder holds an export in parts.
    """
    found: dict[str, dict[Path, Path]] = {"nodes": {}, "edges": {}}
    for path in files:
        names = {column_name(cell) for cell in _header(db, path)}
        role = "edges" if ":start_id" in names else "nodes" if ":id" in names else None
        if role and (stem := HEADER_FILE.fullmatch(path.name)):
            part = re.compile(rf"{re.escape(stem[1])}([-_.](part)?[-_]?\d+)?\.csv(\.gz)?")
            found[role] |= {file: path for file in files if part.fullmatch(file.name)}
        elif role:
            found[role][path] = path
    in_parts = any(len(parts) > 1 or parts.keys() != set(parts.values()) for parts in found.values())
    return found if in_parts and all(found.values()) else {}


def read_parts(db: Database, folder: Path, parts: dict[Path, Path]) -> Table:
    """One table of all the parts' rows, with the columns matched by name."""
    headers = {file: list(map(column_name, _header(db, header))) for file, header in parts.items()}
    names = list(dict.fromkeys(name for header in headers.values() for name in header if name))

    def rows() -> Iterator[Record]:
        for file, header in headers.items():
            for line, cells in records(lines(file, db.encoding), ",", file, 1 + (parts[file] == file)):
                if len(cells) != len(header):
                    raise DataError(
                        f"{file}, line {line}: this row has {len(cells)} cells, not {len(header)}."
                    )
                row = dict(zip(header, cells, strict=True))
                yield f"{file.name}, line {line}", [row.get(name, "") for name in names]

    table = Table(db, str(folder), names)
    table.unit = "file"
    return table.fill(rows)


def _header(db: Database, path: Path) -> Sequence[str]:
    try:
        return next(records(lines(path, db.encoding), ",", path), (0, []))[1]
    except DataError:
        return []  # If the file is chosen all the same, its fault is reported then.
