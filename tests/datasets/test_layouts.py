"""One graph, laid out as others publish theirs, is read whole or refused under its layout's name."""

import gzip
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import umbel
from umbel.errors import DataError

N = 30
PAIRS = np.array([(i, (i + step) % N) for i in range(N) for step in (1, 3)])
A = nx.to_numpy_array(nx.Graph(PAIRS.tolist()), range(N), int)
X = np.random.default_rng(0).integers(1, 99, (N, 4)) / 8
Y = np.arange(N) % 3


def rows(table, separator=",", header=""):
    return header + "".join(separator.join(map(str, row)) + "\n" for row in table)


NODES, EDGES = rows(enumerate(Y), header="id,label\n"), rows(PAIRS, header="source,target\n")
TABLES = {"nodes.csv": NODES, "edges.csv": EDGES}


def network():
    graph = nx.Graph()
    graph.add_nodes_from((str(i), {"class": str(Y[i])}) for i in range(N))
    graph.add_edges_from(PAIRS.astype(str).tolist())
    return graph


def csr(name, matrix):
    return {
        f"{name}_{k}": getattr(sparse.csr_array(matrix), k) for k in ("data", "indices", "indptr", "shape")
    }


def is_the_graph(graph):
    graph = graph.subgraph(np.argsort(graph.ids.astype(int)))
    labels = [int(graph.classes[label]) for label in graph.labels]
    return np.array_equal(graph.adjacency.toarray(), A) and labels == Y.tolist()


LINKS = [{"source": a, "target": b} for a, b in PAIRS.tolist()]
OGB = {"edge": PAIRS, "node-feat": X, "node-label": Y[:, None], "num-node-list": [[N]]}
APOC = "_id,_labels,_start,_end,_type\n" + rows([(i, f":{Y[i]}", "", "", "") for i in range(N)])
READ = {
    "GML": {"g.gml": lambda path: nx.write_gml(network(), path)},
    "GEXF": {"g.gexf.gz": lambda path: nx.write_gexf(network(), path)},
    "Pajek": {"g.net": lambda path: nx.write_pajek(network(), path)},
    "igraph's Pajek": {
        "g.net": f"*Vertices {N}\n*Edges\n" + rows(PAIRS + 1, " "),
        "nodes.csv": rows(zip(range(1, N + 1), Y, strict=True), header="id,label\n"),
    },
    "node-link": {"g.json": json.dumps(nx.node_link_data(network(), edges="edges"))},
    "D3": {"g.json": json.dumps({"nodes": [{"class": k} for k in Y.tolist()], "links": LINKS})},
    "Cytoscape": {"g.cyjs": json.dumps(nx.cytoscape_data(network()))},
    "adjacency list": {"nodes.csv": NODES, "g.adjlist": lambda path: nx.write_adjlist(network(), path)},
    "SIF": {"nodes.csv": NODES, "net.sif": rows([(a, "pp", b) for a, b in PAIRS], "\t")},
    "ends by content": {
        "nodes.csv": NODES,
        "edges.csv": rows([(1, *pair) for pair in PAIRS], header="tie,ego,alter\n"),
    },
    "matrix file": {"nodes.csv": NODES, "adj.npz": lambda path: sparse.save_npz(path, sparse.csr_array(A))},
    "MATLAB": {
        "g.mat": lambda path: io.savemat(path, {"Network": sparse.csc_array(A), "group": np.eye(3)[Y]})
    },
    "gnn-benchmark": {"g.npz": lambda path: np.savez(path, **csr("adj", A), **csr("attr", X), labels=Y)},
    "a row for each edge": {
        "g.npz": lambda path: np.savez(path, edges=PAIRS, node_features=X, node_labels=Y)
    },
    "OGB": {f"raw/{name}.csv.gz": gzip.compress(rows(table).encode()) for name, table in OGB.items()},
    "Geom-GCN": {
        "out1_graph_edges.txt": rows(PAIRS, "\t", "node_id\tnode_id\n"),
        "out1_node_feature_label.txt": rows(
            [(i, ",".join(map(str, X[i])), Y[i]) for i in range(N)], "\t", "node_id\tfeature\tlabel\n"
        ),
        "about.txt": "Pages of a university\nEach has a class\n\nSee the paper for how they were chosen.\n",
    },
    "APOC": {"export.csv": APOC + rows([("", "", a, b, "NEAR") for a, b in PAIRS])},
    "Neo4j in parts": {
        "nodes_header.csv": ":ID,:LABEL\n",
        "nodes_0.csv": rows(list(enumerate(Y))[:9]),
        "nodes_1.csv": rows(list(enumerate(Y))[9:]),
        "near.csv": rows(PAIRS, header=":START_ID,:END_ID\n"),
    },
}


