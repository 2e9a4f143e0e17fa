from dataclasses import replace

import numpy as np
import pytest
from literal import random_graph
from scipy import sparse

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays
from umbel.graph import Split
from umbel.readout import sample
from umbel.readout.label_shift import lacks_a_class


def scores(result):
    return {method["name"]: method for method in result.record["methods"]}


@pytest.mark.parametrize("options", [{}, {"strategy": "ridge"}, {"strategy": "robust"}, {"preset": "paper"}])
def test_held_out_labels_change_no_prediction(options):
    graph = with_split(random_graph(0, nodes=400), seed=0)
    scrambled = np.where(graph.split == Split.TRAIN, graph.labels, np.roll(graph.labels, 1))
    first, second = (
        umbel.simulate(each, sites=3, partition="louvain", **options)
        for each in (graph, replace(graph, labels=scrambled))
    )
    assert first.accuracy_at_sites > second.accuracy_at_sites + 0.2
    np.testing.assert_equal(first.predictions, second.predictions)


def test_the_default_beats_spear_and_working_alone_and_is_calibrated():
    ours, paper, alone = scores(umbel.simulate()).values()
    assert ours["accuracy_at_sites"] > max(paper["accuracy_at_sites"] + 0.1, alone["accuracy_at_sites"])
    assert 0.7 < ours["accuracy_full_graph"] < 0.97  # The demo is not trivial.
    assert ours["calibration_error_at_sites"] < 0.06


@pytest.mark.parametrize("most_nodes", [0, sample.WHOLE_NODES])
def test_edges_between_unlike_nodes_help(most_nodes, monkeypatch):
    monkeypatch.setattr(sample, "WHOLE_NODES", most_nodes)
    arrays = synthetic_arrays(2000, 10_000, 40, 4, signal=1.2)
    y, rng = arrays["y"], np.random.default_rng(0)
    source = arrays["edge_index"][0]
    target = [rng.choice(np.flatnonzero(y == (label + 2) % 4)) for label in y[source]]
    linked, bare = (
        umbel.simulate(
            from_arrays(arrays | {"edge_index": edges}, "g", as_stored=False), sites=2, compare=False
        )
        for edges in (np.stack([source, target]), np.empty((2, 0), int))
    )
    assert linked.accuracy_at_sites > bare.accuracy_at_sites + 0.1
    assert linked.accuracy_full_graph > bare.accuracy_full_graph + 0.05


ODD_SITES = {
    "no labels": lambda g: replace(g, labels=np.full_like(g.labels, -1)),
    "one class": lambda g: replace(g, labels=np.where(g.labels == 0, 0, -1)),
    "one label": lambda g: replace(g, labels=np.where(np.arange(g.num_nodes) == 0, g.labels, -1)),
    "no edges": lambda g: replace(g, adjacency=sparse.csr_array(g.adjacency.shape, dtype=np.float32)),
    "one node": lambda g: g.subgraph(np.array([5])),
    "two nodes": lambda g: g.subgraph(np.array([5, 6])),
    "empty features": lambda g: replace(g, features=g.features * np.float32(0)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("odd", ODD_SITES)
@pytest.mark.parametrize("strategy", ["spear", "ridge", "robust"])
@pytest.mark.parametrize("seed", [0, 1])
def test_odd_sites_get_real_probabilities(odd, strategy, seed):
    graph = random_graph(seed, nodes=300)
    site = ODD_SITES[odd](graph.subgraph(np.arange(100)))
    parts = {"a": site, "b": graph.subgraph(np.arange(100, 300))}
    uploads = [
        umbel.summarize(part, site=name, strategy=strategy, share_extras=True) for name, part in parts.items()
    ]
    for readout in ("adaptive", "cosine"):
        prediction = umbel.predict(umbel.aggregate(uploads, strategy=strategy), site, readout=readout)
        assert len(prediction.winners) == site.num_nodes
        assert ((prediction.confidence >= 0.25) & (prediction.confidence <= 1)).all()


@pytest.mark.filterwarnings("error")
def test_a_federation_with_one_class():
    graph = ODD_SITES["one class"](random_graph(0))
    result = umbel.simulate(graph, sites=2, min_class_count=1)
    assert set(result.predictions["prediction"]) == {"0"}


def test_the_gain_is_large_for_a_site_with_few_labels_and_nil_for_the_only_site():
    graph = from_arrays(synthetic_arrays(2000, 4000, 300, 5, signal=2.5), "g", as_stored=False)
    small, large = graph.subgraph(np.arange(40)), graph.subgraph(np.arange(40, 2000))
    uploads = [umbel.summarize(small, site="small"), umbel.summarize(large, site="large")]
    gain = umbel.predict(umbel.aggregate(uploads), small).gain
    assert gain.labels == 40
    assert gain.federated > gain.alone + 0.05
    lonely = umbel.predict(umbel.aggregate(uploads[:1]), small).gain  # Its own labels must not flatter it.
    assert lonely.federated == pytest.approx(lonely.alone, abs=0.05)


def test_cross_validation_finds_nothing_in_random_labels():
    excess = []
    for seed in range(30):
        site = from_arrays(
            synthetic_arrays(39, 5, 50, 5, signal=0, homophily=0, seed=seed), "g", as_stored=False
        )
        gain = umbel.predict(umbel.aggregate([umbel.summarize(site)]), site).gain
        excess += [gain.federated - gain.majority, gain.alone - gain.majority]
    assert np.mean(excess) < 0.02


def test_a_site_that_lacks_most_classes_learns_so_from_its_labels():
    graph = from_arrays(synthetic_arrays(3000, 3000, 100, 8, signal=1.2), "g", as_stored=False)
    own = graph.subgraph(np.flatnonzero(graph.labels[:1500] < 2))
    shown = replace(own, labels=np.where(np.arange(own.num_nodes) < 200, own.labels, -1))
    model = umbel.aggregate([umbel.summarize(graph.subgraph(np.arange(1500, 3000)), site="others")])
    assert np.mean(umbel.predict(model, shown).winners[200:] < 2) > 0.9


@pytest.mark.parametrize(
    ("in_model", "among_labelled", "lacks"),
    [([500, 500], 0.01, True), ([500, 500], 0.99, False), ([500, 1], 0.01, False)],
    ids=["known cases only", "the model errs on the labels too", "the model knows one example"],
)
def test_only_a_model_that_can_know_overrules_a_sites_labels(in_model, among_labelled, lacks):
    labelled = np.tile([1 - among_labelled, among_labelled], (41, 1))
    unlabelled = np.tile([0.01, 0.99], (300, 1))
    assert lacks_a_class(np.array([40, 1]), np.array(in_model), labelled, unlabelled) == lacks
