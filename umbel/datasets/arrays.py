"""Check arrays and build the graph from them, or save a graph as arrays."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.classes import MULTI_LABEL, merge_spellings
from umbel.datasets.structure import structure_features
from umbel.errors import DataError
from umbel.files import atomic
from umbel.graph import UNLABELLED, FeatureSpace, Graph, Matrix, Split, adjacency_from_edges
from umbel.graph.threads import one_blas_thread

MASKS = {"train_mask": Split.TRAIN, "val_mask": Split.VALIDATION, "test_mask": Split.TEST}
# Of a .npz from `write_npz`, with names for its nodes, classes and features. 2 adds verdicts and weights.
NAMED_FORMAT = 2
MOST_NODES = 2**28
MOST_FEATURES = 2**24
SPARSE_BELOW = 0.15  # The share of non-zero cells under which sparse products win.


def write_npz(path: Path, graph: Graph) -> None:
    """Save a graph with dense features, but not its text, so that `umbel.load` gives it back."""
    edges = graph.adjacency.tocoo(copy=False)
    arrays: dict[str, Any] = {
        "umbel_format": NAMED_FORMAT,
        "x": graph.features,
        "edge_index": np.stack(edges.coords),
        **({"edge_weight": edges.data} if (edges.data != 1).any() else {}),
        "y": graph.labels,
        **{key: graph.split == split for key, split in MASKS.items()},
        "ids": np.array(list(map(str, graph.ids))) if graph.ids.dtype == object else graph.ids,
        "classes": np.array(graph.classes, str),
        "columns": np.array(graph.space.columns, str).reshape(-1, 2),
        "encoder": graph.space.encoder,
        "encoding": graph.space.encoding,
        **({} if graph.sites is None else {"sites": graph.sites.astype(str)}),
        **({} if graph.verdicts is None else {"verdicts": graph.verdicts}),
    }
    with atomic(path) as scratch:
        np.savez(scratch, allow_pickle=False, **arrays)


def with_names(graph: Graph, arrays: Mapping[str, np.ndarray]) -> Graph:
    if (version := arrays["umbel_format"].tolist()) not in range(1, NAMED_FORMAT + 1):
        raise DataError(
            f"{graph.name} has format {version}, and this umbel reads up to {NAMED_FORMAT}. Upgrade umbel."
        )
    try:
        ids, classes = arrays["ids"].reshape(graph.num_nodes), arrays["classes"].tolist()
        columns = tuple((name, kind) for name, kind in arrays["columns"].tolist())
        positions = np.arange(len(classes))[[int(number) for number in graph.classes]]
        return replace(
            graph,
            ids=ids.astype(object) if ids.dtype.kind == "U" else ids,
            labels=np.append(positions, UNLABELLED).astype(np.int32)[graph.labels],
            classes=tuple(classes),
            verdicts=_verdicts(arrays["verdicts"], graph, len(classes)) if "verdicts" in arrays else None,
            space=FeatureSpace(
                graph.space.width, columns, str(arrays["encoder"]), int(arrays.get("encoding", 1))
            ),
            sites=arrays["sites"].reshape(ids.shape).astype(object) if "sites" in arrays else None,
        )
    except LookupError as error:
        raise DataError(f"{graph.name} is damaged: its names do not fit its arrays ({error}).") from error


def _verdicts(verdicts: np.ndarray, graph: Graph, classes: int) -> np.ndarray:
    verdicts = verdicts.astype(np.float32).reshape(graph.num_nodes, classes)
    if not ((verdicts >= 0).all() and (verdicts.sum(axis=1) <= 1.001).all()):
        raise DataError(f"{graph.name} is damaged: a node's verdicts must be weights that sum to 1 at most.")
    return verdicts


def from_arrays(
    arrays: Mapping[str, Any],
    name: str,
    *,
    as_stored: bool,
    quantities: bool = False,
    weights: np.ndarray | None = None,
) -> Graph:
    """The graph of `x`, `edge_index`, `y` and the masks. A node's id is its row.

    With no `x`, there are `num_nodes` nodes, which are described by their degrees.
    """
    adjacency = _adjacency(arrays, name, as_stored, weights)  # The edges are freed before features load.
    features = checked_features(arrays["x"], name) if "x" in arrays else None
    size = int(arrays["num_nodes"]) if features is None else features.shape[0]
    if adjacency.shape[0] > size:
        raise DataError(
            f"{name}: edge_index names node {adjacency.shape[0] - 1}, but there are {size} nodes."
        )
    adjacency.resize((size, size))
    if features is None:
        features, space = structure_features(adjacency)
    else:
        space = FeatureSpace(features.shape[1])
    labels, classes = read_labels(arrays.get("y"), size, name, quantities)
    split = _split(arrays, size, name)
    return Graph(
        features, adjacency, labels, classes, split, np.arange(size), space, name, as_stored=as_stored
    )


def checked_weights(weights: np.ndarray, name: str) -> np.ndarray:
    if weights.dtype.kind not in "biuf":
        raise DataError(f"{name}: the weights must be numbers, not {weights.dtype}.")
    with np.errstate(over="ignore"):
        checked = weights.astype(np.float32)
    if len(bad := np.flatnonzero(~np.isfinite(checked) | (checked < 0))):
        raise DataError(
            f"{name}: edge {bad[0]} weighs {weights[bad[0]]:g}. It must be a finite number, from 0."
        )
    return checked


def checked_features(matrix: Any, name: str) -> Matrix:
    """A dense or sparse matrix as finite float32, in whichever form is quicker to multiply."""
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise DataError(
            f"{name}: features must be a matrix of numbers with a row per node, "
            f"not {matrix.dtype} of shape {matrix.shape}."
        )
    if matrix.shape[1] > MOST_FEATURES:
        raise DataError(f"{name} has {matrix.shape[1]:,} features, and the limit is {MOST_FEATURES:,}.")
    filled = matrix.nnz if sparse.issparse(matrix) else np.count_nonzero(matrix)
    with np.errstate(over="ignore"):
        if filled < SPARSE_BELOW * np.prod(matrix.shape, dtype=float):
            features = sparse.csr_array(matrix.astype(np.float32, copy=False))
            features.sum_duplicates()
        else:
            features = np.ascontiguousarray(
                matrix.toarray() if sparse.issparse(matrix) else matrix, np.float32
            )
    with np.errstate(over="ignore", invalid="ignore"), one_blas_thread():
        bad = np.flatnonzero(~np.isfinite(features @ np.ones(features.shape[1], np.float32)))
    if len(bad):
        raise DataError(
            f"{name}: the features of row {bad[0]} hold a NaN, an infinity or a value above 1e38."
        )
    return features


def read_labels(
    y: np.ndarray | None, size: int, name: str, quantities: bool = False
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each node's class and the classes' names, from names, class numbers or one-hot rows."""
    labels = np.full(size, UNLABELLED, np.int32)
    y = labels if y is None else y
    if y.shape[:1] != (size,) or y.ndim > 2 or not y.size or y.dtype.kind not in "biufU":
        raise DataError(f"{name}: y must hold a class for each of {size} nodes, not {y.dtype} {y.shape}.")
    if y.size > size:
        if y.dtype.kind == "U" or not np.isin(y, (0, 1)).all() or (y.sum(axis=1) > 1).any():
            raise DataError(f"{name}: y has {y.shape[1]} columns, and is not one-hot. {MULTI_LABEL}")
        y = np.where(y.any(axis=1), y.argmax(axis=1), UNLABELLED)
    if y.dtype.kind == "U":
        names, codes = np.unique(y.ravel(), return_inverse=True)
        return merge_spellings(names.tolist(), codes, name)
    if quantities and (y[known := np.isfinite(y)] % 1).any():  # Then only NaN means unlabelled.
        values, labels[known.ravel()] = np.unique(y[known], return_inverse=True)
        return labels, tuple(map(str, values))
    y = np.nan_to_num(y.ravel().astype(float), nan=UNLABELLED)
    bad = np.flatnonzero((y != np.floor(y)) | (y < UNLABELLED) | (y > 2**53))
    if len(bad):
        raise DataError(
            f"{name}: y is {y[bad[0]]:g} in row {bad[0]}. Use class numbers, and -1 for unlabelled."
        )
    numbers, labels[y >= 0] = np.unique(y[y >= 0], return_inverse=True)
    return labels, tuple(str(int(number)) for number in numbers)