@pytest.mark.parametrize("layout", READ)
def test_a_layout_is_read(layout, folder):
    graph = umbel.load(folder(READ[layout]))
    assert is_the_graph(graph)
    assert {path.name for path in graph.files} == {name.split("/")[-1] for name in READ[layout]} - {
        "about.txt"
    }


TWO_EACH = [(i, (i + 1) % N, (i + 3) % N) for i in range(N)]
REFUSED = {
    "bare matrix": ({"edges.csv": rows(A)}, "adjacency matrix"),
    "matrix from pandas": ({"edges.csv": pd.DataFrame(A).to_csv()}, "adjacency matrix"),
    "matrix with no index": ({"edges.csv": pd.DataFrame(A).to_csv(index=False)}, "adjacency matrix"),
    "matrix of id1, id2": ({"edges.csv": rows([[f"id{i + 1}" for i in range(N)], *A])}, "adjacency matrix"),
    "transposed list": ({"edges.csv": rows(PAIRS.T)}, "a column for each edge"),
    "even adjacency list": ({"edges.csv": rows(TWO_EACH)}, "adjacency list"),
    "ragged adjacency list": ({"edges.csv": "\n".join(nx.generate_adjlist(network()))}, "adjacency list"),
    "list after a colon": (
        {"edges.csv": rows([(f"{a}:", b, c) for a, b, c in TWO_EACH], " ")},
        "adjacency list",
    ),
    "list in a cell": (
        {"edges.csv": rows([(a, f"{b} {c}") for a, b, c in TWO_EACH], header="from,to\n")},
        "adjacency list",
    ),
    "type between the ends": (
        {"edges.csv": rows([(a, "pp", b) for a, b in PAIRS])},
        "--target-column 'column 3'",
    ),
    "counted from 1": ({"edges.csv": rows(PAIRS + 1)}, "from 0, and the other from 1"),
    "ids in another column": (
        {"nodes.csv": rows([(f"n{i}", i) for i in range(N)], header="id,no\n")},
        "--id 'no'",
    ),
    "ids spelt otherwise": (
        {"nodes.csv": rows([[f"{i:04}"] for i in range(N)], header="id\n")},
        "leading zeros",
    ),
    "no id in common": (
        {"nodes.csv": rows([[f"n{i}"] for i in range(N)], header="id\n")},
        "No end is a node",
    ),
    "a row for each class": ({"nodes.csv": NODES + rows(enumerate(Y + 1))}, "multi-label"),
    "triplets of words": (
        {"features.csv": rows([(i, w, 1) for i in range(N) for w in "ab"], header="id,w,n\n")},
        "triplets",
    ),
}


@pytest.mark.parametrize("unknown_nodes", [None, "add", "skip"])
@pytest.mark.parametrize("layout", REFUSED)
def test_a_layout_is_refused_by_name_whatever_the_advice(layout, unknown_nodes, folder):
    files, cause = REFUSED[layout]
    with pytest.raises(DataError, match=cause) as refusal:
        umbel.load(folder(TABLES | files), unknown_nodes=unknown_nodes)
    assert "--unknown-nodes" not in str(refusal.value)


def test_options_name_the_ends(folder):
    table = [(b, "x", a, b) for a, b in PAIRS]
    named = folder(nodes_csv=NODES, edges_csv=rows(table, header="via,kind,payer,payee\n"))
    assert is_the_graph(umbel.load(named, source="payer", target_column="payee"))
    assert is_the_graph(
        umbel.load(folder(nodes_csv=NODES, edges_csv=rows(table)), source="3", target_column="4")
    )


PRINTED = {
    "NumPy": str,
    "repr": repr,
    "NumPy scalars": lambda v: str(list(v)),
    "tuple": lambda v: str(tuple(v.tolist())),
    "tensor": lambda v: f"tensor({v.tolist()})",
    "PostgreSQL": lambda v: "{" + ",".join(map(str, v)) + "}",
    "spaces": lambda v: " ".join(map(str, v)),
    "commas": lambda v: ",".join(map(str, v)),
    "decimal commas": lambda v: ";".join(map(str, v)).replace(".", ","),
}


