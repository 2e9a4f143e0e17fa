"""Folders, other formats and Python objects all yield the same graph."""

import subprocess
import sys
from uuid import UUID

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import umbel
from umbel.errors import DataError

NODES = "id,label,size,kind\n1,a,1.5,x\n2,b,,y\n3,a,30,\n"
EDGES = "source,target\n1,2\n2,3\n"
MATRIX = np.array([[1, 0], [0, 2], [3, 4]], np.float32)


@pytest.fixture
def site(folder):
    return folder(nodes_csv=NODES, edges_csv=EDGES)


@pytest.fixture
def network():
    graph = nx.Graph()
    graph.add_node(1, label="a", size=1.5, kind="x")
    graph.add_node(2, label="b", kind="y")
    graph.add_node(3, label="a", size=30)
    graph.add_edges_from([(1, 2), (2, 3)], weight=2)
    return graph


def test_networkx_and_its_graphml(network, site, contents, tmp_path):
    nx.write_graphml(network, tmp_path / "g.graphml")
    for source in network, tmp_path / "g.graphml", tmp_path:
        assert contents(umbel.load(source)) == contents(umbel.load(site))
        assert umbel.load(source, as_stored=True).adjacency.nnz == 4


def test_graphml_defaults_and_faults(folder):
    text = """<graphml><key id="k" for="node" attr.name="label"><default>a</default></key>
        <graph><node id="x"/><node id="y"><data key="k">b</data></node><edge source="x" target="y"/></graph>
        </graphml>"""
    assert umbel.load(folder(g_graphml=text)).classes == ("a", "b")
    with pytest.raises(DataError, match="edge 1: the node 'z'"):
        umbel.load(folder(g_graphml=text.replace('target="y"', 'target="z"')))


def test_data_frames(site, contents):
    nodes, edges = pd.read_csv(site / "nodes.csv"), pd.read_csv(site / "edges.csv")
    indexed = nodes.set_index("id")
    for source in (
        (nodes, edges),
        (indexed, edges.astype(float)),
        {"nodes": indexed.rename_axis(None).astype({"kind": "category"}), "edges": edges},
        (nodes[["id", "label"]], edges, nodes[["size", "kind"]]),
        (nodes[["id", "label"]], edges, indexed[["size", "kind"]][::-1]),
    ):
        assert contents(umbel.load(source)) == contents(umbel.load(site))


def test_class_numbers_that_pandas_made_floats():
    assert umbel.load(pd.DataFrame({"label": [1, None, 2], "x": [1, 2, 3]})).classes == ("1", "2")


def test_a_vector_in_a_cell_is_a_column_for_each_number(contents):
    network = nx.Graph()
    network.add_nodes_from((node, {"x": row}) for node, row in enumerate(MATRIX))
    graph = umbel.load(pd.DataFrame({"x": list(MATRIX)}))
    assert graph.space.columns == (("x[0]", "numbers"), ("x[1]", "numbers"))
    assert contents(graph) == contents(umbel.load(network))


def test_scipy(contents):
    graph = umbel.load((sparse.csr_matrix(np.eye(3, k=1)), sparse.csr_array(MATRIX), [5, -1, 7]))
    assert contents(graph)["labels"] == ["5", None, "7"]
    assert graph.adjacency.nnz == 4
    assert np.array_equal(graph.features, MATRIX)


@pytest.mark.parametrize("data", [42, (1, 2), {"a": 1}, (sparse.eye(2, 3),), (sparse.eye(2), MATRIX)])
def test_other_objects_are_refused(data):
    with pytest.raises(DataError):
        umbel.load(data)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("features.npy", np.save),
        ("x.npz", lambda path, matrix: sparse.save_npz(path, sparse.csr_array(matrix))),
        ("features.mtx", io.mmwrite),
        ("node_features.txt", np.savetxt),
        ("features.csv", lambda path, _: path.write_text("3,3,4\n1,1,0\n2,0,2\n")),
    ],
)
def test_a_feature_matrix_beside_the_tables(name, save, site):
    save(site / name, MATRIX)
    assert np.array_equal(umbel.load(site).features, MATRIX)
    assert np.array_equal(umbel.load(site, features=name).features, MATRIX)


