"""From an edge table to the adjacency."""

import logging

import numpy as np
from scipy import sparse

from umbel.datasets.tabular.headers import find_ends
from umbel.datasets.tabular.ids import UNKNOWN, Index
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError
from umbel.graph import adjacency_from_edges

log = logging.getLogger(__name__)

WIDEST_LIST = 4  # Two ends, a weight and a time. More suggests an adjacency matrix.
DETAILS = ("id", "weight", "type", "label", "time", "timestamp")


def end_columns(edges: Table) -> tuple[str, str]:
    if ends := find_ends(edges.columns):
        return ends
    names = [name for name in edges.columns if name not in DETAILS]
    if len(names) == 2 or (not edges.has_header and 2 <= len(names) <= WIDEST_LIST):
        return names[0], names[1]
    raise DataError(
        f"{edges.origin}: cannot tell which two columns hold an edge's ends. "
        f"Give the file a header that names them source and target. {edges.listing()}"
    )


def add_ends(nodes: Table, column: str, edges: Table) -> None:
    """Give a row to every node that only the edges mention, in the order of their ids."""
    ends = ", ".join(map(edges.text, end_columns(edges)))
    edges.execute(
        f"""INSERT INTO {nodes.name} ({nodes.columns[column]})
        FROM (
            SELECT unnest([{ends}]) AS id FROM {edges.name}
            EXCEPT SELECT {nodes.text(column)} FROM {nodes.name}
        ) WHERE id <> '' ORDER BY length(id), id"""
    )


def read_ends(
    edges: Table, index: Index, nodes: Table, *, skip_unknown: bool
) -> tuple[np.ndarray, np.ndarray]:
    columns = end_columns(edges)
    if "weight" in edges.columns:
        log.info("%s: edge weights are unused. Every edge counts the same.", edges.origin)
    source, target = index.find(edges, *columns)
    if min(source.min(initial=0), target.min(initial=0)) != UNKNOWN:
        return source, target
    unknown = (source == UNKNOWN) | (target == UNKNOWN)
    row, tally = int(unknown.argmax()), f"{np.count_nonzero(unknown):,} of {len(unknown):,} edges"
    if skip_unknown:
        log.warning("%s: skipped %s, whose ends are not both in %s.", edges.origin, tally, nodes.origin)
        return source[~unknown], target[~unknown]
    if not (node := edges.cell(columns[int(source[row] != UNKNOWN)], row)):
        raise DataError(f"{edges.place(row)}: this edge lacks an end. Complete or remove the row.")
    raise DataError(
        f"{edges.place(row)}: the node {node!r} is not in {nodes.origin} ({tally} have such an end). "
        "Ids are text, so 007, 7 and 7.0 differ. Correct the id, or pass --unknown-nodes skip to drop "
        "these edges or --unknown-nodes add to keep their ends as nodes."
    )


def adjacency_of(source: np.ndarray, target: np.ndarray, size: int, *, as_stored: bool) -> sparse.csr_array:
    """Tables list edges in any order. Sorting them first, as 64-bit pairs, saves more than it costs."""
    if not as_stored:
        pairs = np.empty((len(source), 2), "<i4")
        source, target = (
            np.minimum(source, target, out=pairs[:, 1]),
            np.maximum(source, target, out=pairs[:, 0]),
        )
        pairs.view("<i8").ravel().sort()
    return adjacency_from_edges(source, target, size, as_stored=as_stored)
