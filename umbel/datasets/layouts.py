"""Arrays as others lay them out: in a `.npz` or `.mat`, in PyG's `Data`, or in OGB's files."""

import gzip
import logging
import zipfile
import zlib
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.arrays import MASKS, MOST_NODES, from_arrays, with_names
from umbel.datasets.classes import check_classes, class_spellings, with_agreed_classes
from umbel.datasets.options import DataOptions
from umbel.errors import DataError
from umbel.graph import Graph

log = logging.getLogger(__name__)

# What PyG, gnn-benchmark, the heterophilous benchmarks and MATLAB's data sets call each array.
EDGES = ("edge_index", "edges", "adj_t", "adj", "adjacency", "network", "homo", "a", "w")
FEATURES = ("x", "node_features", "features", "fea", "attr", "attr_matrix", "attributes")
LABELS = ("y", "node_labels", "labels", "label", "group", "gnd")
CSR = ("data", "indices", "indptr")
OGB_EDGES, OGB_SIZE = "edge.csv.gz", "num-node-list.csv.gz"
DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, ValueError, TypeError)


def read_npz(path: Path, options: DataOptions) -> Graph:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            given = {"adj": sparse.load_npz(path)} if "format" in arrays and "shape" in arrays else arrays
            return replace(read_arrays(given, str(path), options), files=(path,))
    except DAMAGE as error:
        raise DataError(f"{path} is not a whole .npz file of plain arrays: {error}") from error


def read_mat(path: Path, options: DataOptions) -> Graph:
    from scipy.io import matlab

    try:
        arrays = matlab.loadmat(path, simplify_cells=True, spmatrix=False)
    except NotImplementedError:
        raise DataError(f"{path} is in MATLAB's format 7.3. Save it with save(..., '-v7').") from None
    except (*DAMAGE, OSError, LookupError, matlab.MatReadError) as error:
        raise DataError(f"{path} is not a whole .mat file: {error}") from error
    named = {key: array for key, array in arrays.items() if hasattr(array, "shape")}
    return replace(read_arrays(named, str(path), options), files=(path,))


def pyg_arrays(data: Any, *others: str | None) -> dict[str, Any]:
    """The usual attributes of a PyG `Data` object, and these others, as arrays."""
    names = filter(None, ("x", "edge_index", "adj_t", "edge_weight", "y", "num_nodes", *MASKS, *others))
    return {
        name: _as_array(value, name) for name in names if (value := getattr(data, name, None)) is not None
    }


def ogb_arrays(raw: Path | zipfile.Path, split: Path | zipfile.Path | None) -> dict[str, Any]:
    """OGB's folder of CSV files. Its own loader caches a pickle and asks questions."""

    def table(file: Path | zipfile.Path, dtype: type) -> np.ndarray:
        try:
            with file.open("rb") as packed, gzip.open(packed) as rows:
                return np.loadtxt(rows, dtype, delimiter=",", ndmin=2)
        except (*DAMAGE, FileNotFoundError) as error:
            raise DataError(f"{file} is not a whole file of OGB's: {error}") from None

    if (raw / OGB_SIZE).exists() and (sizes := table(raw / OGB_SIZE, np.int64)).size != 1:
        raise DataError(f"{raw} holds {sizes.size:,} graphs, and umbel labels the nodes of one.")
    arrays: dict[str, Any] = {"edge_index": table(raw / OGB_EDGES, np.int32).reshape(-1, 2).T}
    for name, stem in ("x", "node-feat"), ("y", "node-label"):
        if (file := raw / f"{stem}.csv.gz").exists():
            arrays[name] = table(file, np.float32)
    if split and "y" in arrays:
        for mask, part in zip(MASKS, ("train", "valid", "test"), strict=True):
            arrays[mask] = np.isin(np.arange(len(arrays["y"])), table(split / f"{part}.csv.gz", np.int32))
    return arrays


def read_ogb(raw: Path, options: DataOptions) -> Graph:
    splits = sorted(raw.absolute().parent.glob("split/*/train.csv.gz")) if raw.name == "raw" else []
    split = splits[0].parent if splits else None
    files = (*raw.glob("*.csv.gz"), *(split.iterdir() if split else ()))
    return replace(read_arrays(ogb_arrays(raw, split), str(raw), options), files=files)


def read_arrays(given: Mapping[str, Any], name: str, options: DataOptions) -> Graph:
    """Find each array under its usual names, or the one that an option gives."""
    is_ours = "umbel_format" in given
    edges, features = _find(given, EDGES), _find(given, [options.features or "", *FEATURES])
    labels = _find(given, [options.label or "", *LABELS])
    if edges is None:
        raise DataError(
            f"{name} has no edge_index, nor an adjacency matrix named adj or network. It has: "
            f"{', '.join(given)}. For a graph with no edges, give an edge_index of shape (2, 0)."
        )
    idle = [option for option in ("id", "text", "source") if getattr(options, option)]
    idle += ["features"] * (options.features not in (None, features))
    idle += ["label"] * (options.label not in (None, labels) and not options.label_may_be_absent)
    if idle:
        log.warning("%s holds arrays (%s), so --%s does not apply.", name, ", ".join(given), idle[0])

    # What needs no change is left in the file until it is used.
    arrays: ChainMap[str, Any] = ChainMap({}, given)  # type: ignore[arg-type]
    weights = _edges(
        given, edges, arrays, name, "edge_weight" if is_ours and "edge_weight" in given else options.weight
    )
    if features and (features != "x" or "x" not in given):
        x = _array(given, features)
        arrays["x"] = x[:, None] if x.ndim == 1 else x
    for mask in MASKS:
        if f"{mask}s" in given:  # A row for each split.
            arrays[mask] = given[f"{mask}s"].T
    if labels:
        arrays["y"] = _labels(_array(given, labels), arrays, name, options)
    if not features:
        arrays["num_nodes"] = _count_nodes(arrays, {edges, labels, options.weight}, name)
    graph = from_arrays(
        arrays, name, as_stored=options.as_stored, quantities=options.quantities, weights=weights
    )
    graph = with_names(graph, given) if is_ours else graph
    check_classes(graph.classes, options, name)
    return with_agreed_classes(graph, options)


