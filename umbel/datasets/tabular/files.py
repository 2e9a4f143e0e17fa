"""Read a graph, or a partition, from a folder or a file."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.classes import MULTI_LABEL
from umbel.datasets.options import DataOptions
from umbel.datasets.tabular import neo4j
from umbel.datasets.tabular.assemble import Parts, assemble
from umbel.datasets.tabular.beside import MATRICES, read_features, read_matrix
from umbel.datasets.tabular.folders import data_files, find_files, left_unread, role_by_header
from umbel.datasets.tabular.formats import TABLES, WORKBOOKS, numbered, read_table
from umbel.datasets.tabular.headers import column_name, find_ends
from umbel.datasets.tabular.ids import Index, id_column
from umbel.datasets.tabular.misreadings import ADJACENCY_LIST
from umbel.datasets.tabular.networks import NETWORKS, read_network
from umbel.datasets.tabular.nodes import read_sites
from umbel.datasets.tabular.start import EmptyTableError
from umbel.datasets.tabular.table import Database, Table, database, literal
from umbel.datasets.tabular.text import suffix
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Graph

log = logging.getLogger(__name__)

FEW_BYTES = 200_000
FORMATS = (
    "node and edge tables (CSV, TSV, Parquet, xlsx), edge lists, GraphML, GML, GEXF, Pajek, "
    "node-link JSON, adjacency matrices, .npz and .mat"
)


def read_files(path: Path, options: DataOptions, like: FeatureSpace | None) -> Graph:
    folder = path if path.is_dir() else path.parent
    named = {"nodes": options.nodes, "edges": options.edges}
    if options.features and suffix(Path(options.features)) in (*MATRICES, *TABLES):
        named["features"], options = options.features, options.model_copy(update={"features": None})
    given = {role: _beside(folder, name) for role, name in named.items() if name}
    candidates = [*(data_files(path) if path.is_dir() else [path]), *given.values()]
    is_small = sum(file.stat().st_size for file in candidates if file.exists()) < FEW_BYTES
    with database(options.encoding, small=is_small) as db:
        if path.is_dir() and not given and (export := neo4j.find_parts(db, data_files(path, [".csv"]))):
            parts = Parts(
                str(path), *(neo4j.read_parts(db, path, export[role]) for role in ("nodes", "edges"))
            )
            read = [file for files in export.values() for file in (*files, *files.values())]
        else:
            files = (_in_folder if path.is_dir() else _with_file)(db, path, given, options)
            parts, read = _parts(db, path, files, options), list(files.values())
            if suffix(files.get("edges", path)) == ".cites":  # These cite papers that they do not hold.
                options = options.model_copy(update={"unknown_nodes": options.unknown_nodes or "skip"})
        graph = assemble(db, parts, options, like)
    return replace(graph, files=tuple(read), unread=left_unread(path, read) if path.is_dir() else ())


def read_partition(path: Path, graph: Graph) -> np.ndarray:
    with database() as db:
        table = read_table(db, path, key="site", sheet="sites")
        advice = "A partition has the columns id and site."
        key = id_column(table, None) or table.column("id", advice)
        table.column("site", advice)
        table.store()
        Index(table, key)  # Refuses empty and repeated ids.
        sites = read_sites(table)
        site_of = {} if sites is None else dict(zip(table.cells(key)[0], sites, strict=True))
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
    files = find_files(db, folder, given, options)
    if options.features:  # It names columns.
        files.pop("features", None)
    networks = [path for path in data_files(folder, NETWORKS) if path not in files.values()]
    graphs = [path for path in networks if suffix(path) not in (".xml", ".json")]
    if files.keys() & {"edges", "graph"}:
        return files
    if "nodes" in files:
        return {**files, "edges": graphs[0]} if len(graphs) == 1 else files
    if len(graphs := graphs or networks) == 1:
        return {**files, "graph": graphs[0]}
    if names := [path.name for path in data_files(folder, (*NETWORKS, *TABLES, ".npz", ".mat"))]:
        raise DataError(
            f"{folder}: cannot tell which of {', '.join(names[:8])} holds the graph. "
            "Pass one file as the data, or name tables with --nodes and --edges."
        )
    raise DataError(f"{folder} holds no graph. umbel reads {FORMATS}.")


def _with_file(db: Database, path: Path, given: dict[str, Path], options: DataOptions) -> dict[str, Path]:
    if suffix(path) in NETWORKS:
        return {**given, "graph": path}
    if suffix(path) in MATRICES:
        return {**given, "edges": path}
    if suffix(path) in (".content", ".cites"):
        return {"nodes": path.with_suffix(".content"), "edges": path.with_suffix(".cites"), **given}
    if suffix(path) not in (*TABLES, ""):
        pickled = "They are pickles, which can run code. " * (suffix(path) in (".pt", ".pkl", ".gpickle"))
        raise DataError(f"{path}: umbel does not read {suffix(path)} files. {pickled}It reads {FORMATS}.")
    role, _ = role_by_header(db, path, options) or ("edges", None)
    if role != "graph" and (role == "other" or "edges" in given):
        role = "nodes"
    return {role: path, **given}


def _parts(db: Database, path: Path, files: dict[str, Path], options: DataOptions) -> Parts:
    """`files` has a file for some of the roles. One that holds a whole graph fills those that are left."""
    features = read_features(db, files["features"], options.id) if "features" in files else None
    nodes, edges, whole = None, None, files.get("graph")
    if whole and suffix(whole) in WORKBOOKS:
        files = {"nodes": whole, "edges": whole, **files}
    elif whole and suffix(whole) in NETWORKS:
        nodes, edges = read_network(db, whole, options)
    elif whole:
        nodes, edges = neo4j.split_apoc(read_table(db, whole, key="_id"))
    if "nodes" in files:
        nodes = _read_nodes(db, files["nodes"], options)
    if "edges" in files:
        edges = _read_edges(db, files["edges"], nodes, options)
        if nodes is None and sparse.issparse(edges):
            nodes = numbered(db, str(files["edges"]), edges.shape[0])
    elif not whole:
        log.warning("%s: found no edge list, so the graph has no edges. Name one with --edges.", path)
    return Parts(str(path), nodes, edges, features)


def _read_nodes(db: Database, path: Path, options: DataOptions) -> Table:
    linqs = suffix(path) == ".content"
    nodes = read_table(db, path, key=options.id, sheet="nodes", headless=linqs)
    if linqs and len(nodes.header) > 1:
        nodes.rename(["id", *(f"word {i:05}" for i in range(1, len(nodes.header) - 1)), "label"])
    elif not nodes.has_header:
        nodes.if_ragged = f"Do the rows list each node's classes? {MULTI_LABEL}"
    return nodes


def _read_edges(db: Database, path: Path, nodes: Table | None, options: DataOptions) -> Any:
    if suffix(path) in NETWORKS:
        return read_network(db, path, options)[1]
    if suffix(path) in MATRICES:
        if (
            (matrix := read_matrix(path)).ndim != 2
            or matrix.shape[0] != matrix.shape[1]
            or matrix.dtype.kind not in "biuf"
        ):
            raise DataError(
                f"{path} has shape {matrix.shape}, so it is no adjacency matrix. Save the edges as a table."
            )
        return sparse.coo_array(matrix)
    # In LINQS files the cited paper comes first.
    header = {".cites": ["target", "source"], ".sif": ["source", "type", "target"]}.get(suffix(path), [])
    source = None if (options.source or "").isdecimal() else options.source
    try:
        edges = read_table(db, path, key=source, sheet="edges", headless=bool(header))
    except EmptyTableError:
        if nodes is None:
            raise
        log.warning("%s is empty, so the graph has no edges.", path)
        return None
    is_doubtful = edges.has_header and edges.records and not (source or find_ends(edges.columns))
    if is_doubtful and _starts_with_an_edge(edges, nodes, options):
        edges = read_table(db, path, sheet="edges", headless=True)
    if not edges.has_header:
        edges.if_ragged = f"If each row lists a node's neighbours, this is {ADJACENCY_LIST}"
    if len(header) == len(edges.header):
        edges.rename(header)
    return edges


def _starts_with_an_edge(edges: Table, nodes: Table | None, options: DataOptions) -> bool:
    """A first row with no names that we know is an edge if one of its cells is a node."""
    table, columns = nodes or edges, list(edges.columns)[:2]
    if nodes:
        key = options.id if column_name(options.id or "") in nodes.columns else None
        columns = [id_column(nodes, key) or next(iter(nodes.columns))]
    first = ", ".join(literal(cell.strip()) for cell in edges.header[:2])
    matches = " OR ".join(f"{table.text(column)} IN ({first})" for column in columns)
    found = table.execute(f"SELECT 1 FROM {table.name} WHERE {matches} LIMIT 1")[0]
    return bool(len(found)) and bool(column_name(edges.header[0]))
