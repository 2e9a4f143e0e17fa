import random
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import umbel
from umbel.datasets.arrays import write_npz
from umbel.errors import DataError
from umbel.graph import FeatureSpace

NODES = "id,x\n1,0\n2,0\n3,0\n"
PATH = [("1", "2"), ("2", "1"), ("2", "3"), ("3", "2")]

LISTS = {
    "repeats.csv": "source,target\n1,2\n2,1\n1,2\n2,3\n3,3\n",
    "gephi.csv": "Id,Target,Source,Type,Label,Weight\n9,2,1,Directed,,4\n8,3,2,Directed,,1\n",
    "neo4j.csv": ":START_ID(Person),:TYPE,:END_ID(Person)\n1,KNOWS,2\n2,KNOWS,3\n",
    "suffixed.csv": "from_id;to_id\n1;2\n2;3\n",
    "own-names.csv": "user,friend,weight\n1,2,5\n2,3,1\n",
    "spaced.csv": "source, target\n1, 2\n2 , 3\n",
    "headless.csv": "1,2\n2,3\n",
    "numpy.csv": "# source,target\n1,2\n2,3\n",
    "snap.txt": "# Edges from one to another, as pairs\n# FromNodeId\tToNodeId\n1\t2\n2 3\n",
    "konect.txt": "% sym\n1 2 0.5\n\n% more here\n2   3 1.5\n",
    "late-comment.txt": "1 2\n" * 300 + "# note\n2 3\n",
    "late-spaces.txt": "1\t2\n" * 300 + "  2  3 \n",
    "worded.txt": "user friend\n1 2\n2 3\n",
    "quoted.txt": '"user"|"friend"\r\n"1"|"2"\r\n"2"|"3"\r\n',
    "from-r.txt": '"from"\t"to"\n"1"\t"2"\n"2"\t"3"\n',
    "noted.csv": "# Calls, as pairs\n\nuser;friend\r\n1;2\r\n2;3\r\n",
    "titled.txt": "Calls of May\n\nfrom to\n1 2\n2 3\n",
    "networkx.edgelist": "1 2 {}\n2 3 {'weight': 2, 'kind': 'a'}\n",
}


@pytest.mark.parametrize("name", LISTS)
def test_an_edge_list_with_and_without_a_node_table(name, folder, contents):
    site = folder({name: LISTS[name]}, nodes_csv=NODES)
    assert contents(umbel.load(site))["edges"] == contents(umbel.load(site / name))["edges"] == PATH


@pytest.mark.parametrize("text", ["ann,bo\nbo,cy\n", "user,friend\nann,bo\nbo,cy\n"])
def test_a_first_row_of_words_is_an_edge_only_if_it_names_a_node(text, folder):
    for site in folder(edges_csv=text), folder(edges_csv=text, nodes_csv="id\nann\nbo\ncy\n"):
        graph = umbel.load(site)
        assert (sorted(graph.ids), graph.adjacency.nnz) == (["ann", "bo", "cy"], 4)


def test_names_with_spaces_and_hashtags(folder):
    assert set(umbel.load(folder(edges_txt="New York\tLos Angeles\n")).ids) == {"New York", "Los Angeles"}
    assert set(umbel.load(folder(edges_csv="#ai,#ml\n#ml,#nlp\n")).ids) == {"#ai", "#ml", "#nlp"}


def test_as_stored_keeps_directions_repeats_and_loops(folder):
    graph = umbel.load(folder(nodes_csv=NODES, edges_csv="source,target\n1,2\n1,2\n3,3\n"), as_stored=True)
    assert graph.adjacency.toarray().tolist() == [[0, 2, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("files", [{}, {"edges.csv": ""}, {"edges.csv": "source,target\n"}])
def test_a_site_may_have_no_edges(files, folder):
    assert umbel.load(folder(files, nodes_csv=NODES)).adjacency.nnz == 0


def test_an_edge_to_an_unknown_node(folder, contents, caplog):
    site = folder(nodes_csv=NODES, edges_csv="source,target\n1,2\n\n2,003\n2,3\n")
    with pytest.raises(DataError, match=r"edges.csv, line 4: the node '003' is not in .*1 of 3 edges"):
        umbel.load(site)
    assert contents(umbel.load(site, unknown_nodes="skip"))["edges"] == PATH
    assert "skipped 1 of 3 edges" in caplog.text
    grown = umbel.load(site, unknown_nodes="add")
    assert (list(grown.ids), grown.adjacency.nnz) == (["1", "2", "3", "003"], 6)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("source,target\n1,2\n3,\n", "line 3: this edge lacks an end"),
        ("a,b,c\n1,2,3\n", "--source and --target-column"),
        ("0,1,0,0,1\n1,0,1,0,0\n", "a column for each edge"),
    ],
)
def test_what_is_no_edge_list_is_refused(edges, message, folder):
    with pytest.raises(DataError, match=message):
        umbel.load(folder(edges_csv=edges))


