"""Whole graphs with attributes: NetworkX objects, the files that NetworkX reads, and node-link JSON."""

import gzip
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import takewhile
from numbers import Integral
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.formats import from_attributes, from_rows
from umbel.datasets.tabular.headers import column_name, find_ends
from umbel.datasets.tabular.table import Database, Table
from umbel.datasets.tabular.text import GZIP_FAULTS, has_long_stretch, is_gzip, lines, suffix
from umbel.errors import DataError
from umbel.files import parse_json

type Node = tuple[Any, Mapping[Any, Any]]
type Edge = tuple[Any, Any, Mapping[Any, Any]]

NETWORKS = {
    ".graphml": "GraphML",
    ".xml": "GraphML",
    ".gexf": "GEXF",
    ".gml": "GML",
    ".net": "Pajek",
    ".paj": "Pajek",
    ".adjlist": "adjacency list",
    ".json": "JSON",
    ".cyjs": "JSON",
}
LONGEST_LINE = 250_000_000  # Of JSON, which is often written as one.
# What Gephi, Pajek, yEd and Cytoscape add for a drawing. Its colours and positions often give the class away.
DRAWINGS = {
    "GraphML": ({"r", "g", "b", "x", "y", "size"}, {"x", "y", "shape_type"}),
    "Pajek": ({"x", "y", "shape"}, {"id"}),
    "JSON": ({"SUID", "selected"}, {"x", "y", "size", "color"}),
}


def from_networkx(db: Database, graph: Any, options: DataOptions) -> tuple[Table, Table]:
    origin = "the NetworkX graph"
    nodes = _node_table(db, origin, graph.nodes(data=True))
    are_whole = all(isinstance(node, Integral) and abs(int(node)) < 2**63 for node in graph)
    nodes.arrays["c0"] = np.fromiter(graph, np.int64 if are_whole else object, len(graph))
    return nodes, _edge_table(db, origin, graph.edges(data=True), graph.is_directed(), options)


def read_network(db: Database, path: Path, options: DataOptions) -> tuple[Table, Table]:
    """A file's node table and edge table."""
    import networkx as nx

    kind = NETWORKS[suffix(path)]
    faults = (*GZIP_FAULTS, nx.NetworkXException, ElementTree.ParseError, StopIteration)
    try:
        nodes, edges, directed = (
            _node_link(read_json(path, db.encoding), path) if kind == "JSON" else _parse(db, path)
        )
    except (*faults, LookupError, ValueError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error) or "it ends too soon"
        raise DataError(f"{path} is not a whole {kind} file: {cause}. Export it again.") from None
    except RecursionError:
        raise DataError(f"{path} is nested too deeply.") from None
    names = {name for _, attributes in nodes for name in attributes}
    idle = {name for drawing in DRAWINGS.get(kind, ()) if names >= drawing for name in drawing}
    if kind != "GraphML":  # The others repeat the id as an attribute.
        idle |= {
            name for name in names if all(str(data.get(name, node)) == str(node) for node, data in nodes)
        }
    idle -= {options.id, options.label, *f"{options.features},{options.text}".split(",")}
    kept = (
        (
            node,
            {name: value for name, value in data.items() if name not in idle and not isinstance(value, dict)},
        )
        for node, data in nodes
    )
    return _node_table(db, str(path), kept), _edge_table(db, str(path), edges, directed, options)


def read_json(path: Path, encoding: str | None) -> Any:
    try:
        return parse_json("".join(lines(path, encoding, LONGEST_LINE)))
    except ValueError as error:
        raise DataError(f"{path} is not a whole JSON file: {error}.") from None


def _parse(db: Database, path: Path) -> tuple[list[Node], Iterable[Edge], bool]:
    import networkx as nx

    if (kind := NETWORKS[suffix(path)]) in ("GraphML", "GEXF"):
        if has_long_stretch(path, b"<\n"):
            raise DataError(f"{path} holds a value of many megabytes. Remove it.")
        with (gzip.open if is_gzip(path) else open)(path, "rb") as file:
            root = ElementTree.parse(file).getroot()
            file.seek(0)
            graph = nx.read_gexf(file) if root.tag.endswith("gexf") else _parse_graphml(root)
        # NetworkX makes a node of any end, and one of two with the same id. Here both are faults.
        ids = [node.attrib["id"] for node in root.iterfind(".//{*}node")]
    else:
        parsers: dict[str, Callable[[Iterable[str]], Any]] = {"GML": _parse_gml, "Pajek": _parse_pajek}
        ids = graph = parsers.get(kind, nx.parse_adjlist)(
            filter(None, map(str.strip, lines(path, db.encoding)))
        )
    defaults = graph.graph.get("node_default", {})
    return [(node, defaults | graph.nodes[node]) for node in ids], graph.edges(data=True), graph.is_directed()


