"""From an edge table to the adjacency."""

import logging
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.datasets.options import DataOptions
from umbel.datasets.tabular import misreadings
from umbel.datasets.tabular.headers import column_name, find_ends
from umbel.datasets.tabular.ids import UNKNOWN, Index, without_point
from umbel.datasets.tabular.numeric import read_numbers
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError
from umbel.graph import adjacency_from_edges

log = logging.getLogger(__name__)

WIDEST_LIST = 4  # Two ends, a weight and a time.
DETAILS = ("id", "weight", "type", "label", "time", "timestamp")


@dataclass(frozen=True)
class Edges:
    """Each edge's ends, as rows of the node table."""

    source: np.ndarray
    target: np.ndarray
    weights: np.ndarray | None = None

    def adjacency(self, size: int, as_stored: bool) -> sparse.csr_array:
        """Tables list edges in any order. Sorting them first, as 64-bit pairs, saves more than it costs."""
        source, target = self.source, self.target
        if not as_stored and self.weights is None:
            pairs = np.empty((len(source), 2), "<i4")
            source, target = (
                np.minimum(source, target, out=pairs[:, 1]),
                np.maximum(source, target, out=pairs[:, 0]),
            )
            pairs.view("<i8").ravel().sort()
        return adjacency_from_edges(source, target, size, as_stored=as_stored, weights=self.weights)


def end_columns(edges: Table, nodes: Table, key: str, options: DataOptions) -> tuple[str, str]:
    """The columns that the user chose, those named like ends, or the only two that can be or that hold ids."""
    source, target = (given and _chosen(edges, given) for given in (options.source, options.target_column))
    named = find_ends(edges.columns)
    if not (named or (source and target)):
        misreadings.refuse_matrix(edges)
    others = (*DETAILS, source, target, options.weight and _chosen(edges, options.weight))
    spare = [name for name in edges.columns if name not in others]
    if named:
        source, target = source or named[0], target or named[1]
    elif len(spare) == 2 - bool(source) - bool(target) or (
        not edges.has_header and 2 <= len(spare) <= WIDEST_LIST
    ):
        source, target = source or spare.pop(0), target or spare.pop(0)
    elif not (source or target) and len(held := misreadings.columns_of_ids(edges, spare, nodes, key)) == 2:
        source, target = held
    if source and target and edges.has_header and not (named or options.source):
        log.info(
            "%s: the first row is read as a header, with edges from '%s' to '%s'.",
            edges.origin,
            source,
            target,
        )
    if not source or not target or source == target:
        edges.store()  # Rows of different lengths say more than this can.
        raise DataError(
            f"{edges.origin}: cannot tell which two columns hold an edge's ends. "
            f"Name them with --source and --target-column. {edges.listing()}"
        )
    return source, target


def add_ends(nodes: Table, key: str, edges: Table, columns: tuple[str, str]) -> None:
    """Give a row to every node that only the edges mention, in the order of their ids."""
    cell = nodes.columns[key]
    if nodes.types.get(cell, "VARCHAR") != "VARCHAR":
        nodes.execute(f"ALTER TABLE {nodes.name} ALTER {cell} TYPE VARCHAR USING {nodes.raw_text(key)}")
        del nodes.types[cell]
    known = f"SELECT {nodes.text(key)} FROM {nodes.name}"
    [[added]] = edges.execute(
        f"""INSERT INTO {nodes.name} ({cell}) FROM (
            SELECT {without_point("id")} AS id
            FROM (SELECT unnest([{", ".join(map(edges.text, columns))}]) AS id FROM {edges.name} EXCEPT {known})
            EXCEPT {known}
        ) WHERE id <> '' ORDER BY length(id), id"""
    )
    nodes.size = (nodes.size or 0) + int(added)


