"""GraphML, as Gephi, NetworkX, igraph, yEd and TinkerPop write it."""

import gzip
import zlib
from pathlib import Path
from xml.etree import ElementTree

from umbel.datasets.tabular.assemble import Parts
from umbel.datasets.tabular.formats import from_attributes, from_rows
from umbel.datasets.tabular.table import Database
from umbel.errors import DataError

GEPHI_DRAWING = {"r", "g", "b", "x", "y", "size"}  # A drawing's colours often give the class away.


def read_graphml(db: Database, path: Path, *, as_stored: bool) -> Parts:
    names: dict[str | None, str] = {}
    defaults: dict[str, str | None] = {}
    nodes, edges, undirected = [], [], False
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            for _, element in ElementTree.iterparse(file):
                match element.tag.rpartition("}")[2]:
                    case "key" if element.get("for", "all") in ("node", "all") and element.get("attr.name"):
                        names[element.get("id")] = name = element.attrib["attr.name"]
                        defaults[name] = element.findtext("{*}default")
                    case "node":
                        data = {item.get("key"): item.text for item in element.iterfind("{*}data")}
                        nodes.append(
                            (element.get("id"), {names[key]: data[key] for key in data if key in names})
                        )
                        element.clear()
                    case "edge":
                        edges.append((element.get("source"), element.get("target")))
                        element.clear()
                    case "graph":
                        undirected = element.get("edgedefault") == "undirected"
                    case "hyperedge":
                        raise DataError(f"{path} has hyperedges. Write each as edges between pairs of nodes.")
    except (ElementTree.ParseError, EOFError, gzip.BadGzipFile, zlib.error, LookupError, ValueError) as error:
        raise DataError(f"{path} is not a whole GraphML file: {error}. Export it again.") from None
    kept = defaults.keys() - GEPHI_DRAWING if defaults.keys() >= GEPHI_DRAWING else defaults.keys()
    attributes = (
        (node, {name: data.get(name, defaults[name]) for name in sorted(kept)}) for node, data in nodes
    )
    if undirected and as_stored:
        edges += [(target, source) for source, target in edges if source != target]
    edge_table = from_rows(db, str(path), ["source", "target"], edges)
    edge_table.unit = "edge"
    return Parts(str(path), from_attributes(db, str(path), attributes), edge_table)
