"""Graphs that already are arrays: `.npz` files and PyG `Data` objects."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from umbel.errors import DataError
from umbel.files import atomic
from umbel.graph import UNLABELLED, FeatureSpace, Graph, Matrix, Split, adjacency_from_edges
from umbel.graph.threads import one_blas_thread

MASKS = {"train_mask": Split.TRAIN, "val_mask": Split.VALIDATION, "test_mask": Split.TEST}
NAMED_FORMAT = (
    2  # Of a .npz from `write_npz`, with names for its nodes, classes and features. 2 adds verdicts.
)
SPARSE_BELOW = 0.15  # The share of non-zero cells under which sparse products win.


def read_npz(path: Path, *, as_stored: bool, quantities: bool = False) -> Graph:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            graph = from_arrays(arrays, str(path), as_stored=as_stored, quantities=quantities)
            return _with_names(graph, arrays) if "umbel_format" in arrays else graph
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise DataError(f"{path} is not a whole .npz file of plain arrays: {error}") from error


def write_npz(path: Path, graph: Graph) -> None:
    """Save a graph with dense features, but not its text, so that `read_npz` gives it back."""
    edges = graph.adjacency.tocoo(copy=False)
    edge_index = np.stack(edges.coords)
    arrays: dict[str, Any] = {
        "umbel_format": NAMED_FORMAT,
        "x": graph.features,
        "edge_index": edge_index.repeat(edges.data.astype(int), axis=1) if graph.as_stored else edge_index,
        "y": graph.labels,
        **{key: graph.split == split for key, split in MASKS.items()},
        "ids": graph.ids.astype(str) if graph.ids.dtype == object else graph.ids,
        "classes": np.array(graph.classes, str),
        "columns": np.array(graph.space.columns, str).reshape(-1, 2),
        "encoder": graph.space.encoder,
        **({} if graph.sites is None else {"sites": graph.sites.astype(str)}),
        **({} if graph.verdicts is None else {"verdicts": graph.verdicts}),
    }
    with atomic(path) as scratch:
        np.savez(scratch, allow_pickle=False, **arrays)


def _with_names(graph: Graph, arrays: Mapping[str, np.ndarray]) -> Graph:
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
            space=FeatureSpace(graph.space.width, columns, str(arrays["encoder"])),
            sites=arrays["sites"].reshape(ids.shape).astype(object) if "sites" in arrays else None,
        )
    except LookupError as error:
        raise DataError(f"{graph.name} is damaged: its names do not fit its arrays ({error}).") from error


def _verdicts(verdicts: np.ndarray, graph: Graph, classes: int) -> np.ndarray:
    verdicts = verdicts.astype(np.float32).reshape(graph.num_nodes, classes)
    if not ((verdicts >= 0).all() and (verdicts.sum(axis=1) <= 1.001).all()):
        raise DataError(f"{graph.name} is damaged: a node's verdicts must be weights that sum to 1 at most.")
    return verdicts


def pyg_arrays(data: Any) -> dict[str, np.ndarray]:
    """A PyG `Data` object's tensors, under the names that a `.npz` uses."""
    tensors = {name: getattr(data, name, None) for name in ("x", "edge_index", "y", *MASKS)}
    return {
        name: tensor.detach().cpu().to_dense().numpy()
        for name, tensor in tensors.items()
        if tensor is not None
    }


def from_arrays(
    arrays: Mapping[str, np.ndarray], name: str, *, as_stored: bool, quantities: bool = False
) -> Graph:
    """Check the arrays and build the graph. A node's id is its row, and a class's name is its number."""
    adjacency = _adjacency(arrays, name, as_stored)  # First: the edge list is freed before features load.
    features = checked_features(_features(arrays, name), name)
    num_nodes, width = features.shape
    if adjacency.shape[0] > num_nodes:
        raise DataError(
            f"{name}: edge_index names node {adjacency.shape[0] - 1}, but x has {num_nodes} rows."
        )
    adjacency.resize((num_nodes, num_nodes))
    labels, classes = _labels(arrays, num_nodes, name, quantities)
    split = _split(arrays, num_nodes, name)
    ids, space = np.arange(num_nodes), FeatureSpace(width)
    return Graph(features, adjacency, labels, classes, split, ids, space, name, as_stored=as_stored)


def checked_features(matrix: Any, name: str) -> Matrix:
    """A dense or sparse matrix as finite float32, in whichever form is quicker to multiply."""
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise DataError(
            f"{name}: features must be a matrix of numbers with a row per node, "
            f"not {matrix.dtype} of shape {matrix.shape}."
        )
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


def _features(arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if "x" in arrays:
        return arrays["x"]
    parts = ("x_data", "x_indices", "x_indptr")
    if not all(part in arrays for part in (*parts, "x_shape")):
        raise DataError(f"{name} has no features. It needs x, or x_data, x_indices, x_indptr and x_shape.")
    matrix = sparse.csr_array(tuple(arrays[part] for part in parts), shape=tuple(arrays["x_shape"]))
    matrix.check_format()
    return matrix


def _adjacency(arrays: Mapping[str, np.ndarray], name: str, as_stored: bool) -> sparse.csr_array:
    if "edge_index" not in arrays:
        raise DataError(f"{name} has no edge_index. For a graph with no edges, give one of shape (2, 0).")
    edges = arrays["edge_index"]
    if edges.ndim != 2 or len(edges) != 2 or (edges.size and edges.dtype.kind not in "iu"):
        raise DataError(
            f"{name}: edge_index must be integers of shape (2, E), not {edges.dtype} {edges.shape}."
        )
    lowest, highest = int(edges.min(initial=0)), int(edges.max(initial=0))
    if lowest < 0 or highest >= 2**28:
        raise DataError(f"{name}: edge_index names node {lowest or highest}, but nodes are row numbers.")
    return adjacency_from_edges(edges[0], edges[1], highest + 1, as_stored=as_stored)


def _labels(
    arrays: Mapping[str, np.ndarray], num_nodes: int, name: str, quantities: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    labels = np.full(num_nodes, UNLABELLED, np.int32)
    y = arrays.get("y", labels)
    if y.shape not in ((num_nodes,), (num_nodes, 1)) or y.dtype.kind not in "biuf":
        raise DataError(
            f"{name}: y must hold a class number for each of {num_nodes} nodes, not {y.dtype} {y.shape}."
        )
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
