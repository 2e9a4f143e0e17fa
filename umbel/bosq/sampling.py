"""The part of a graph that one layer needs for some nodes, with neighbours sampled if asked."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from umbel.bosq.network import Network
from umbel.bosq.task import Relation

Nodes = Mapping[str, np.ndarray]  # By kind: distinct positions.


@dataclass(frozen=True, eq=False)
class Block:
    """One layer's messages. Of each kind, the first `outputs[kind]` inputs are the nodes that it updates."""

    inputs: Nodes
    outputs: Mapping[str, int]
    edges: Mapping[Relation, torch.Tensor]  # (2, E) positions among the inputs
    weights: Mapping[Relation, torch.Tensor]  # (E,) GCN's normalisation, unbiased under sampling


class Sampler:
    def __init__(self, network: Network, fanout: int | None, self_loops: bool, device: str) -> None:
        self.network, self.fanout, self.self_loops, self.device = network, fanout, self_loops, device
        self.rng = np.random.default_rng(0)
        # One over the root of each node's degree, as a speaker and as a listener.
        self.scales = {
            relation: tuple(
                (np.asarray(links.sum(axis), np.float32) + self_loops).clip(1) ** -0.5 for axis in (0, 1)
            )
            for relation, links in network.links.items()
        }

    def blocks(self, seeds: np.ndarray, layers: int) -> list[Block]:
        """From the first layer to the last, which updates the entities `seeds`."""
        blocks = [self.block({self.network.entity: seeds})]
        while len(blocks) < layers:
            blocks.insert(0, self.block(blocks[0].inputs))
        return blocks

    def block(self, outputs: Nodes) -> Block:
        inputs, edges, weights = dict(outputs), {}, {}
        for relation, links in self.network.links.items():
            source_kind, _, target_kind = relation
            if (targets := outputs.get(target_kind)) is None:
                continue
            sources, rows, stands_for = self._neighbours(links, targets)
            if self.self_loops:
                sources, rows = np.r_[sources, targets], np.r_[rows, np.arange(len(targets))]
                stands_for = np.r_[stands_for, np.ones(len(targets), np.float32)]
            known = inputs.get(source_kind, sources[:0])
            inputs[source_kind], columns = _extended(known, sources, links.shape[1])
            speaker, listener = self.scales[relation]
            weight = stands_for * speaker[sources] * listener[targets][rows]
            edges[relation] = torch.as_tensor(np.stack([columns, rows]), device=self.device)
            weights[relation] = torch.as_tensor(weight, device=self.device)
        return Block(inputs, {kind: len(nodes) for kind, nodes in outputs.items()}, edges, weights)

    def _neighbours(self, links: sparse.csr_array, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each kept edge: its source, its target's place in `targets`, and how many edges it stands for."""
        first, degree = links.indptr[targets], links.indptr[targets + 1] - links.indptr[targets]
        kept = np.minimum(degree, self.fanout) if self.fanout else degree
        rows = np.repeat(np.arange(len(targets)), kept)
        rank = np.arange(len(rows)) - (np.cumsum(kept) - kept)[rows]
        # Systematic sampling: evenly spaced from a random start, so that no neighbour comes twice.
        start = self.rng.integers(degree.clip(1))[rows]
        cells = first[rows] + (rank * degree[rows] + start) // kept[rows]
        return links.indices[cells], rows, (links.data[cells] * degree[rows] / kept[rows]).astype(np.float32)


def _extended(known: np.ndarray, wanted: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """`known` followed by the nodes of `wanted` that it lacks, and each wanted node's place in that list."""
    is_new = np.zeros(size, bool)
    is_new[wanted] = True
    is_new[known] = False
    nodes = np.concatenate([known, np.flatnonzero(is_new)])
    place = np.empty(size, np.int64)
    place[nodes] = np.arange(len(nodes))
    return nodes, place[wanted]
