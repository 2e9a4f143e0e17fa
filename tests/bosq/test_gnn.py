import numpy as np
import pytest
import torch

from umbel.bosq import ExplainOptions, smoothing, training
from umbel.bosq.graphs import graph_task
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
    return task, network, Evidence.of_labels(task), options


def gcn(layer, x, links):
    looped = links + torch.eye(len(x))
    scale = looped.sum(1, keepdim=True) ** -0.5
    return scale * looped @ (scale * x) @ layer.weight + layer.bias


def sage(layer, x, links):
    return layer.own(x) + layer.others(links @ x / links.sum(1, keepdim=True).clamp(min=1))


def gat(layer, x, links):
    heads = []
    for rows, u, v in zip((x @ layer.weight).chunk(4, 1), layer.of_source, layer.of_target, strict=True):
        logits = torch.nn.functional.leaky_relu((rows @ v)[:, None] + rows @ u, 0.2)
        heads.append(logits.masked_fill(links + torch.eye(len(x)) == 0, -torch.inf).softmax(1) @ rows)
    return (torch.hstack(heads) if layer.joined else sum(heads) / 4) + layer.bias


@pytest.mark.parametrize("dense", [gcn, sage, gat])
def test_chunked_layers_equal_dense_ones_on_the_whole_graph(dense, monkeypatch):
    monkeypatch.setattr(training, "NODES_AT_ONCE", 70)
    task, network, labels, options = prepared(steps=5)
    shift = Shift(np.array([250, 3]), np.ones((2, 12), np.float32))
    fit = GnnLearner(task, network, dense.__name__, options).fit(
        Evidence(labels.nodes, labels.targets, labels.weights, shift)
    )
    x = network.features["node"] - network.features["node"].mean(axis=0)
    x[[3, 250]] += 1
    links = torch.from_numpy(next(iter(network.links.values())).toarray())
    first, second = fit.model.convolutions
    expected = dense(second, dense(first, torch.from_numpy(x), links).relu(), links)
    assert np.allclose(fit.outputs, expected.detach(), atol=1e-4)
    validation = fit.learner.validation
    losses = task.objective.losses(
        expected[validation], torch.from_numpy(task.objective.coded(task.targets[validation]))
    )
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
    right, wrong = (
        fit.weight_hypergradient(nodes, task.objective.coded((task.targets[nodes] + slip) % 3))
        for slip in (0, 1)
    )
    assert right.mean() < wrong.mean()


def test_similar_nodes_are_found_across_leaves(monkeypatch):
    monkeypatch.setattr(smoothing, "LEAF", 100)
    arrays = synthetic_arrays(1000, 0, 20, 5, signal=10)
    sources, targets = smoothing.similarity_edges(smoothing.unit_rows(arrays["x"])).nonzero()
    assert len(set(sources)) == 1000
    assert (sources != targets).all()
    assert np.mean(arrays["y"][sources] == arrays["y"][targets]) > 0.95
