"""Embeddings smoothed along the graph's edges, and along added edges between similar nodes."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse

from umbel.graph import FeatureSpace, Graph
from umbel.graph.propagation import Walk
from umbel.llm_service.progress import heartbeat

Depth = tuple[float, int]  # α and T, as in `umbel.graph.propagation`.
DEEP, LIGHT, NONE = (0.9, 10), (0.6, 2), (0.0, 0)

SIMILAR_NODES = 5
SIMILARITY_WEIGHT = 0.15  # Of an added edge; a real one has 1.
DENSE_ABOVE = 25  # The mean degree at which added edges would carry too little weight to matter.
LEAF = 4096


class Smoother:
    def __init__(self, features: np.ndarray, adjacency: sparse.csr_array) -> None:
        self.mean = features.mean(axis=0, dtype=float).astype(np.float32)
        if adjacency.nnz < DENSE_ABOVE * len(features):  # They reach small components and isolated nodes.
            adjacency = adjacency + SIMILARITY_WEIGHT * similarity_edges(unit_rows(features - self.mean))
        blank, space = np.zeros(len(features), np.int8), FeatureSpace(features.shape[1])
        self.walk = Walk(Graph(features, adjacency, blank, (), blank, blank, space, as_stored=True))

    @heartbeat("Smoothing the embeddings")
    def __call__(self, features: np.ndarray, depth: Depth) -> np.ndarray:
        """Unit rows. Centring removes what all texts share, which would otherwise dominate every cosine."""
        return unit_rows(self.walk.smooth(unit_rows(features - self.mean), *depth))


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale the rows to unit length, in place."""
    matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None].clip(1e-12)
    return matrix


def leaves(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of like rows, of `LEAF` at most, from a random projection tree."""
    rng, groups = np.random.default_rng(0), [np.arange(len(rows))]
    while groups:
        if len(group := groups.pop()) <= LEAF:
            yield group
            continue
        members = rows[group]
        direction = members.T @ (members @ rng.standard_normal(rows.shape[1], np.float32))
        groups += np.array_split(group[np.argsort(members @ direction)], 2)


@heartbeat("Linking like nodes")
def similarity_edges(rows: np.ndarray) -> sparse.csr_array:
    """Join each node to its nearest, searching only its leaf to stay linear."""
    sources, targets = [], []
    for group in leaves(rows):
        members = rows[group]
        cosines = (torch.from_numpy(members) @ torch.from_numpy(members).T).fill_diagonal_(-2)
        nearest = cosines.topk(min(SIMILAR_NODES, len(group) - 1))
        source, rank = np.nonzero(nearest.values.numpy() > 0)
        sources.append(group[source])
        targets.append(group[nearest.indices.numpy()[source, rank]])
    ends = np.concatenate(sources).astype(np.int32), np.concatenate(targets).astype(np.int32)
    edges = sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), shape=(len(rows), len(rows)))
    return edges + edges.T
