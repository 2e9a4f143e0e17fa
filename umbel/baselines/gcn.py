"""The two-layer GCN that every trained baseline uses (Kipf and Welling, arXiv 1609.02907).

    Z = Â dropout(relu(Â X̂ W₁ + b₁)) W₂ + b₂,  with Â = D^(-1/2) (A + I) D^(-1/2)

Weights and the optimizer's moments are plain arrays, so they travel and persist as they are. Sparse features
stay sparse, because a slow baseline would flatter every comparison with it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from umbel.errors import needs_extra
from umbel.graph import UNLABELLED, Graph
from umbel.graph.unit_rows import UnitRows

with needs_extra("gnn"):
    import torch
    from torch import Tensor
    from torch.optim.adam import adam
    from torch.optim.sgd import sgd

DENSE_FROM = 0.05  # Above this share of non-zero cells, a dense product is the faster one.
Optimizer = Literal["adam", "sgd"]
Arrays = dict[str, np.ndarray]
Penalty = Callable[[Mapping[str, Tensor], Tensor], Tensor]  # Of the weights and the hidden layer.


@dataclass(frozen=True)
class Schedule:
    epochs: int
    rate: float
    decay: float
    dropout: float
    optimizer: Optimizer


def initial_weights(width: int, hidden: int, classes: int, seed: int) -> Arrays:
    """Glorot's uniform weights, and zero biases."""
    rng, weights = np.random.default_rng(seed), {}
    for layer, shape in (1, (width, hidden)), (2, (hidden, classes)):
        weights[f"weight{layer}"] = (rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))).astype(np.float32)
        weights[f"bias{layer}"] = np.zeros(shape[1], np.float32)
    return weights


class Gcn:
    """The network on one graph. It learns from every label that the graph has."""

    def __init__(self, graph: Graph) -> None:
        looped = graph.adjacency + sparse.eye_array(graph.num_nodes, dtype=np.float32)
        scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
        self.adjacency = sparse.csr_array(scale @ looped @ scale)
        self.features = UnitRows(graph.features).rows()
        if isinstance(self.features, sparse.csr_array) and self.features.nnz > DENSE_FROM * np.prod(
            self.features.shape
        ):
            self.features = self.features.toarray()
        self.nodes = np.flatnonzero(graph.labels != UNLABELLED)
        self.labels = graph.labels[self.nodes].astype(np.int64)
        self._to_labelled = self.adjacency[self.nodes]  # The loss needs only these rows of the last layer.

    def outputs(self, weights: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Every node's hidden layer and logits."""
        tensors = {name: torch.tensor(values) for name, values in weights.items()}
        hidden = self._hidden(tensors)
        return hidden.numpy(), _last_layer(self.adjacency, hidden, tensors).numpy()

    def fit(
        self,
        weights: Mapping[str, np.ndarray],
        schedule: Schedule,
        rng: np.random.Generator,
        moments: Arrays,
        penalty: Penalty | None = None,
    ) -> Arrays:
        """New weights, after full-batch steps. The optimizer keeps its state in `moments`, which may start empty."""
        tensors = {name: torch.tensor(values, requires_grad=True) for name, values in weights.items()}
        for _ in range(schedule.epochs if len(self.nodes) else 0):
            hidden = self._hidden(tensors)
            kept = (rng.random(tuple(hidden.shape), np.float32) >= schedule.dropout) / np.float32(
                1 - schedule.dropout
            )
            logits = _last_layer(self._to_labelled, hidden * torch.from_numpy(kept), tensors)
            loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(self.labels))
            _step(tensors, loss + penalty(tensors, hidden) if penalty else loss, schedule, moments)
        return {name: tensor.detach().numpy() for name, tensor in tensors.items()}

    def _hidden(self, weights: Mapping[str, Tensor]) -> Tensor:
        projected = _Product.apply(self.features, weights["weight1"])
        return (_Product.apply(self.adjacency, projected) + weights["bias1"]).relu()


def _last_layer(adjacency: sparse.csr_array, hidden: Tensor, weights: Mapping[str, Tensor]) -> Tensor:
    return _Product.apply(adjacency, hidden @ weights["weight2"]) + weights["bias2"]


def _step(weights: Mapping[str, Tensor], loss: Tensor, schedule: Schedule, moments: Arrays) -> None:
    def state(kind: str) -> list[Tensor]:
        for name, tensor in weights.items():
            if f"{kind}/{name}" not in moments:
                moments[f"{kind}/{name}"] = np.zeros(1 if kind == "steps" else tensor.shape, np.float32)
        return [torch.from_numpy(moments[f"{kind}/{name}"]) for name in weights]

    tensors = list(weights.values())
    gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, tensors)]
    shared = {"lr": schedule.rate, "weight_decay": schedule.decay, "maximize": False, "fused": True}
    with torch.no_grad():
        if schedule.optimizer == "sgd":
            sgd(tensors, gradients, state("mean"), momentum=0.9, dampening=0, nesterov=False, **shared)
        else:
            usual = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
            adam(tensors, gradients, state("mean"), state("square"), [], state("steps"), **usual, **shared)


class _Product(torch.autograd.Function):
    """A constant matrix, sparse or dense, times a tensor. Unlike torch's, it never copies the transpose."""

    @staticmethod
    def forward(context: Any, matrix: Any, values: Tensor) -> Tensor:
        context.matrix = matrix
        return torch.from_numpy(matrix @ values.detach().numpy())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.matrix.T @ gradient.numpy())
