"""Read a graph from pandas, NetworkX or SciPy objects, without importing the first two."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.assemble import Parts, assemble
from umbel.datasets.tabular.formats import from_attributes, from_frame, from_rows
from umbel.datasets.tabular.headers import column_name, find_ends
from umbel.datasets.tabular.table import Database, Table, database
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Graph

ACCEPTED = (
    "Pass a path, a NetworkX graph, a PyG Data object, data frames as (nodes, edges) or "
    "(nodes, edges, features), or SciPy matrices as (adjacency, features, labels)."
)


def read_object(data: Any, options: DataOptions, like: FeatureSpace | None) -> Graph:
    with database() as db:
        return assemble(db, _parts(db, data, options), options, like)


def _parts(db: Database, data: Any, options: DataOptions) -> Parts:
    if hasattr(data, "is_multigraph"):
        return _networkx(db, data, options.as_stored)
    if _is_frame(data):
        is_edges = find_ends([column_name(str(name)) for name in data.columns])
        data = (None, data) if is_edges else (data,)
    elif isinstance(data, Mapping) and data.keys() <= {"nodes", "edges", "features"}:
        data = (data.get("nodes"), data.get("edges"), data.get("features"))
    elif sparse.issparse(data):
        data = (data,)
    if not isinstance(data, tuple | list) or not 1 <= len(data) <= 3:
        raise DataError(f"Cannot read a graph from this {type(data).__name__}. {ACCEPTED}")
    first, second, third = (*data, None, None)[:3]
    if sparse.issparse(first):
        return _scipy(db, first, second, third)
    nodes = None if first is None else _table(db, first, "the node frame")
    edges = None if second is None else _table(db, second, "the edge frame")
    return Parts("data frames", nodes, edges, _features(db, third, first))


def _networkx(db: Database, graph: Any, as_stored: bool) -> Parts:
    name = "the NetworkX graph"
    pairs = (graph.to_directed(as_view=True) if as_stored else graph).edges()
    edges = from_rows(db, name, ["source", "target"], list(pairs))
    return Parts(name, from_attributes(db, name, graph.nodes(data=True)), edges)


def _scipy(db: Database, adjacency: Any, features: Any, labels: Any) -> Parts:
    name, size = "the SciPy graph", adjacency.shape[0]
    labels = np.full(size, None) if labels is None else np.asarray(labels)
    if labels.shape != (size,):
        raise DataError(f"{name} has {size:,} nodes, but its labels have shape {labels.shape}.")
    rows = [(node, None if label == -1 else label) for node, label in enumerate(labels.tolist())]
    nodes = from_rows(db, name, ["id", "label"], rows)
    return Parts(name, nodes, sparse.coo_array(adjacency), _features(db, features))


def _features(db: Database, features: Any, nodes: Any = None) -> Any:
    if _is_frame(features):
        # An index that merely counts the rows, or repeats that of the nodes, holds no ids.
        counts = features.index.name is None and np.array_equal(features.index, np.arange(len(features)))
        aligned = counts or (nodes is not None and features.index.equals(nodes.index))
        return from_frame(db, features, "the feature frame", index=not aligned)
    return features if features is None or sparse.issparse(features) else np.asarray(features)


def _table(db: Database, frame: Any, origin: str) -> Table:
    if not _is_frame(frame):
        raise DataError(f"In place of {origin} there is a {type(frame).__name__}. {ACCEPTED}")
    return from_frame(db, frame, origin)


def _is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "reset_index")
