"""Graph convolutions. Each updates its targets from its sources, along (2, E) edges from source to target."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

HEADS = 4


class Gcn(nn.Module):
    """W Σⱼ aᵢⱼ xⱼ + b (Kipf and Welling 2017). The sampler supplies the normalised weights a."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = _glorot(inputs, outputs), nn.Parameter(torch.zeros(outputs))

    def forward(self, sources: Tensor, targets: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
        messages = weights[:, None] * (sources @ self.weight).index_select(0, edges[0])
        return _sums(messages, edges[1], len(targets)) + self.bias


class Sage(nn.Module):
    """W₁ xᵢ + W₂ meanⱼ xⱼ + b (Hamilton, Ying and Leskovec 2017)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own, self.others = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs, bias=False)

    def forward(self, sources: Tensor, targets: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
        sums = _sums(self.others(sources).index_select(0, edges[0]), edges[1], len(targets))
        return self.own(targets) + sums / edges[1].bincount(minlength=len(targets)).clamp(min=1)[:, None]


class Gat(nn.Module):
    """Σⱼ softmaxⱼ(leaky_relu(u·W xⱼ + v·W xᵢ)) W xⱼ + b, for each head (Veličković et al. 2018).

    The heads are joined if they divide the width, and otherwise averaged.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.joined = outputs % HEADS == 0
        width = outputs // HEADS if self.joined else outputs
        self.weight, self.bias = _glorot(inputs, HEADS * width), nn.Parameter(torch.zeros(outputs))
        self.of_source, self.of_target = _glorot(HEADS, width), _glorot(HEADS, width)

    def forward(self, sources: Tensor, targets: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
        source, target = edges
        sources, targets = ((x @ self.weight).unflatten(1, (HEADS, -1)) for x in (sources, targets))
        by_source, by_target = (sources * self.of_source).sum(2), (targets * self.of_target).sum(2)
        logits = leaky_relu(by_source.index_select(0, source) + by_target.index_select(0, target), 0.2)
        highest = torch.zeros_like(by_target).scatter_reduce(
            0, target[:, None].expand_as(logits), logits.detach(), "amax", include_self=False
        )
        attention = (logits - highest[target]).exp()[..., None]
        heads = _sums(attention * sources.index_select(0, source), target, len(targets))
        heads = heads / _sums(attention, target, len(targets)).clamp(min=1e-6)
        return (heads.flatten(1) if self.joined else heads.mean(1)) + self.bias


CONVOLUTIONS = {"gcn": Gcn, "sage": Sage, "gat": Gat}


def _glorot(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))


def _sums(messages: Tensor, targets: Tensor, size: int) -> Tensor:
    return messages.new_zeros(size, *messages.shape[1:]).index_add(0, targets, messages)
