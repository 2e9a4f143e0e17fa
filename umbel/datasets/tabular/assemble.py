"""Turn a node table, an edge list and perhaps a feature matrix into the graph."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.arrays import checked_features
from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.columns import column_features, structure_features, text_columns
from umbel.datasets.tabular.edges import add_ends, adjacency_of, read_ends
from umbel.datasets.tabular.formats import from_rows
from umbel.datasets.tabular.headers import CLASSES, column_name, fold
from umbel.datasets.tabular.ids import UNKNOWN, Index, id_column
from umbel.datasets.tabular.nodes import read_classes, read_sites, read_split, read_text
from umbel.datasets.tabular.numeric import read_numbers
from umbel.datasets.tabular.table import Database, Table
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Graph, Matrix

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parts:
    """What a reader found. Without `nodes`, the nodes are the edges' ends."""

    name: str
    nodes: Table | None
    edges: Table | sparse.coo_array | None
    features: Any = None  # A table, or a dense or sparse matrix with the rows of `nodes`.
    dangling: bool = False  # Whether edges to absent nodes are normal in this format.


def assemble(db: Database, parts: Parts, options: DataOptions, like: FeatureSpace | None) -> Graph:
    nodes, key = _node_table(db, parts, options)
    index = Index(nodes, key)
    if not index.size:
        raise DataError(f"{nodes.origin} has no nodes: there is no row below its header.")
    ends = _ends(parts, nodes, index, options)
    with ThreadPoolExecutor(1) as pool:  # The adjacency needs one core, and the features get the rest.
        edges = pool.submit(adjacency_of, *ends, index.size, as_stored=options.as_stored)
        [ids] = nodes.select(nodes.text(key))
        labels, classes = read_classes(nodes, options.label, index.size, quantities=options.quantities)
        if fold(ids[-1]).rstrip(":") in ("total", "totals", "grand total", "sum") and labels[-1] < 0:
            raise DataError(
                f"{nodes.place(index.size - 1)}: this looks like a row of totals. "
                "Remove it, or move it up if it is a node."
            )
        split, sites = read_split(nodes, index.size), read_sites(nodes)
        text = read_text(nodes, text_columns(nodes, options))
        if parts.features is None:
            found = column_features(nodes, {key, column_name(options.label or "")}, options, like)
        else:
            found = _features_beside(parts, nodes, index, options, like)
        adjacency = edges.result()
    if not (like or options.label or nodes.columns.keys() & set(CLASSES)):
        columns = nodes.listing() if parts.nodes else ""
        log.warning(
            "%s has no column of classes. If it should, name one with --label. %s", nodes.origin, columns
        )
    if found is None and not like:
        log.info("%s has no features, so nodes are described by their degrees.", parts.name)
    features, space = found or structure_features(adjacency)
    return Graph(features, adjacency, labels, classes, split, ids, space, parts.name, text, sites)


def _node_table(db: Database, parts: Parts, options: DataOptions) -> tuple[Table, str]:
    nodes = parts.nodes or from_rows(db, parts.name, [options.id or "id"], [])
    if not nodes.has_header and len(nodes.header) <= 2:
        nodes.rename(["id", "label"][: len(nodes.header)])
    if (key := id_column(nodes, options.id)) is None:
        advice = f"Name it with --id. {nodes.listing()}" if nodes.has_header else "Give the file a header."
        raise DataError(f"{nodes.origin} has no evident column of node ids. {advice}")
    nodes.store()
    if isinstance(parts.edges, Table) and (parts.nodes is None or options.unknown_nodes == "add"):
        add_ends(nodes, key, parts.edges)
    return nodes, key


def _ends(parts: Parts, nodes: Table, index: Index, options: DataOptions) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(parts.edges, Table):
        return read_ends(
            parts.edges, index, nodes, skip_unknown=options.unknown_nodes == "skip" or parts.dangling
        )
    if parts.edges is None:
        return np.empty(0, np.int32), np.empty(0, np.int32)
    if parts.edges.shape != (index.size, index.size):
        raise DataError(f"The adjacency matrix has shape {parts.edges.shape}, for {index.size:,} nodes.")
    return parts.edges.nonzero()


def _features_beside(
    parts: Parts, nodes: Table, index: Index, options: DataOptions, like: FeatureSpace | None
) -> tuple[Matrix, FeatureSpace]:
    """Features from their own matrix or table, matched to the nodes by id where they have one."""
    table, key = parts.features, None
    if not isinstance(table, Table):
        features = checked_features(parts.features, parts.name)
        space = FeatureSpace(features.shape[1])
    else:
        table.store()
        if table.has_header:
            key = id_column(table, options.id if column_name(options.id or "") in table.columns else None)
        elif np.array_equal(np.sort(index.find(table, "column 1")[0]), np.arange(index.size)):
            key = "column 1"
        features, space = _table_features(table, key, options, like)
    if key:
        Index(table, key)  # Refuses repeated ids.
        [rows] = index.find(table, key)
        position = np.full(index.size, UNKNOWN)
        position[rows[rows != UNKNOWN]] = np.flatnonzero(rows != UNKNOWN)
        if position[row := int(position.argmin())] == UNKNOWN:
            raise DataError(f"{nodes.place(row)}: this node has no row in {table.origin}. Give it one.")
        return features[position], space
    if parts.nodes is None or features.shape[0] != index.size:
        raise DataError(
            f"{parts.name}: the feature matrix has {features.shape[0]:,} rows. It needs one for each row of "
            f"a node table, in order, and {f'that has {index.size:,}' if parts.nodes else 'there is none'}."
        )
    return features, space


def _table_features(
    table: Table, key: str | None, options: DataOptions, like: FeatureSpace | None
) -> tuple[Matrix, FeatureSpace]:
    if table.has_header:
        roles = {key or "", column_name(options.label or "")}
        found = column_features(table, roles, options.model_copy(update={"text": None}), like)
    elif names := [name for name in table.columns if name != key]:
        numbers = read_numbers(table, names, options.decimal, required=True)
        matrix = np.nan_to_num(np.column_stack(list(numbers.values())))
        found = checked_features(matrix, table.origin), FeatureSpace(len(names))
    else:
        found = None
    if found is None:
        raise DataError(f"{table.origin} has no feature columns. {table.listing()}")
    return found
