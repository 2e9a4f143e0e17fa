"""Read the tables that a task file names."""

import logging
import re
from pathlib import Path

import numpy as np

from umbel.datasets.tabular.formats import read_table
from umbel.datasets.tabular.numeric import read_numbers
from umbel.datasets.tabular.table import Database, Table, database
from umbel.errors import DataError
from umbel.graph.classes import class_key, class_name, look_alikes
from umbel.relational.dates import read_times
from umbel.relational.forecast import ALWAYS, DAY, NEVER, NO_ROW, Forecast, Link, Rows
from umbel.relational.targets import describe_target, label_cutoffs
from umbel.relational.task_file import TableSection, TargetSection, TaskFile, read_task_file

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".parquet", ".csv.gz", ".tsv")
WHOLE = re.compile(r"^(-?\d+)\.0$")


def read_forecast(path: Path, folder: Path, decimal: str | None = None) -> Forecast:
    task = read_task_file(path)
    target, sections = task.target, {name: table for name, table in task.tables.items() if not table.implied}
    with database() as db:
        files = {name: _open(db, folder, name, section) for name, section in sections.items()}
        tables = {name: _rows(files[name], section, decimal) for name, section in sections.items()}
        mentions = {
            (name, column): _cells(files[name], column, as_key=True)
            for name, section in sections.items()
            for column in section.links
        }
        amounts = _amounts(files[target.table], target, len(tables[target.table].times), decimal)
    tables |= {name: _implied(name, task, tables, mentions) for name in task.tables if name not in tables}

    links, dangling = [], {}
    for (child, column), cells in mentions.items():
        parent = task.tables[child].links[column]
        row_of = {key: row for row, key in enumerate(np.asarray(tables[parent].keys))}
        parents = np.array([row_of.get(cell, NO_ROW) for cell in cells], np.int64)
        links.append(Link(child, column, parent, parents, tables[child].times))
        if count := int(np.sum((parents == NO_ROW) & (cells != ""))):
            dangling[f"{child}.{column}"] = count
            log.warning(
                "%s.%s: %d dangling keys name no row of %s, and make no edge.", child, column, count, parent
            )
    undated = {name: count for name, rows in tables.items() if (count := int(np.sum(rows.times == NEVER)))}
    for name, count in undated.items():
        log.warning("%s: %d rows have no date, and are left out.", name, count)

    (link,) = (link for link in links if (link.child, link.column) == (target.table, *task.target_links))
    cutoffs = label_cutoffs(task, link, tables[target.entity].times, amounts)
    window = round(target.days * DAY)
    return Forecast(
        str(path), tables, links, target.entity, describe_target(target), window, cutoffs, dangling, undated
    )


def _open(db: Database, folder: Path, name: str, section: TableSection) -> Table:
    paths = [folder / section.file] if section.file else [folder / f"{name}{suffix}" for suffix in SUFFIXES]
    found = [path for path in paths if path.is_file()]
    if not found:
        raise DataError(
            f"The table '{name}' is missing: {folder} has no {' or '.join(p.name for p in paths)}. See --tables."
        )
    if len(found) > 1:
        raise DataError(f"The table '{name}' could be {found[0]} or {found[1]}. Set its file in the task.")
    table = read_table(db, found[0], key=section.key or section.time or next(iter(section.links), None))
    table.store()
    return table


def _rows(table: Table, section: TableSection, decimal: str | None) -> Rows:
    if section.time:
        times = read_times(table, table.column(section.time), section.time_format)
    else:
        [times] = table.select(f"{ALWAYS}::BIGINT")
    return Rows(
        times,
        _keys(table, section.key) if section.key else None,
        {name: _numbers(table, name, decimal) for name in section.numbers},
        {name: _categories(table, name) for name in section.categories},
        {name: _cells(table, name) for name in section.text},
    )


def _cells(table: Table, heading: str, *, as_key: bool = False) -> np.ndarray:
    spellings, codes = table.distinct(table.column(heading))
    if as_key:  # pandas writes 8.0 for 8 in a column that has gaps.
        spellings = np.array([WHOLE.sub(r"\1", cell) for cell in spellings], object)
    return spellings[codes]


def _categories(table: Table, heading: str) -> np.ndarray:
    spellings, codes = table.distinct(table.column(heading))
    for alike in look_alikes(set(spellings))[:3]:
        log.warning(
            "%s: in '%s', %s may be one value. If so, spell them alike.", table.origin, heading, alike
        )
    return spellings[codes]


def _numbers(table: Table, heading: str, decimal: str | None) -> np.ndarray:
    (values,) = read_numbers(table, [table.column(heading)], decimal, required=True).values()
    return values


def _keys(table: Table, heading: str) -> np.ndarray:
    keys, seen = _cells(table, heading, as_key=True), {""}
    for row, key in enumerate(keys):
        if key in seen:
            raise DataError(
                f"{table.place(row)}: the key '{heading}' is {f'{key!r} again' if key else 'empty'}."
            )
        seen.add(key)
    return keys


def _amounts(table: Table, target: TargetSection, size: int, decimal: str | None) -> np.ndarray:
    """What each row adds to the target, and NaN for one that does not count."""
    amounts = _numbers(table, target.column, decimal).astype(float) if target.column else np.ones(size)
    for heading, wanted in target.where.items():
        values = [wanted] if isinstance(wanted, str) else wanted
        keys = {class_key(class_name(value)): value for value in values}
        cells = _categories(table, heading)
        found = {cell: class_key(class_name(cell)) for cell in set(cells)}
        for key in sorted(keys.keys() - found.values()):
            log.warning("target.where: no row has '%s' in the column '%s'.", keys[key], heading)
        matching = [cell for cell, key in found.items() if key in keys]
        amounts[~np.isin(cells, np.array(matching, object))] = np.nan
    return amounts


def _implied(
    name: str, task: TaskFile, tables: dict[str, Rows], mentions: dict[tuple[str, str], np.ndarray]
) -> Rows:
    """A row for each key that is mentioned, dated by its first mention."""
    sources = [(child, column) for child, column in mentions if task.tables[child].links[column] == name]
    cells = np.concatenate([mentions[source] for source in sources]).astype(str)
    keys, rows = np.unique(cells, return_inverse=True)
    first = np.full(len(keys), NEVER)
    np.minimum.at(first, rows, np.concatenate([tables[child].times for child, _ in sources]))
    return Rows(first[keys != ""], keys[keys != ""].astype(object))