def _adjacency(
    arrays: Mapping[str, Any], name: str, as_stored: bool, weights: np.ndarray | None
) -> sparse.csr_array:
    edges = arrays["edge_index"]
    edges = edges.T if edges.shape[1:] == (2,) and len(edges) != 2 else edges
    if edges.ndim != 2 or len(edges) != 2 or (edges.size and edges.dtype.kind not in "iu"):
        raise DataError(
            f"{name}: edge_index must be integers of shape (2, E), not {edges.dtype} {edges.shape}."
        )
    lowest, highest = int(edges.min(initial=0)), int(edges.max(initial=0))
    # A stray number must not size the adjacency. Where edges are that few, features can load first.
    is_stray = highest > edges.size and "x" in arrays and (highest,) >= arrays["x"].shape[:1]
    if lowest < 0 or is_stray or highest >= arrays.get("num_nodes", MOST_NODES):
        raise DataError(f"{name}: edge_index names node {lowest or highest}, but nodes are row numbers.")
    if weights is not None:
        if weights.size != edges.shape[1]:
            raise DataError(f"{name} has {edges.shape[1]:,} edges, and weights of shape {weights.shape}.")
        weights = checked_weights(weights.ravel(), name)
    return adjacency_from_edges(edges[0], edges[1], highest + 1, as_stored=as_stored, weights=weights)


def _split(arrays: Mapping[str, np.ndarray], num_nodes: int, name: str) -> np.ndarray:
    split = np.zeros(num_nodes, np.int8)
    for key in (key for key in MASKS if key in arrays):
        mask = arrays[key]
        if mask.shape[:1] != (num_nodes,) or mask.ndim > 2 or not np.isin(mask, (0, 1)).all():
            raise DataError(f"{name}: {key} must hold a true or false for each of {num_nodes} nodes.")
        mask = mask.reshape(num_nodes, -1)[:, 0].astype(bool)  # Of several splits, the first.
        if split[mask].any():
            raise DataError(
                f"{name}: row {np.flatnonzero(mask & (split > 0))[0]} is in {key} and another mask."
            )
        split[mask] = MASKS[key]
    return split
