"""Read a graph, or a partition, from a folder or a file."""

import logging
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.assemble import Parts, assemble
from umbel.datasets.tabular.edges import end_columns
from umbel.datasets.tabular.folders import MATRICES, data_files, find_files, role_by_header
from umbel.datasets.tabular.formats import TABLES, EmptyTableError, read_table
from umbel.datasets.tabular.graphml import read_graphml
from umbel.datasets.tabular.headers import find_ends
from umbel.datasets.tabular.ids import Index, id_column
from umbel.datasets.tabular.layout import suffix
from umbel.datasets.tabular.nodes import read_sites
from umbel.datasets.tabular.table import Database, Table, database, literal
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Graph

log = logging.getLogger(__name__)

GRAPHML = (".graphml", ".xml")
FORMATS = "node and edge tables (CSV, TSV, Parquet, xlsx), an edge list, LINQS files, GraphML or a .npz"


def read_files(path: Path, options: DataOptions, like: FeatureSpace | None) -> Graph:
    folder = path if path.is_dir() else path.parent
    named = {"nodes": options.nodes, "edges": options.edges}
    if options.features and suffix(Path(options.features)) in (*MATRICES, *TABLES):
        named["features"], options = options.features, options.model_copy(update={"features": None})
    given = {role: _beside(folder, name) for role, name in named.items() if name}
    with database() as db:
        files = (
            _in_folder(db, path, given, options) if path.is_dir() else _with_file(db, path, given, options)
        )
        features = _read_features(db, files["features"], options) if "features" in files else None
        if "graph" in files and suffix(files["graph"]) in GRAPHML:
            found = read_graphml(db, files["graph"], as_stored=options.as_stored)
            return assemble(db, Parts(str(path), found.nodes, found.edges, features), options, like)
        if "graph" in files:
            files = {"nodes": files["graph"], "edges": files["graph"], **files}
        nodes = _read_nodes(db, files["nodes"], options) if "nodes" in files else None
        if "edges" not in files:
            log.warning("%s: found no edge list, so the graph has no edges. Name one with --edges.", path)
            return assemble(db, Parts(str(path), nodes, None, features), options, like)
        edges = _read_edges(db, files["edges"], nodes, options)
        dangling = suffix(files["edges"]) == ".cites"
        return assemble(db, Parts(str(path), nodes, edges, features, dangling), options, like)


def read_partition(path: Path, graph: Graph) -> np.ndarray:
    with database() as db:
        table = read_table(db, path, key="site", sheet="sites")
        advice = "A partition has the columns id and site."
        key = id_column(table, None) or table.column("id", advice)
        table.column("site", advice)
        table.store()
        Index(table, key)  # Refuses empty and repeated ids.
        sites = read_sites(table)
        site_of = {} if sites is None else dict(zip(table.select(table.text(key))[0], sites, strict=True))
    ids = list(map(str, graph.ids.tolist()))
    if missing := [node for node in ids if node not in site_of]:
        raise DataError(
            f"{path} gives no site for {len(missing):,} of the {len(ids):,} nodes, such as {missing[0]!r}. "
            "Add a row for each. Ids are text, and those of a .npz are its row numbers from 0."
        )
    if len(site_of) > len(ids):
        log.warning("%s: ignored %d ids that are not in the graph.", path, len(site_of) - len(ids))
    return np.array([site_of[node] for node in ids], object)


def _beside(folder: Path, name: str) -> Path:
    """A file named by an option: in the graph's folder, or else from the working directory."""
    path = Path(name).expanduser()
    return path if path.exists() and not (folder / path).exists() else folder / path


def _in_folder(db: Database, folder: Path, given: dict[str, Path], options: DataOptions) -> dict[str, Path]:
    files = find_files(db, folder, given, options.id)
    if options.features:  # It names columns.
        files.pop("features", None)
    if files.keys() & {"nodes", "edges", "graph"}:
        return files
    if len(graphs := data_files(folder, [".graphml"])) == 1:
        return {**files, "graph": graphs[0]}
    if names := [path.name for path in data_files(folder, (*GRAPHML, *TABLES, ".npz"))]:
        raise DataError(
            f"{folder}: cannot tell which of {', '.join(names[:8])} holds the graph. "
            "Pass one file as the data, or name tables with --nodes and --edges."
        )
    raise DataError(f"{folder} holds no graph. umbel reads {FORMATS}.")


def _with_file(db: Database, path: Path, given: dict[str, Path], options: DataOptions) -> dict[str, Path]:
    if suffix(path) in GRAPHML:
        return {**given, "graph": path}
    if suffix(path) in (".content", ".cites"):
        return {"nodes": path.with_suffix(".content"), "edges": path.with_suffix(".cites"), **given}
    if suffix(path) not in (*TABLES, ""):
        raise DataError(f"{path}: umbel does not read {suffix(path)} files. It reads {FORMATS}.")
    role, _ = role_by_header(db, path, options.id) or ("edges", None)
    if role != "graph" and (role == "other" or "edges" in given):
        role = "nodes"
    return {role: path, **given}


def _read_nodes(db: Database, path: Path, options: DataOptions) -> Table:
    linqs = suffix(path) == ".content"
    nodes = read_table(db, path, key=options.id, sheet="nodes", headless=linqs)
    if linqs and len(nodes.header) > 1:
        nodes.rename(["id", *(f"word {i:05}" for i in range(1, len(nodes.header) - 1)), "label"])
    return nodes


def _read_edges(db: Database, path: Path, nodes: Table | None, options: DataOptions) -> Table | None:
    linqs = suffix(path) == ".cites"
    try:
        edges = read_table(db, path, sheet="edges", headless=linqs)
    except EmptyTableError:
        if nodes is None:
            raise
        log.warning("%s is empty, so the graph has no edges.", path)
        return None
    if linqs and len(edges.header) == 2:
        edges.rename(["target", "source"])  # The cited paper comes first.
    elif edges.has_header and edges.records and not find_ends(edges.columns):
        # The first row has no names that we know. It is an edge if either cell is a node.
        table = nodes or edges
        columns = (
            [id_column(nodes, options.id) or next(iter(nodes.columns))] if nodes else list(edges.columns)[:2]
        )
        first = ", ".join(literal(cell.strip()) for cell in edges.header[:2])
        matches = " OR ".join(f"{table.text(column)} IN ({first})" for column in columns)
        if len(table.execute(f"SELECT 1 FROM {table.name} WHERE {matches} LIMIT 1")[0]):
            return read_table(db, path, sheet="edges", headless=True)
        log.info(
            "%s: the first row is read as a header, with edges from '%s' to '%s'.", path, *end_columns(edges)
        )
    return edges


def _read_features(db: Database, path: Path, options: DataOptions) -> Any:
    if suffix(path) not in MATRICES:
        return read_table(db, path, key=options.id, sheet="features")
    try:
        if suffix(path) == ".mtx":
            from scipy.io import mmread

            return mmread(path)
        if suffix(path) == ".npy":
            return np.load(path)
        with np.load(path) as arrays:
            return arrays[arrays.files[0]] if len(arrays.files) == 1 else sparse.load_npz(path)
    except (OSError, ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} is not one whole matrix of numbers: {error}") from None
