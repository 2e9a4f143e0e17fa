"""Read a graph from pandas, NetworkX or SciPy objects, without importing the first two."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.arrays import read_labels
from umbel.datasets.layouts import are_signs
from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.assemble import Parts, assemble
from umbel.datasets.tabular.formats import from_frame, from_rows
from umbel.datasets.tabular.headers import column_name, find_ends
from umbel.datasets.tabular.networks import from_networkx
from umbel.datasets.tabular.table import FEW_ROWS, Database, Table, database
from umbel.errors import DataError
from umbel.graph import UNLABELLED, FeatureSpace, Graph

ACCEPTED = (
    "Pass a path, a NetworkX graph, a PyG Data object, data frames as (nodes, edges) or "
    "(nodes, edges, features), or SciPy matrices as (adjacency, features, labels)."
)


def read_object(data: Any, options: DataOptions, like: FeatureSpace | None) -> Graph:
    if hasattr(data, "is_multigraph"):
        with database(small=len(data) <= FEW_ROWS) as db:
            return assemble(db, Parts("the NetworkX graph", *from_networkx(db, data, options)), options, like)
    first, second, third = items = _three(data, options)
    with database(small=all(len(item) <= FEW_ROWS for item in items if _is_frame(item))) as db:
        if sparse.issparse(first) or (
            isinstance(first, np.ndarray) and first.ndim == 2 and first.dtype.kind in "biuf"
        ):
            return assemble(db, _scipy(db, first, second, third, options), options, like)
        nodes = None if first is None else _table(db, first, "the node frame")
        edges = None if second is None else _table(db, second, "the edge frame")
        return assemble(db, Parts("data frames", nodes, edges, _features(db, third, first)), options, like)


def _three(data: Any, options: DataOptions) -> tuple[Any, ...]:
    """(nodes, edges, features) or (adjacency, features, labels), with None for what is not given."""
    if _is_frame(data):
        names = [column_name(str(name)) for name in data.columns]
        data = (
            (None, data)
            if find_ends(names) or (options.source and column_name(options.source) in names)
            else (data,)
        )
    elif isinstance(data, Mapping) and data.keys() <= {"nodes", "edges", "features"}:
        data = (data.get("nodes"), data.get("edges"), data.get("features"))
    elif sparse.issparse(data):
        data = (data,)
    if not isinstance(data, tuple | list) or not 1 <= len(data) <= 3:
        raise DataError(f"Cannot read a graph from this {type(data).__name__}. {ACCEPTED}")
    return (*data, None, None)[:3]


def _scipy(db: Database, adjacency: Any, features: Any, y: Any, options: DataOptions) -> Parts:
    name, size = "the SciPy graph", adjacency.shape[0]
    cells = np.full(size, None) if y is None else np.asarray(y.toarray() if sparse.issparse(y) else y)
    if cells.shape not in ((size,), (size, 1)):
        labels, classes = read_labels(cells, size, name)
        cells = np.array([*classes, None], object)[labels]
    elif not are_signs(cells, {}, name, options):
        cells = np.where(cells == UNLABELLED, None, cells)  # type: ignore[call-overload]
    nodes = from_rows(db, name, ["id", options.label or "label"], list(enumerate(cells.ravel().tolist())))
    nodes.arrays["c0"] = np.arange(size)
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