def _parse_graphml(root: ElementTree.Element) -> Any:
    """Every graph in the file as one, with its attributes left as text, as a table's cells are."""
    import networkx as nx

    reader, graph = nx.GraphMLReader(force_multigraph=True), None
    reader.NS_GRAPHML, reader.python_type = root.tag.rpartition("}")[0][1:], defaultdict(lambda: str)
    with warnings.catch_warnings(action="ignore"):  # Of ports and untyped keys.
        keys, defaults = reader.find_graphml_keys(root)
        for part in root.iterfind(".//{*}graph"):
            graph = reader.make_graph(part, keys, defaults, graph)
    if graph is None:
        raise ValueError("it has no graph")
    graph.graph["node_default"] = {
        keys[key]["name"]: defaults[key] for key in defaults if keys[key]["for"] in ("node", "all", None)
    }
    return graph


def _parse_gml(text: Iterable[str]) -> Any:
    """Nodes go by their labels, as in NetworkX, if each has its own."""
    import networkx as nx

    # NetworkX refuses repeated edges unless the file declares them, which few do.
    graph = nx.parse_gml(
        re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", "\n".join(text), count=1), label=None
    )
    labels = nx.get_node_attributes(graph, "label")
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _parse_pajek(text: Iterable[str]) -> Any:
    """The file's first network. NetworkX needs a line for each vertex, which igraph leaves out."""
    import networkx as nx

    ends = ("*partition", "*vector", "*cluster", "*permutation")
    rows = list(takewhile(lambda row: not row.lower().startswith(ends), (r for r in text if r[0] != "%")))
    if any(row.lower().startswith(("*arcslist", "*edgeslist")) for row in rows):
        raise ValueError("it holds an adjacency list, where *Edges or *Arcs is needed")
    first = 1 + next(at for at, row in enumerate(rows) if row.lower().startswith("*vertices"))
    declared = int(rows[first - 1].split()[1])
    if rows[first].startswith("*") and declared < 100 * len(rows):
        rows[first:first] = (f"{number} {number}" for number in range(1, declared + 1))
    graph = nx.parse_pajek(rows)
    if len(graph) != declared or len(nx.get_node_attributes(graph, "id")) != declared:
        raise ValueError(f"its {declared:,} vertices must each have a line and a label of their own")
    return graph


def _node_link(content: Any, path: Path) -> tuple[list[Node], Iterable[Edge], bool]:
    """As NetworkX, D3, vis.js, Sigma and Cytoscape write it. As two tables, an edge to no node is an error."""
    lists = content.get("elements", content) if isinstance(content, dict) else {}
    if not isinstance(lists, dict) or "nodes" not in lists or not lists.keys() & {"links", "edges"}:
        is_lists = (
            isinstance(lists, dict) and lists and all(isinstance(item, list) for item in lists.values())
        )
        seems = " It seems to be an adjacency list." if is_lists or "adjacency" in lists else ""
        raise DataError(
            f"{path} is not node-link JSON, with a list of nodes and one of links or edges.{seems}"
        )
    nodes, links = (
        [{**item, **item.get("data" if "elements" in content else "attributes", {})} for item in items]
        for items in (lists["nodes"], lists["links" if "links" in lists else "edges"])
    )
    source, target = find_ends(links[0] if links else ()) or ("source", "target")
    are_numbers = all(type(link[source]) is int for link in links)
    keys = ("id",) if are_numbers else ("id", "key", "name")
    key = next((key for key in keys if all(key in node for node in nodes)), None)
    ids = [node[key] if key else position for position, node in enumerate(nodes)]
    # In D3's older files, an end is a position in the list of nodes.
    is_named = are_numbers and not any(str(node).lstrip("-").isdecimal() for node in ids)
    end = dict(enumerate(ids)) if is_named else {}
    edges = [(end.get(a := link[source], a), end.get(b := link[target], b), link) for link in links]
    return list(zip(ids, nodes, strict=True)), edges, content.get("directed", True)


def _node_table(db: Database, origin: str, nodes: Iterable[Node]) -> Table:
    return from_attributes(db, origin, ({":id": node, **data} for node, data in nodes), "node")


def _edge_table(
    db: Database, origin: str, edges: Iterable[Edge], directed: bool, options: DataOptions
) -> Table:
    """An edge that lacks the weight which others have weighs 1, as in NetworkX."""
    name, rows, is_weighted = column_name(options.weight or "weight"), [], False
    for source, target, data in edges:
        weight = [value for key, value in data.items() if column_name(str(key)) == name]
        rows.append((source, target, *(weight or [1])[:1]))
        is_weighted |= bool(weight)
    if options.as_stored and not directed:
        rows += [(target, source, weight) for source, target, weight in rows if source != target]
    width = 3 if is_weighted or not rows else 2
    return from_rows(db, origin, ["source", "target", name][:width], [row[:width] for row in rows], "edge")