def read_edges(
    edges: Table, columns: tuple[str, str], index: Index, options: DataOptions, *, is_batch: bool
) -> tuple[Edges, Index]:
    """The edges, and the index of the nodes, which grows if unknown ones are added.

    A batch of nodes to label may really have no part in any edge.
    """
    weights = _weights(edges, _chosen(edges, options.weight), options.decimal) if options.weight else None
    unused = [] if options.weight or "weight" not in edges.columns else [edges.columns["weight"]]
    is_zero = [f"coalesce(try_cast({c} AS DOUBLE) = 0, {c}::VARCHAR ~ '0,0+', false)" for c in unused]
    source, target, *zeros = index.find(edges, *columns, beside=is_zero)
    dropped = zeros[0] if zeros else np.zeros(len(source), bool) if weights is None else weights == 0
    if unused:
        log.info("%s: edge weights are unused. To use them, pass --weight weight.", edges.origin)
    if dropped.any():
        log.warning("%s: %s have weight 0, and are no edges.", edges.origin, _tally(dropped, "rows"))
    elif not options.weight and len(edges.columns) > 2 and index.size**2 / 2 - index.size < len(source) > 100:
        misreadings.warn_if_complete(edges, source, target, index.size)

    is_whole = min(source.min(initial=0), target.min(initial=0)) != UNKNOWN
    if not is_whole and (unknown := ((source == UNKNOWN) | (target == UNKNOWN)) & ~dropped).any():
        row = int(unknown.argmax())
        node, tally = edges.cell(columns[int(source[row] != UNKNOWN)], row), _tally(unknown, "edges")
        if not node and options.unknown_nodes != "skip":
            raise DataError(f"{edges.place(row)}: this edge lacks an end. Complete or remove the row.")
        known = (np.count_nonzero(source != UNKNOWN) + np.count_nonzero(target != UNKNOWN)) / (
            2 * len(source)
        )
        if advice := misreadings.unknown_ends(edges, columns, index, known, options, is_batch=is_batch):
            raise DataError(
                f"{edges.place(row)}: the node {node!r} is not in {index.table.origin} "
                f"({tally} have such an end). {advice}"
            )
        if options.unknown_nodes == "add":
            add_ends(index.table, index.column, edges, columns)
            index = Index(index.table, index.column)
            source, target = index.find(edges, *columns)
            if (unknown := ((source == UNKNOWN) | (target == UNKNOWN)) & ~dropped).any():
                raise DataError(f"{edges.place(int(unknown.argmax()))}: this edge lacks an end.")
        else:
            log.warning(
                "%s: skipped %s, whose ends are not both in %s.", edges.origin, tally, index.table.origin
            )
            dropped |= unknown
    kept = ~dropped if dropped.any() else slice(None)
    return Edges(source[kept], target[kept], None if weights is None else weights[kept]), index


def _chosen(edges: Table, heading: str) -> str:
    """A column by its name, or by its position from 1."""
    if heading.isdecimal() and heading not in edges.columns and 0 < int(heading) <= len(edges.header):
        return column_name(edges.header[int(heading) - 1])
    return edges.column(heading, "" if edges.has_header else "Give the column's position, from 1.")


def _weights(edges: Table, column: str, decimal: str | None) -> np.ndarray:
    edges.store()
    cell = edges.columns[column]
    [wordy] = edges.select(
        rf"coalesce(NOT isfinite(try_cast({cell} AS FLOAT)), {cell}::VARCHAR ~ '.*\pL.*', true)"
    )
    if wordy.any():
        weights = np.where(wordy, np.nan, 0)
    else:
        [weights] = read_numbers(edges, [column], decimal, required=True).values()
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise DataError(
            f"{edges.place(int(bad[0]))}: the weight is {edges.cell(column, int(bad[0]))[:60]!r}. "
            "It must be a finite number, from 0."
        )
    return weights


def _tally(marked: np.ndarray, unit: str) -> str:
    return f"{np.count_nonzero(marked):,} of {len(marked):,} {unit}"