@pytest.mark.parametrize("scale", [1, 8])
@pytest.mark.parametrize("style", PRINTED)
def test_a_short_vector_is_numbers_however_it_was_printed(style, scale, contents):
    vectors = X if scale == 1 else (X * scale).astype(int)
    printed = pd.DataFrame({"v": list(map(PRINTED[style], vectors))})
    assert contents(umbel.load(printed)) == contents(umbel.load(pd.DataFrame({"v": list(vectors)})))


@pytest.mark.parametrize("cell", ["555 01{:02}", "+44 20 79{}", "(0, {}]"])
def test_codes_and_intervals_are_no_vectors(cell):
    graph = umbel.load(pd.DataFrame({"v": [cell.format(i) for i in range(N)]}))
    assert [name for name, _ in graph.space.columns] == ["v"]


def test_lists_of_diagnoses_are_tags():
    graph = umbel.load(pd.DataFrame({"icd": ["250.01;401.9", "428.0", "401.9;272.4", "250.0;272.4;V58.6"]}))
    assert [name for name, _ in graph.space.columns] == ["icd"]


@pytest.mark.parametrize(
    "files",
    [
        {"features.json": json.dumps({i: [int(Y[i]), 3] for i in range(N)})},
        {"features.csv": rows([(i, j, 1) for i in range(N) for j in (Y[i], 3)], header="id,feature,value\n")},
        {"features.txt": rows([(i, j) for i in range(N) for j in (Y[i], 3)], " ")},
    ],
)
def test_features_by_their_numbers(files, folder):
    features = umbel.load(folder(TABLES | files)).features
    assert np.array_equal(features, np.column_stack([np.eye(3)[Y], np.ones(N)]))


def test_what_was_read_and_what_was_not_is_said(folder, caplog):
    caplog.set_level("INFO", "umbel")
    nodes = "id,label,age,city\n1,a,30,Lyon\n2,b,31,Nice\n3,b,,Nice\n4,,5,Nice\n"
    site = folder(nodes_csv=nodes, edges_csv="source,target\n1,2\n2,1\n", vectors_npy=b"", notes_txt="Hello")
    umbel.load(site)
    assert "pass --features vectors.npy" in caplog.text
    assert caplog.messages[-1] == (
        f"Read {site}: 4 nodes, 1 edge; columns: 1 numbers, 1 text; labels: 'b' 2, 'a' 1, 1 unlabelled; "
        "not read: vectors.npy."
    )
    np.save(site / "features.npy", np.eye(4))
    umbel.load(site)
    assert "these columns are not features: age, city" in caplog.text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_encodings(encoding, folder):
    site = folder(
        nodes_txt="id\tlabel\r\nZoë\t€\r\nb\tx\r\n".encode(encoding), edges_txt="Zoë\tb\r\n".encode(encoding)
    )
    with pytest.raises(DataError, match=f"--encoding {encoding}"):
        umbel.load(site)
    graph = umbel.load(site, encoding=encoding)
    assert (list(graph.ids), graph.classes, graph.adjacency.nnz) == (["Zoë", "b"], ("x", "€"), 2)


def test_graphml_with_nested_graphs_and_loose_types(folder):
    text = """<graphml><key id="k" for="node" attr.name="label" attr.type="int"/><graph>
        <node id="x"><data key="k">NA</data><graph><node id="y"><data key="k">007</data></node></graph></node>
        <edge source="x" target="y"/></graph></graphml>"""
    graph = umbel.load(folder(g_graphml=text))
    assert (graph.classes, graph.labels.tolist(), graph.adjacency.nnz) == (("007",), [-1, 0], 2)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pyg_data_in_its_other_forms():
    torch, geometric = pytest.importorskip("torch"), pytest.importorskip("torch_geometric")
    edges, x, y = map(torch.tensor, (PAIRS.T, X, Y))
    data = geometric.data.Data
    for given in (
        data(edge_index=edges, y=y, num_nodes=N),
        data(x=X, edge_index=PAIRS.T, y=list(map(str, Y))),
        data(x=x.to_sparse(), edge_index=edges, y=torch.eye(3)[y]),
        geometric.transforms.ToSparseTensor(layout=torch.sparse_csr)(data(x=x, edge_index=edges, y=y)),
    ):
        assert is_the_graph(umbel.load(given))
    assert is_the_graph(umbel.load(data(x=x, edge_index=edges, club=y), label="club"))
    with pytest.raises(DataError, match="multi-label"):
        umbel.load(data(x=x, edge_index=edges, y=torch.ones(N, 2)))
