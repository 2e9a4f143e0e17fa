"""Turn a node table, an edge list and perhaps a feature matrix into the graph."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.arrays import checked_weights
from umbel.datasets.classes import with_agreed_classes
from umbel.datasets.options import DataOptions
from umbel.datasets.structure import structure_features
from umbel.datasets.tabular.beside import features_beside
from umbel.datasets.tabular.columns import Encoded, column_features, text_columns
from umbel.datasets.tabular.edges import Edges, add_ends, end_columns, read_edges
from umbel.datasets.tabular.formats import from_rows
from umbel.datasets.tabular.headers import CLASSES, NEVER_FEATURES, column_name, fold
from umbel.datasets.tabular.ids import Index, id_column, read_ids
from umbel.datasets.tabular.misreadings import refuse_other_lists
from umbel.datasets.tabular.nodes import read_classes, read_sites, read_split, read_text
from umbel.datasets.tabular.pinned import with_pinned_columns
from umbel.datasets.tabular.table import FEW_ROWS, Database, Table
from umbel.datasets.tabular.vectors import with_vectors_like
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Graph

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parts:
    """What a reader found. Without `nodes`, the nodes are the edges' ends."""

    name: str
    nodes: Table | None
    edges: Table | sparse.coo_array | None  # A matrix has the rows of `nodes`.
    features: Any = None  # A table, or a dense or sparse matrix with the rows of `nodes`.


def assemble(db: Database, parts: Parts, options: DataOptions, like: FeatureSpace | None) -> Graph:
    options, renamed = _rename_columns(parts, options)
    if options.public_classes and parts.nodes:
        table, options = with_pinned_columns(parts.nodes, options)
        parts = replace(parts, nodes=table)
    edges, index, are_numbers = _edges_and_nodes(db, parts, options, like)
    nodes, key, size = index.table, index.column, index.size
    with ThreadPoolExecutor(1) as pool:  # The adjacency needs one core, and the features get the rest.
        building = pool.submit(edges.adjacency, size, options.as_stored) if size > FEW_ROWS else None
        ids = read_ids(nodes, key, are_numbers=are_numbers)
        labels, classes, label_column = read_classes(nodes, options, size)
        if fold(str(ids[-1])).rstrip(":") in ("total", "totals", "grand total", "sum") and labels[-1] < 0:
            raise DataError(
                f"{nodes.place(size - 1)}: this looks like a row of totals. "
                "Remove it, or move it up if it is a node."
            )
        split, sites = read_split(nodes, size), read_sites(nodes)
        text = read_text(nodes, text_columns(nodes, options))
        roles = {key, column_name(options.label or "")}
        if parts.features is None:
            table = with_vectors_like(nodes, dict(like.columns)) if like else nodes
            found = column_features(table, roles, options, like)
        else:
            found = features_beside(parts.features, index, options, like, ordered=parts.nodes is not None)
            _warn_of_replaced(nodes, roles)
        adjacency = building.result() if building else edges.adjacency(size, options.as_stored)
    if not (like or options.label or nodes.columns.keys() & set(CLASSES)):
        columns = nodes.listing() if parts.nodes else ""
        log.warning(
            "%s has no column of classes. If it should, name one with --label. %s", nodes.origin, columns
        )
    features, space, words, date_order = found or Encoded(*structure_features(adjacency, like))
    graph = Graph(features, adjacency, labels, classes, split, ids, space, parts.name, text, sites)
    graph = replace(
        graph, label_column=label_column, words=words, reading={"dates": date_order} if date_order else {}
    )
    return with_agreed_classes(graph, options, renamed)


def _rename_columns(parts: Parts, options: DataOptions) -> tuple[DataOptions, set[str]]:
    """Give columns their agreed names, in the options too. Return the old names that were met."""
    if not options.rename:
        return options, set()
    old, met = {column_name(name): name for name in options.new_names}, set()

    def agreed(heading: str) -> str:
        name = column_name(heading)
        stem = name if name in old else re.sub(r"\[\d+\]$", "", name)
        return options.new_names[old[stem]] + name.removeprefix(stem) if stem in old else heading

    for table in (parts.nodes, parts.features):
        if isinstance(table, Table):
            met |= {old[name] for name in old if name in table.columns or f"{name}[0]" in table.columns}
            table.rename(list(map(agreed, table.header)))
    old = {name: spelling for name, spelling in old.items() if spelling in met}
    new = set(map(column_name, options.new_names.values()))
    chosen = {name: getattr(options, name) or "" for name in ("id", "label", "text", "features")}
    update = {
        name: ",".join(item if column_name(item) in new else agreed(item) for item in value.split(","))
        for name, value in chosen.items()
        if value
    }
    return options.model_copy(update=update), met


def _edges_and_nodes(
    db: Database, parts: Parts, options: DataOptions, like: FeatureSpace | None
) -> tuple[Edges, Index, bool]:
    """The edges, the nodes by id, and whether the source's ids are numbers."""
    nodes, edges = parts.nodes or from_rows(db, parts.name, [options.id or "id"], []), parts.edges
    nodes.store()
    if not nodes.has_header and len(nodes.header) <= 2:
        nodes.rename(["id", "label"][: len(nodes.header)])
    if (key := id_column(nodes, options.id)) is None:
        advice = f"Name it with --id. {nodes.listing()}" if nodes.has_header else "Give the file a header."
        raise DataError(f"{nodes.origin} has no evident column of node ids. {advice}")
    are_numbers = nodes.holds_numbers(key)
    if isinstance(edges, Table):
        columns = end_columns(edges, nodes, key, options)
        refuse_other_lists(edges, columns, options, is_alone=parts.nodes is None)
        if parts.nodes is None:
            are_numbers = edges.holds_numbers(columns[0])
        if not nodes.size and (parts.nodes is None or options.unknown_nodes == "add"):
            add_ends(nodes, key, edges, columns)
    if not nodes.size:
        raise DataError(f"{nodes.origin} has no nodes: there is no row below its header.")
    index = Index(nodes, key)
    if isinstance(edges, Table):
        return *read_edges(edges, columns, index, options, is_batch=like is not None), are_numbers
    if edges is None:
        return Edges(np.empty(0, np.int32), np.empty(0, np.int32)), index, are_numbers
    if edges.shape != (index.size, index.size):
        raise DataError(f"The adjacency matrix has shape {edges.shape}, for {index.size:,} nodes.")
    weights = checked_weights(edges.data[edges.data != 0], parts.name) if options.weight else None
    source, target = edges.nonzero()
    return Edges(source, target, weights), index, are_numbers


def _warn_of_replaced(nodes: Table, roles: set[str]) -> None:
    if unused := [name for name in nodes.columns if name not in roles and name not in NEVER_FEATURES]:
        log.warning(
            "%s: the features come from their own file or matrix, so these columns are not features: %s. "
            "To use columns instead, list them in --features.",
            nodes.origin,
            ", ".join(unused[:8]) + ", …" * (len(unused) > 8),
        )
