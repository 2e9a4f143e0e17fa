"""Pick the reader for whatever the user passed as a graph, and say what was read."""

import logging
from collections import Counter
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from umbel.datasets import layouts
from umbel.datasets.classes import with_agreed_classes
from umbel.datasets.named import NAMES, benchmark_file, benchmark_name
from umbel.datasets.options import DataKeywords, DataOptions
from umbel.datasets.synthetic import synthetic_graph
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Graph
from umbel.progress import step

log = logging.getLogger(__name__)

ARRAYS = {".npz": layouts.read_npz, ".mat": layouts.read_mat}
MOST_MEANS = 2**28  # Classes times features. Their means then fill the largest upload that is read.
MOST_NAMED = 8  # Classes or files, in the line that says what was read.


def load(data: object, **options: Unpack[DataKeywords]) -> Graph:
    """Read a graph from a benchmark's name, a file, a folder or an object. See `DataOptions`."""
    return read(data, DataOptions.parse(options))


def read(data: Any, options: DataOptions, like: FeatureSpace | None = None) -> Graph:
    """Read a graph. Given a model's space as `like`, a table's columns are read the way that it names."""
    if isinstance(data, Graph):
        if options.public_classes and data.space.columns:
            raise DataError(
                f"{data.name} was loaded with the kinds of its columns inferred from their cells, which one node "
                "could sway. Under --epsilon, pass the tables themselves, with the options for reading them."
            )
        return with_agreed_classes(data, options)
    try:
        with step("Reading the graph"):
            graph = _read(data, options, like)
        graph = replace(graph, as_stored=options.as_stored, reading={**graph.reading, **options.meanings})
    except MemoryError as error:
        origin = data if isinstance(data, str | PathLike) else "The graph"
        raise DataError(f"{origin} does not fit in this machine's memory. {error}".strip()) from None
    if len(graph.classes) * graph.space.width > MOST_MEANS and not options.quantities:
        raise DataError(
            f"{graph.name} has {len(graph.classes):,} classes and {graph.space.width:,} features. "
            f"Their product may be {MOST_MEANS:,} at most."
        )
    if log.isEnabledFor(logging.INFO):
        log.info("%s", describe(graph))
    return graph


def read_partition(path: str | PathLike[str], graph: Graph) -> np.ndarray:
    """The name of each node's site, from a table with the columns `id` and `site`."""
    from umbel.datasets.tabular import files

    return files.read_partition(Path(path).expanduser(), graph)


def describe(graph: Graph) -> str:
    """One line from which a user can tell whether the graph is the one that they meant."""
    edges = graph.adjacency.nnz // (1 if graph.as_stored else 2)
    kinds = Counter(kind for _, kind in graph.space.columns)
    columns = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    unlabelled, *counts = np.bincount(graph.labels + 1, minlength=len(graph.classes) + 1).tolist()
    classes = [
        f"{name!r} {count:,}"
        for name, count in Counter(dict(zip(graph.classes, counts, strict=True))).most_common()
    ]
    parts = [
        f"{graph.num_nodes:,} nodes, {edges:,} edge{'s' * (edges != 1)}",
        f"columns: {columns}" if columns else f"{graph.space.width:,} features",
        f"labels: {_few(classes)}, {unlabelled:,} unlabelled" if classes else "no labels",
        *([f"not read: {_few(list(graph.unread))}"] if graph.unread else []),
    ]
    return f"Read {graph.name}: {'; '.join(parts)}."


def _few(names: list[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {rest:,} more" * (rest > 0)


def _read(data: Any, options: DataOptions, like: FeatureSpace | None) -> Graph:
    if hasattr(data, "edge_index") or hasattr(data, "adj_t"):
        arrays = layouts.pyg_arrays(data, options.label, options.features, options.weight)
        return layouts.read_arrays(arrays, "the PyG graph", options)
    if not isinstance(data, str | PathLike):
        from umbel.datasets.tabular.objects import read_object

        return read_object(data, options, like)
    if data == "synthetic":
        return with_agreed_classes(synthetic_graph(as_stored=options.as_stored), options)
    path = Path(data).expanduser()
    if not path.exists():
        if isinstance(data, str) and (name := benchmark_name(data)):
            return replace(layouts.read_npz(benchmark_file(name), options), name=name)
        raise DataError(f"{path} does not exist, and is no benchmark's name ({', '.join(NAMES)}, synthetic).")
    if path.is_dir():
        for raw in path, path / "raw":
            if (raw / layouts.OGB_EDGES).exists() and (raw / layouts.OGB_SIZE).exists():
                return layouts.read_ogb(raw, options)
        if len(files := list(path.glob("[!.]*"))) == 1 and files[0].suffix.lower() in ARRAYS:
            [path] = files
    if path.suffix.lower() in ARRAYS:
        return ARRAYS[path.suffix.lower()](path, options)
    from umbel.datasets.tabular.files import read_files  # Late, so that arrays load without DuckDB.

    return read_files(path, options, like)
