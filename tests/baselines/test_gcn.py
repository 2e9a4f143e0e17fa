import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.nn import GCNConv

import umbel
from umbel.baselines.gcn import Gcn, Schedule, initial_weights
from umbel.datasets.arrays import from_arrays
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("density", [0.03, 1])
def test_training_equals_pyg_with_torch_optim_even_when_stopped_and_resumed(optimizer, density):
    arrays = synthetic_arrays(80, 200, 100, 3)
    arrays["x"] *= np.random.default_rng(0).random(arrays["x"].shape) < density
    graph = with_split(from_arrays(arrays, "small", as_stored=False), 0).for_training()
    network, first, moments = Gcn(graph), initial_weights(100, 8, 3, 0), {}
    assert sparse.issparse(network.features) == (density < 1)
    weights, schedule = first, Schedule(3, 0.05, 1e-3, 0, optimizer)
    for _ in range(2):
        weights = network.fit(weights, schedule, np.random.default_rng(0), moments)

    layers = torch.nn.ModuleList([GCNConv(100, 8), GCNConv(8, 3)])
    for number, layer in enumerate(layers, start=1):
        layer.lin.weight.data = torch.tensor(first[f"weight{number}"].T.copy())
    x = torch.nn.functional.normalize(torch.tensor(arrays["x"]))
    edges, labels = (
        torch.tensor(np.stack(graph.adjacency.nonzero())).long(),
        torch.tensor(graph.labels).long(),
    )
    kind, extra = (torch.optim.Adam, {}) if optimizer == "adam" else (torch.optim.SGD, {"momentum": 0.9})
    steps = kind(layers.parameters(), lr=0.05, weight_decay=1e-3, **extra)
    for _ in range(7):  # The seventh pass gives the logits after six steps.
        steps.zero_grad()
        logits = layers[1](layers[0](x, edges).relu(), edges)
        torch.nn.functional.cross_entropy(logits, labels, ignore_index=-1).backward()
        steps.step()
    np.testing.assert_allclose(network.outputs(weights)[1], logits.detach(), atol=2e-4)


def test_the_centralised_gcn_reaches_its_published_accuracy_on_cora(real_data):
    result = umbel.simulate(real_data / "graphs" / "cora.npz", strategy="gcn", compare=False)
    assert result.accuracy_full_graph == pytest.approx(0.815, abs=0.02)
