"""N, the mean over a node's neighbours, which is the site model's one way to look along edges.

A neighbour counts as its edge's weight over the root of its own degree, so hubs have less say. A node
with no neighbours is its own mean. Each row of N sums to 1, so N leaves a constant as it is.
"""

import numpy as np
from scipy import sparse

from umbel.graph.features import Matrix
from umbel.graph.graph import Graph
from umbel.graph.products import product, transposed_product
from umbel.graph.recurrence import Step


class Neighbours:
    def __init__(self, graph: Graph) -> None:
        self._adjacency, self._symmetric = graph.adjacency, not graph.as_stored
        self.degree = graph.adjacency.indptr[1:] - graph.adjacency.indptr[:-1]
        self._say = np.maximum(self.degree, 1).astype(np.float32)[:, None] ** -0.5
        total = product(graph.adjacency, self._say)
        self._alone = (total == 0).astype(np.float32)
        self._share, self._any_alone = 1 / (total + self._alone), bool(self._alone.any())

    def mean(self, values: np.ndarray) -> np.ndarray:
        """N @ values."""
        total = product(self._adjacency, values * self._say)
        total *= self._share
        return total + self._alone * values if self._any_alone else total

    def mean_transposed(self, values: np.ndarray) -> np.ndarray:
        backwards = product if self._symmetric else transposed_product  # The first can use several cores.
        total = backwards(self._adjacency, values * self._share)
        total *= self._say
        return total + self._alone * values if self._any_alone else total

    @property
    def step(self) -> Step:
        return Step(self._adjacency, self._share, self._alone, self._say)

    def returns(self, nodes: np.ndarray) -> np.ndarray:
        """The diagonal of N² at these nodes, if edges run both ways: the chance that two steps lead back."""
        if 20 * len(nodes) > len(self.degree):
            around = product(self._adjacency, self._say * self._share)[nodes]
        else:
            around = product(self._adjacency[nodes], self._say * self._share)
        weight = self._adjacency.data[:1000].mean()  # Of the edge back, which is exact with no weights.
        return np.minimum(around * weight * self._say[nodes] * self._share[nodes], 1)[:, 0]

    def links(self, nodes: np.ndarray) -> sparse.csr_array:
        """These nodes' rows of N."""
        links = self._adjacency[nodes]
        links.data = (
            links.data * self._say[links.indices, 0] * self._share[nodes, 0].repeat(self.degree[nodes])
        )
        (alone,) = self._alone[nodes, 0].nonzero()
        if len(alone):
            ends = (alone.astype(links.indices.dtype), nodes[alone].astype(links.indices.dtype))
            links = links + sparse.csr_array((np.ones(len(alone), np.float32), ends), shape=links.shape)
        return links

    def rows(self, values: Matrix, nodes: np.ndarray, hops: int, scale: np.ndarray | None = None) -> Matrix:
        """These nodes' rows of Nʰ (scale · values), from their neighbourhoods alone."""
        if not hops:
            chosen = values[nodes]
            return chosen if scale is None else _scaled_rows(chosen, scale[nodes])
        links = self.links(nodes)
        if hops > 1:
            reached = np.zeros(len(self.degree), bool)
            reached[links.indices] = True
            values = self.rows(values, np.flatnonzero(reached), hops - 1, scale)
            positions = (reached.cumsum(dtype=links.indices.dtype) - 1)[links.indices]
            links = sparse.csr_array((links.data, positions, links.indptr), (len(nodes), values.shape[0]))
        elif scale is not None:
            links.data *= scale[links.indices, 0]
        return product(links, values) if isinstance(values, np.ndarray) else links @ values


def _scaled_rows(rows: Matrix, scale: np.ndarray) -> Matrix:
    if isinstance(rows, np.ndarray):
        return rows * scale
    rows.data *= scale[:, 0].repeat(np.diff(rows.indptr))
    return rows