def test_a_matrix_of_the_wrong_height(site):
    np.save(site / "features.npy", MATRIX[:2])
    with pytest.raises(DataError, match=r"has 2 rows.*that has 3"):
        umbel.load(site)


def test_linqs(folder, contents):
    site = folder(p_content="abe\t0\t1\tAI\n12\t1\t0\tDB\n", p_cites="abe\t12\nghost\t12\n")
    for source in site, site / "p.cites":
        found = contents(umbel.load(source, as_stored=True))
        assert (found["labels"], found["edges"]) == (["AI", "DB"], [("12", "abe")])
        assert len(found["space"].columns) == 2


def test_files_are_found_by_their_headers_among_others(folder, site, contents):
    others = {"README.txt": "Hello", "out.csv": "id,prediction,confidence\n", "~$people.xlsx": "lock"}
    assert contents(umbel.load(folder(others, people_csv=NODES, calls_csv=EDGES))) == contents(
        umbel.load(site)
    )


def test_doubt_about_files_is_settled_by_options(folder):
    site = folder(nodes_csv=NODES, calls_csv=EDGES, mails_csv="source,target\n1,3\n")
    with pytest.raises(DataError, match=r"calls\.csv or mails\.csv.*--edges"):
        umbel.load(site)
    assert umbel.load(site, edges="mails.csv").adjacency.nnz == 2
    assert umbel.load(site / "nodes.csv", edges=str(site / "calls.csv")).adjacency.nnz == 4
    with pytest.raises(DataError, match="holds no graph"):
        umbel.load(folder(g_pdf=""))


def test_arrays_load_without_the_table_libraries(tmp_path):
    np.savez(tmp_path / "g.npz", x=MATRIX, edge_index=np.array([[0], [1]]))
    code = (
        "import sys, umbel; umbel.load(sys.argv[1]); sys.exit(bool({'duckdb', 'pandas'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "g.npz"], check=True)


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "classes"),
    [
        ("wild/air_routes_graphml", 47, 695, 2),
        ("wild/neo4j_campus", 94, 116, 2),
        ("wild/political_books", 105, 441, 0),
        ("wild/political_books/political-books-network.graphml", 105, 441, 0),
        ("wild/snap_ca_grqc", 5242, 14484, 0),
        ("wild/snap_email_eu_core", 1005, 16064, 42),
        ("wild/style_graph_semicolon", 47, 485, 0),
        ("wild/ted_gephi_export", 1886, 6897, 0),
    ],
)
def test_files_as_people_published_them(name, nodes, edges, classes, real_data):
    graph = umbel.load(real_data / name)
    assert (graph.num_nodes, graph.adjacency.nnz // 2, len(graph.classes)) == (nodes, edges, classes)


def test_a_sheet_of_notes_beside_the_table_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "nodes.xlsx") as book:
        pd.DataFrame({"About this file": ["Exported in May"]}).to_excel(
            book, sheet_name="Read me", index=False
        )
        pd.DataFrame({"id": ["a", "b"], "x": [1, 2]}).to_excel(book, sheet_name="People", index=False)
    assert list(umbel.load(tmp_path).ids) == ["a", "b"]


@pytest.mark.parametrize("ids", [[5, 7, 9], ["5", "7", "9"], [2**63, 1, 2], [UUID(int=i) for i in range(3)]])
def test_ids_keep_their_type_so_that_a_merge_works(ids):
    nodes, edges = (
        pd.DataFrame({"id": ids, "x": [1, 2, 3]}),
        pd.DataFrame({"source": ids[:2], "target": ids[1:]}),
    )
    for source in (nodes, edges), nx.path_graph(ids):
        assert umbel.load(source).ids.tolist() == ids
    assert len(nodes.merge(pd.DataFrame({"id": umbel.load((nodes, edges)).ids}))) == 3


def test_ids_that_only_edges_give_are_numbers_in_a_frame_and_text_in_a_file(site):
    assert umbel.load(pd.read_csv(site / "edges.csv")).ids.tolist() == [1, 2, 3]
    assert umbel.load(site / "edges.csv").ids.tolist() == ["1", "2", "3"]