def are_signs(y: np.ndarray, arrays: Mapping[str, Any], name: str, options: DataOptions) -> bool:
    """Whether -1 is a class, as it is beside 1 alone, unless a split shows otherwise by leaving it out."""
    if options.public_classes:
        return y.dtype.kind in "if" and set(options.public_classes) - {"1"} == {"-1"}
    if y.dtype.kind not in "if" or "umbel_format" in arrays or np.unique(y[y == y]).tolist() != [-1, 1]:
        return False
    masks = [
        arrays[mask].reshape(len(y), -1) for mask in MASKS if mask in arrays and len(arrays[mask]) == len(y)
    ]
    if "-1" in (options.unlabelled or ()) or (masks and not np.hstack(masks)[y.ravel() == -1].any()):
        return False
    if options.unlabelled is None:
        log.warning("%s: -1 and 1 are read as two classes. If -1 means no label, pass --unlabelled=-1.", name)
    return True


def _find(arrays: Mapping[str, Any], names: Sequence[str]) -> str | None:
    stems = {key.removesuffix("_indptr").lower(): key.removesuffix("_indptr") for key in arrays}
    return next((stems[name.lower()] for name in names if name.lower() in stems), None)


def _array(arrays: Mapping[str, Any], key: str) -> Any:
    """An array, or a sparse matrix that is stored as its parts."""
    if key in arrays:
        return arrays[key]
    if missing := [f"{key}_{part}" for part in (*CSR, "shape") if f"{key}_{part}" not in arrays]:
        raise ValueError(f"it lacks {missing[0]}")
    matrix = sparse.csr_array(tuple(arrays[f"{key}_{part}"] for part in CSR), tuple(arrays[f"{key}_shape"]))
    matrix.check_format()
    return matrix


def _edges(
    given: Mapping[str, Any], key: str, arrays: ChainMap[str, Any], name: str, weight: str | None
) -> np.ndarray | None:
    """Put an `edge_index` among the arrays, and return the weights if they are asked for."""
    if key.lower() not in ("edge_index", "edges"):
        matrix = _array(given, key)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
            raise DataError(f"{name}: {key} must be a square matrix of numbers, not of shape {matrix.shape}.")
        matrix = sparse.coo_array(matrix.T if key == "adj_t" else matrix)
        arrays.update(edge_index=np.stack(matrix.nonzero()), num_nodes=matrix.shape[0])
        return matrix.data[matrix.data != 0] if weight else None
    if weight and weight not in given:
        raise DataError(f"{name} has no weights named '{weight}'. It has: {', '.join(given)}.")
    if key != "edge_index":
        arrays["edge_index"] = given[key]
    if not weight and "edge_weight" in given and not (tied := given["edge_weight"].ravel() != 0).all():
        log.warning("%s: %d edges have weight 0, and are left out.", name, np.count_nonzero(~tied))
        arrays["edge_index"] = arrays["edge_index"].compress(tied, axis=int(len(arrays["edge_index"]) == 2))
    return given[weight] if weight else None


def _labels(y: Any, arrays: Mapping[str, Any], name: str, options: DataOptions) -> np.ndarray:
    y = y.toarray() if sparse.issparse(y) else y
    if are_signs(y, arrays, name, options):
        return np.select([y == -1, y == 1], ["-1", "1"], "")
    if y.dtype.kind not in "OSU":
        return y
    cells = np.where(np.equal(y, None) | (y != y), "", y) if y.dtype == object else y  # type: ignore[call-overload]
    spellings, codes = np.unique(cells.astype(str), return_inverse=True)
    return np.array(class_spellings(spellings.tolist(), options, name), str)[codes]


def _count_nodes(arrays: Mapping[str, Any], used: set[str | None], name: str) -> int:
    """For a graph with no features. An array that looks like features under another name is not passed over."""
    if "y" in arrays and "num_nodes" not in arrays:
        size = len(np.atleast_1d(arrays["y"]))
    else:
        size = int(arrays["num_nodes"] if "num_nodes" in arrays else arrays["edge_index"].max(initial=0) + 1)
    if not 0 < size <= MOST_NODES:
        raise DataError(f"{name} has {size:,} nodes, and the limit is {MOST_NODES:,}.")
    for key in sorted(arrays.keys() - {"edge_index", "y", *MASKS, *used}):
        with suppress(ValueError):  # A pickle is never opened.
            if len(shape := np.shape(arrays[key])) == 2 and shape[0] == size != shape[1]:
                raise DataError(
                    f"{name} has no features named x. If they are in '{key}', pass --features {key}."
                )
    return size


def _as_array(value: Any, name: str) -> Any:
    """A tensor, dense or sparse, or whatever else a `Data` object may hold."""
    if hasattr(value, "to_scipy"):  # torch_sparse's own type.
        return value.to_scipy("coo")
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
        if "sparse" not in str(value.layout) or value.ndim != 2:
            return value.to_dense().numpy()
        value = value.to_sparse_coo().coalesce()
        return sparse.coo_array((value.values().numpy(), tuple(value.indices().numpy())), tuple(value.shape))
    try:
        return value if sparse.issparse(value) else np.asarray(value)
    except ValueError:
        raise DataError(f"The PyG graph's {name} holds lists of different lengths.") from None