@pytest.mark.parametrize("size", [1, 2, 17, 5000])
def test_ends_are_found_as_a_dictionary_finds_them(size, folder):
    rng = random.Random(size)
    names = [f"n{i}" for i in rng.sample(range(10**6), 2 * size)]
    row = {name: position for position, name in enumerate(names[:size])}
    pairs = [rng.choices(names, k=2) for _ in range(15 * size)]
    site = folder(
        nodes_csv="\n".join(["id", *row]), edges_csv="\n".join(["source,target", *map(",".join, pairs)])
    )
    found = umbel.load(site, unknown_nodes="skip", as_stored=True).adjacency.nonzero()
    assert set(zip(*found, strict=True)) == {(row[a], row[b]) for a, b in pairs if a in row and b in row}


def test_a_list_with_no_header_may_start_with_a_self_loop(folder, contents):
    graph = umbel.load(folder(nodes_csv="id,x\nann,1\nbo,2\n", edges_csv="ann,ann\nann,bo\n"))
    assert contents(graph)["edges"] == [("ann", "bo"), ("bo", "ann")]


def test_unused_weights_are_pointed_out(folder, caplog):
    caplog.set_level("INFO", "umbel")
    graph = umbel.load(folder(edges_csv="source,target,Weight\n1,2,5\n"))
    assert graph.adjacency.data.tolist() == [1, 1]
    assert "weights are unused" in caplog.text


WEIGHTED = [(1, 2, 0.5), (1, 2, 2), (2, 1, 1), (2, 3, 4), (1, 3, 0), (3, 3, 9)]


def test_weights_from_every_source(folder, tmp_path):
    frame = pd.DataFrame(WEIGHTED, columns=["source", "target", "amount"])
    network = nx.from_pandas_edgelist(frame, edge_attr="amount", create_using=nx.MultiDiGraph)
    nx.write_graphml(network, tmp_path / "g.graphml")
    ends = frame[["source", "target"]].to_numpy().T - 1
    np.savez(tmp_path / "g.npz", x=np.eye(3), edge_index=ends, amount=frame.amount)
    site = folder(nodes_csv=NODES, edges_csv=frame.to_csv(index=False, sep=";", decimal=","))
    matrix = sparse.coo_array((frame.amount, tuple(ends)))
    for source in site, frame, network, tmp_path / "g.graphml", tmp_path / "g.npz", matrix:
        graph = umbel.load(source, weight="amount")
        assert graph.adjacency.toarray().tolist() == [[0, 2.5, 0], [2.5, 0, 4], [0, 4, 0]]
        assert graph.adjacency.nnz == 4
        stored = umbel.load(source, weight="amount", as_stored=True)
        assert stored.adjacency.toarray().tolist() == [[0, 2.5, 0], [1, 0, 4], [0, 0, 9]]


def test_weights_survive_subgraphs_and_saving(tmp_path):
    graph = umbel.load(pd.DataFrame(WEIGHTED, columns=["source", "target", "w"]), weight="w")
    assert graph.subgraph(np.array([2, 1])).adjacency.data.tolist() == [4, 4]
    write_npz(tmp_path / "g.npz", replace(graph, features=np.eye(3, dtype=np.float32), space=FeatureSpace(3)))
    assert (umbel.load(tmp_path / "g.npz").adjacency != graph.adjacency).nnz == 0


def test_a_row_of_weight_zero_is_no_edge_even_where_weights_are_unused(folder, contents):
    site = folder(nodes_csv=NODES, edges_csv="source,target,weight\n1,2,3\n2,3,1\n1,3,0.0\n")
    assert contents(umbel.load(site))["edges"] == PATH


@pytest.mark.parametrize("weight", ["-1", "", "NaN", "inf", "heavy", "1e60"])
def test_a_weight_that_is_no_amount_is_refused(weight, folder):
    with pytest.raises(DataError, match=r"edges\.csv, line 3: the weight is"):
        umbel.load(folder(edges_csv=f"source,target,w\n1,2,1\n2,3,{weight}\n"), weight="w")
