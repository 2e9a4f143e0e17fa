import sys

import numpy as np
import pytest
from literal import random_graph

import umbel
from umbel.datasets.partitions import METHODS, partition
from umbel.errors import SettingsError


@pytest.mark.parametrize("kind", METHODS)
@pytest.mark.parametrize("sites", [1, 7])
def test_every_node_goes_to_one_site_and_the_seed_decides(kind, sites):
    graph = random_graph(2, nodes=400)
    parts, again = (partition(graph, kind, sites, 0.5, seed=1) for _ in range(2))
    assert len(parts) == sites
    assert sorted(np.concatenate(list(parts.values()))) == list(range(400))
    np.testing.assert_equal(parts, again)


def test_communities_keep_edges_and_dirichlet_skews_classes():
    graph = umbel.load("synthetic")
    sites = {
        kind: [graph.subgraph(n) for n in partition(graph, kind, 10, 0.05, 0).values()] for kind in METHODS
    }
    edges = {kind: sum(site.adjacency.nnz for site in parts) for kind, parts in sites.items()}
    assert min(edges["louvain"], edges["metis"]) > 3 * edges["random"]
    purity = {
        kind: sum(np.bincount(site.labels).max() for site in parts) / 3000 for kind, parts in sites.items()
    }
    assert purity["dirichlet"] > 0.7 > 0.3 > purity["random"]
    assert min(site.num_nodes for site in sites["dirichlet"]) >= 10


def test_without_the_compiled_partitioners_louvain_still_works_and_metis_says_why_not(monkeypatch):
    for module in ("sknetwork", "pymetis"):
        monkeypatch.setitem(sys.modules, module, None)
    graph = umbel.load("synthetic").subgraph(np.arange(1000))
    found, drawn = (
        sum(graph.subgraph(nodes).adjacency.nnz for nodes in partition(graph, kind, 10, 0.05, 0).values())
        for kind in ("louvain", "random")
    )
    assert found > 3 * drawn
    with pytest.raises(SettingsError, match="--partition louvain"):
        partition(graph, "metis", 10, 0.05, 0)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"sites": 500}, "Lower --sites"),
        ({"sites": 50, "partition": "dirichlet"}, "raise --beta"),
        ({"partition": "louvian"}, "one of louvain"),
        ({"partition": "column"}, "'site' column"),
    ],
)
def test_an_impossible_partition_says_what_to_change(options, advice):
    with pytest.raises(SettingsError, match=advice):
        umbel.simulate(random_graph(0), **options)


def test_a_partition_file_and_unseen_nodes(tmp_path):
    rows = "".join(f"{node},{'north' if node < 50 else 'south'}\n" for node in range(120))
    (tmp_path / "sites.csv").write_text("id,site\n" + rows)
    options = {"partition": tmp_path / "sites.csv", "min_class_count": 1}
    assert (
        list(umbel.simulate(random_graph(0), **options).predictions["site"])
        == ["north"] * 50 + ["south"] * 70
    )
    unseen = umbel.simulate(random_graph(0), unseen=True, **options)
    assert np.count_nonzero(unseen.predictions["site"]) == 24
    assert unseen.accuracy_at_sites is None
