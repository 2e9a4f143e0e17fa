from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays
from umbel.graph import Split
from umbel.readout.ranking import auc, average_precision
from umbel.simulation.gains import gain
from umbel.simulation.scoring import Labelling


def graph_of(classes, nodes=600):
    return from_arrays(synthetic_arrays(nodes, 3 * nodes, 8, classes), "small", as_stored=False)


@pytest.mark.parametrize("seed", range(5))
def test_ranking_measures_equal_scikit_learns_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    positive = rng.random(200) < 0.2
    scores = (positive + rng.normal(size=200)).round(seed % 3)
    assert auc(positive, scores) == pytest.approx(roc_auc_score(positive, scores))
    assert average_precision(positive, scores) == pytest.approx(average_precision_score(positive, scores))


def test_auc_at_sites_is_the_weighted_mean_of_each_sites_own():
    graph = with_split(graph_of(2), 0)
    result = umbel.simulate(graph, sites=3, partition="random")
    found, test = result.predictions, graph.split == Split.TEST
    ones = np.where(found["prediction"] == "1", found["confidence"], 1 - found["confidence"])
    sites = [test & (found["site"] == site) for site in result.record["took_part"]]
    aucs = [roc_auc_score(graph.labels[nodes], ones[nodes]) for nodes in sites]
    expected = pytest.approx(np.average(aucs, weights=np.sum(sites, axis=1)), abs=1e-3)
    assert result.record["auc_at_sites"] == expected and result.record["gain"]["federated"] == expected


@pytest.mark.parametrize("classes", [2, 3])
def test_the_interval_covers_no_gain_about_95_times_in_100(classes):
    graph, rng, covered = graph_of(classes), np.random.default_rng(0), []

    def equally_good():
        wrong = rng.random(600) < 0.3
        return Labelling((graph.labels + wrong) % classes, rng.uniform(0.5, 1, 600))

    for _ in range(400):
        found = gain(graph, equally_good(), equally_good(), np.array_split(np.arange(600), 3))
        covered.append(found["low"] < 0 < found["high"])
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("nodes", [1, 5, 300])
def test_one_test_node_makes_no_clear_difference(nodes):
    graph = graph_of(3)
    right = Labelling(graph.labels, np.ones(600))
    one_wrong = replace(right, winners=graph.labels + (np.arange(600) == 0))
    assert gain(graph, right, one_wrong, [np.arange(nodes)])["low"] < 0


def test_train_share_sets_the_split_unless_the_graph_has_one():
    sites = umbel.simulate(graph_of(3), train_share=0.5, compare=False).record["sites"]
    assert sum(sum(site["labels"].values()) for site in sites) == 300
    assert sum(site["test_nodes"] for site in sites) == 150
    with pytest.raises(umbel.UmbelError, match="a split of its own"):
        umbel.simulate(with_split(graph_of(3), 0), train_share=0.5)
