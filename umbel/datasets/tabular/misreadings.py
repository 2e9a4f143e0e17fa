"""Tables that would parse as an edge list and give the wrong graph: what they are, and what to do."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.headers import find_ends, fold
from umbel.datasets.tabular.ids import Index
from umbel.datasets.tabular.start import NUMBER
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError

log = logging.getLogger(__name__)

SAMPLE = 5000  # The edges that are looked at.
MOST_TRIED = 30  # The columns that are tried in place of the ids or the ends.
NEARLY_ALL = 0.9
FEW_VALUES = 10  # A column of so few numbers is a rating or a type, even if each is also an id.
ADJACENCY_LIST = (
    "an adjacency list. Give each edge a row of its own or, if spaces separate the nodes and there is "
    "no header, end the file's name with .adjlist."
)


def refuse_matrix(edges: Table) -> None:
    """A square of numbers, perhaps with names down its side or numbers along its top, is no edge list."""
    if (width := len(edges.header)) < 3:
        return
    cells = (f"ifnull({cell}::VARCHAR, '0')" for cell in edges.identifiers[-4:])
    corner = np.array(edges.select(*cells, limit=width + 2)).T
    if not all(map(NUMBER.fullmatch, corner[:, 1:].ravel())):
        return
    if width > 4 and len(corner) == 2 and not edges.has_header:
        raise DataError(f"{edges.origin} seems to have a column for each edge. Transpose it.")
    square = corner[:, -len(corner) :]  # A small one may as well be a few weighted edges.
    is_evident = np.array_equal(square, square.T) or set(square.ravel()) == {"0", "1"}
    if abs(len(corner) - width) <= 1 if width > 4 else is_evident and width - len(corner) in (0, 1):
        raise DataError(
            f"{edges.origin} seems to be an adjacency matrix. Give each edge a row, with the columns source "
            "and target, or save the matrix as adjacency.npy, in the order of the node table."
        )


def refuse_other_lists(
    edges: Table, columns: tuple[str, str], options: DataOptions, *, is_alone: bool
) -> None:
    """Layouts in which the wrong cells would pass for nodes, as any cell does if the list `is_alone`."""
    if not (is_alone or _are_guessed(edges, options)):
        return
    sample = _sample(edges)
    sources, targets = (sample.pop(column) for column in columns)
    if (
        _lists_nodes(targets, set(sources))
        or _lists_nodes(sources, set(targets))
        or _share((source[:-1] for source in sources if source.endswith(":")), set(targets)) > 0.5
    ):
        raise DataError(f"{edges.origin} seems to be {ADJACENCY_LIST}")
    if _are_guessed(edges, options) and len(sources) > FEW_VALUES:
        ids, starts = {*sources, *targets}, set(sources)
        is_typed = is_alone and len(set(targets)) <= FEW_VALUES and not any(map(NUMBER.fullmatch, targets))
        for name, cells in sample.items():
            if _may_be_ends(cells) and (
                (is_typed and _share(cells, starts) > _share(targets, starts))
                or (len(starts) == len(sources) and _share(cells, ids) > NEARLY_ALL)
            ):
                raise DataError(
                    f"{edges.origin}: '{name}' seems to hold nodes too. Name the ends' columns with --source "
                    f"and --target-column. If each row lists a node's neighbours, this is {ADJACENCY_LIST}"
                )


def columns_of_ids(edges: Table, names: list[str], nodes: Table, key: str) -> list[str]:
    """Those of the columns in which nearly every cell is a node."""
    ids, sample = set(nodes.cells(key)[0]), _sample(edges)
    return [name for name in names if _may_be_ends(sample[name]) and _share(sample[name], ids) > NEARLY_ALL]


def warn_if_complete(edges: Table, source: np.ndarray, target: np.ndarray, size: int) -> None:
    low, high = np.minimum(source, target), np.maximum(source, target)
    if len(np.unique((low.astype(np.int64) * size + high)[low != high])) == size * (size - 1) // 2:
        log.warning(
            "%s joins every pair of nodes. If a column is 0 for those with no tie, name it with --weight.",
            edges.origin,
        )


def unknown_ends(
    edges: Table,
    columns: tuple[str, str],
    index: Index,
    known: float,
    options: DataOptions,
    *,
    is_batch: bool,
) -> str:
    """What to do about ends that are not nodes, or '' if `--unknown-nodes` can settle it.

    `known` is the share of the ends that are nodes. Where another reading finds nearly all of them,
    adding or skipping would build a wrong graph, so it is neither offered nor obeyed.
    """
    is_plausible = bool(options.unknown_nodes) and known > 0.5
    for share, advice in _other_readings(edges, columns, index, options, of_ids=not is_plausible):
        if share == 1 or (share > NEARLY_ALL and known <= 0.5):
            return advice
    if not known and not (is_batch and options.unknown_nodes != "add"):
        return (
            "No end is a node, so the two files name their nodes differently. Edges must hold the ids in "
            f"'{index.column}', and not row numbers. See --id, --source and --target-column."
        )
    if options.unknown_nodes:
        return ""
    return "Correct the id, or pass --unknown-nodes skip to drop these edges" + (
        " or --unknown-nodes add to keep their ends as nodes." if known else "."
    )


def _other_readings(
    edges: Table, columns: tuple[str, str], index: Index, options: DataOptions, *, of_ids: bool
) -> Iterator[tuple[float, str]]:
    """Each other way to read the two tables, with the share of the ends that it would find."""
    nodes, sample = index.table, _sample(edges)
    ids, ends = set(nodes.cells(index.column)[0]), [*sample[columns[0]], *sample[columns[1]]]
    if not (strays := [end for end in ends if end not in ids]):
        return
    if not (edges.has_header or options.unknown_nodes) and strays == [sample[name][0] for name in columns]:
        yield 1, "If this row is a header, name its columns source and target. If not, correct or remove it."
    if _lists_nodes(sample[columns[1]], ids):
        yield 1, f"This seems to be {ADJACENCY_LIST}"
    if _are_guessed(edges, options):
        shares = {
            name: _share(cells, ids)
            for name, cells in sample.items()
            if name in columns or _may_be_ends(cells)
        }
        source, target = sorted(sorted(shares, key=shares.__getitem__)[-2:], key=list(shares).index)
        if (source, target) != columns:
            yield (
                (shares[source] + shares[target]) / 2,
                f"Pass --source '{source}' --target-column '{target}'.",
            )
    if len(set(strays)) == 1 and len(set(ends)) > FEW_VALUES and all(map(str.isdecimal, ends)):
        step = 1 if strays[0] == "0" else -1 if {"0", "1"} <= ids else 0
        shifted = _share((str(int(end) + step) for end in ends), ids)
        yield shifted, "One file seems to count the nodes from 0, and the other from 1. Number them alike."
    if not of_ids:
        return
    for name in [name for name in nodes.columns if name != index.column][:MOST_TRIED]:
        cells = set(nodes.cells(name)[0])
        if len(cells - {""}) > NEARLY_ALL * index.size:
            yield _share(ends, cells), f"The edges seem to use its column '{name}'. Pass --id '{name}'."
    loosely = _share(map(_loosely, ends), set(map(_loosely, ids)))
    yield (
        loosely,
        "The files spell the ids differently: in case, leading zeros or as numbers. Spell them alike.",
    )


def _sample(edges: Table) -> dict[str, list[str]]:
    names = list(edges.columns)
    return dict(zip(names, map(list, edges.cells(*names, limit=SAMPLE)), strict=True))


def _are_guessed(edges: Table, options: DataOptions) -> bool:
    return not (options.source or options.target_column or find_ends(edges.columns))


def _may_be_ends(cells: list[str]) -> bool:
    return len(set(cells)) > FEW_VALUES or not any(map(NUMBER.fullmatch, cells))


def _lists_nodes(cells: list[str], ids: Collection[str]) -> bool:
    lists = [re.findall(r"[^\s,;|\[\](){}'\"]+", cell) for cell in cells if cell not in ids]
    members = [member for found in lists if len(found) > 1 for member in found]
    return 2 * len(members) > len(cells) and _share(members, ids) > 0.5


def _share(cells: Iterable[str], ids: Collection[str]) -> float:
    found = [cell in ids for cell in cells]
    return sum(found) / max(len(found), 1)


def _loosely(node: str) -> str:
    if re.fullmatch(r"\d(\.\d+)?e\+?\d\d?", node := fold(node)):
        node = f"{float(node):.0f}"
    return re.sub(r"\.0+$|[,\s]", "", node).lstrip("0")
