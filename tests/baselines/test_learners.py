from dataclasses import replace

import numpy as np
import pytest

import umbel
from umbel.baselines.learners import find_learner
from umbel.datasets.arrays import from_arrays
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays
from umbel.graph import Split
from umbel.settings import Settings
from umbel.simulation.scenario import Scenario
from umbel.simulation.unfederated import label_alone, label_pooled


@pytest.mark.parametrize("label", [label_alone, label_pooled])
@pytest.mark.parametrize("name", ["umbel", "trees", "mlp", "gcn"])
def test_a_learner_learns_and_never_sees_a_test_label(name, label):
    graph = with_split(from_arrays(synthetic_arrays(600, 2400, 12, 3, signal=3), "small", as_stored=False), 0)
    test, settings = graph.split == Split.TEST, Settings.parse({"sites": 2, "partition": "random"})
    learner = find_learner(name, "epochs=40" if name in ("mlp", "gcn") else "")
    first, second = (
        label(Scenario.draw(replace(graph, labels=labels), settings), learner)
        for labels in (graph.labels, (graph.labels + test) % 3)
    )
    assert np.mean(first.winners[test] == graph.labels[test]) > 0.7
    assert np.array_equal(first.confidence, second.confidence)


def test_trees_find_a_class_that_only_neighbours_show_and_an_mlp_cannot(tmp_path):
    rng = np.random.default_rng(0)
    x, ring = rng.normal(size=(2000, 3)).astype(np.float32), np.arange(2000)
    y = (np.roll(x[:, 0], 1) + np.roll(x[:, 0], -1) > 1.5).astype(int)
    np.savez(tmp_path / "ring.npz", x=x, y=y, edge_index=[ring, np.roll(ring, 1)])
    methods = {"trees": {"pooled": "trees"}, "mlp": {"pooled": "mlp", "params": {"epochs": 40}}}
    grid = {
        "graphs": [str(tmp_path / "ring.npz")],
        "seeds": [0],
        "settings": {"partition": "random", "sites": 2},
    }
    trees, mlp = umbel.benchmark(grid | {"methods": methods}).runs
    assert trees["auc_at_sites"] > 0.95 and trees["average_precision_at_sites"] > 0.8
    assert mlp["auc_at_sites"] < 0.6 and "traffic" not in trees
