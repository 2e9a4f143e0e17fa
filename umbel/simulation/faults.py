"""What a simulation can do to its sites: damage their data, or have them lie."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from umbel.graph import Graph, adjacency_from_edges
from umbel.graph.unit_rows import UnitRows
from umbel.summary import Summary

INFLATION = 1000


@dataclass(frozen=True)
class Attack:
    """A site that lies within what the server can check: its prototypes keep their lengths."""

    kinds: tuple[str, ...]
    classes: tuple[str, ...]
    seed: int

    def __call__(self, summary: Summary) -> Summary:
        if "flip" in self.kinds:  # All attackers name each class as the next, so they back one another up.
            following = dict(zip(self.classes, [*self.classes[1:], self.classes[0]], strict=True))
            summary = replace(summary, classes=tuple(following[name] for name in summary.classes))
        if "random" in self.kinds:
            noise = np.random.default_rng(self.seed).standard_normal(summary.prototypes.shape, np.float32)
            lengths = np.linalg.norm(summary.prototypes, axis=1, keepdims=True)
            summary = replace(summary, prototypes=UnitRows(noise).rows() * lengths)
        if "inflate" in self.kinds:
            summary = replace(summary, counts=summary.counts * INFLATION)
        return summary


def rewire_edges(graph: Graph, share: float, rng: np.random.Generator) -> Graph:
    """Point a share of the edges at random nodes."""
    edges = (graph.adjacency if graph.as_stored else sparse.triu(graph.adjacency)).tocoo()
    target = np.where(rng.random(edges.nnz) < share, rng.integers(graph.num_nodes, size=edges.nnz), edges.col)
    weights = edges.data if (edges.data != 1).any() else None
    adjacency = adjacency_from_edges(
        edges.row, target, graph.num_nodes, as_stored=graph.as_stored, weights=weights
    )
    return replace(graph, adjacency=adjacency)


def erase_features(graph: Graph, share: float, rng: np.random.Generator) -> Graph:
    """Set a share of the feature cells to zero."""
    features = graph.features.copy()
    cells = features if isinstance(features, np.ndarray) else features.data
    cells[rng.random(cells.shape, np.float32) < share] = 0
    return replace(graph, features=features, words=None)
