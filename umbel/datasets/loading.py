"""Pick the reader for whatever the user passed as a graph."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from umbel.datasets.arrays import from_arrays, pyg_arrays, read_npz
from umbel.datasets.named import NAMES, benchmark_file, benchmark_name
from umbel.datasets.options import DataKeywords, DataOptions
from umbel.datasets.synthetic import synthetic_graph
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Graph

log = logging.getLogger(__name__)


def load(data: object, **options: Unpack[DataKeywords]) -> Graph:
    """Read a graph from a benchmark's name, a file, a folder or an object. See `DataOptions`."""
    return read(data, DataOptions.parse(options))


def read(data: Any, options: DataOptions, like: FeatureSpace | None = None) -> Graph:
    """Read a graph. Given a model's space as `like`, a table's columns are read the way that it names."""
    if isinstance(data, Graph):
        return data
    return replace(_read(data, options, like), as_stored=options.as_stored)


def _read(data: Any, options: DataOptions, like: FeatureSpace | None) -> Graph:
    if hasattr(data, "edge_index"):
        return from_arrays(
            pyg_arrays(data), "PyG graph", as_stored=options.as_stored, quantities=options.quantities
        )
    if not isinstance(data, str | PathLike):
        from umbel.datasets.tabular.objects import read_object

        return read_object(data, options, like)
    if data == "synthetic":
        return synthetic_graph(as_stored=options.as_stored)
    path = Path(data).expanduser()
    if not path.exists():
        if isinstance(data, str) and (name := benchmark_name(data)):
            return replace(read_npz(benchmark_file(name), as_stored=options.as_stored), name=name)
        raise DataError(f"{path} does not exist, and is no benchmark's name ({', '.join(NAMES)}, synthetic).")
    if path.is_dir() and [file.suffix for file in path.glob("[!.]*")] == [".npz"]:
        path = next(path.glob("[!.]*"))
    if path.suffix.lower() == ".npz":
        if unused := [name for name in DataOptions.model_fields if isinstance(getattr(options, name), str)]:
            log.warning("%s holds arrays, so --%s does not apply.", path, unused[0].replace("_", "-"))
        return read_npz(path, as_stored=options.as_stored, quantities=options.quantities)
    from umbel.datasets.tabular.files import read_files  # Late, so that arrays load without DuckDB.

    return read_files(path, options, like)


def read_partition(path: str | PathLike[str], graph: Graph) -> np.ndarray:
    """The name of each node's site, from a table with the columns `id` and `site`."""
    from umbel.datasets.tabular import files

    return files.read_partition(Path(path).expanduser(), graph)
