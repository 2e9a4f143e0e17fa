import numpy as np
import pytest
import torch
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from umbel.bosq import ExplainOptions, smoothing, training
from umbel.bosq.graphs import graph_task
from umbel.bosq.guesses import labelled_examples
from umbel.bosq.learner import Evidence
from umbel.bosq.network import Network, Shift
from umbel.bosq.sampling import Sampler
from umbel.bosq.training import GnnLearner
from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays
from umbel.graph import Split


def prepared(nodes=300, **options):
    options = ExplainOptions(budget=0, device="cpu", hidden=16, **options)
    graph = from_arrays(synthetic_arrays(nodes, 6 * nodes, 12, 3), "blocks", as_stored=False)
    task = graph_task(graph, options)
    network = Network.encode(task, None)
    return task, network, labelled_examples(task, network, None), options


@pytest.mark.parametrize("name", ["gcn", "sage", "gat"])
def test_chunked_layers_equal_pyg_on_the_whole_graph(name, monkeypatch):
    monkeypatch.setattr(training, "NODES_AT_ONCE", 70)
    task, network, labels, options = prepared(steps=5)
    shift = Shift(np.array([250, 3]), np.ones((2, 12), np.float32))
    fit = GnnLearner(task, network, name, options).fit(
        Evidence(labels.nodes, labels.targets, labels.weights, shift)
    )
    layers = {
        "gcn": [GCNConv(12, 16), GCNConv(16, 3)],
        "sage": [SAGEConv(12, 16), SAGEConv(16, 3)],
        "gat": [GATConv(12, 4, heads=4), GATConv(16, 3, heads=4, concat=False)],
    }[name]
    for ours, theirs in zip(fit.model.convolutions, layers, strict=True):
        theirs.load_state_dict(ours.state_dict())
    x = network.features["node"] - network.features["node"].mean(axis=0)
    x[[3, 250]] += 1
    edges = torch.from_numpy(np.stack(next(iter(network.links.values())).nonzero())).long()
    expected = layers[1](layers[0](torch.from_numpy(x), edges).relu(), edges)
    assert np.allclose(fit.outputs, expected.detach(), atol=1e-4)
    validation = fit.learner.validation
    losses = task.objective.losses(expected[validation], torch.from_numpy(task.targets[validation]))
    assert torch.allclose(fit.validation.losses(fit.model), losses, atol=1e-4)


def test_sampling_is_bounded_and_unbiased():
    _, network, _, _ = prepared()
    nodes, (relation,) = np.arange(20), network.links

    def matrix(sampler):
        block, dense = sampler.block({"node": nodes}), np.zeros((20, 300))
        sources, targets = block.edges[relation].numpy()
        np.add.at(dense, (targets, block.inputs["node"][sources]), block.weights[relation].numpy())
        return dense

    sampler = Sampler(network, 3, False, "cpu")
    draws = np.array([matrix(sampler) for _ in range(1000)])
    assert (np.count_nonzero(draws, axis=2) == 3).all()
    assert np.allclose(draws.mean(axis=0), matrix(Sampler(network, None, False, "cpu")), atol=0.025)


def test_sampled_batches_learn_as_well_as_the_whole_graph():
    scores = []
    for sampling in [{}, {"fanout": 6, "batch_size": 32}]:
        task, network, labels, options = prepared(900, steps=60, **sampling)
        test = task.labelled(Split.TEST)
        outputs = GnnLearner(task, network, "gcn", options).fit(labels).outputs
        scores.append(np.mean(outputs[test].argmax(axis=1) == task.targets[test]))
    assert scores[0] > 0.9
    assert scores[1] > scores[0] - 0.05


def test_the_hypergradient_tells_right_verdicts_from_wrong_ones():
    task, network, labels, options = prepared()
    fit, nodes = GnnLearner(task, network, "gcn", options).fit(labels), task.labelled(Split.TEST)
    right, wrong = (fit.weight_hypergradient(nodes, (task.targets[nodes] + slip) % 3) for slip in (0, 1))
    assert right.mean() < wrong.mean()


def test_similar_nodes_are_found_across_leaves(monkeypatch):
    monkeypatch.setattr(smoothing, "LEAF", 100)
    arrays = synthetic_arrays(1000, 0, 20, 5, signal=10)
    sources, targets = smoothing.similarity_edges(smoothing.unit_rows(arrays["x"])).nonzero()
    assert len(set(sources)) == 1000
    assert (sources != targets).all()
    assert np.mean(arrays["y"][sources] == arrays["y"][targets]) > 0.95
