"""Smoothing along edges, applied to thin matrices.

SPEAR smooths features: H₀ = X̂, Hₜ₊₁ = (1 − α) X̂ + α P Hₜ, with P = D⁻¹(A + I). That is a linear
map, H = S X̂, so H W = S (X̂ W) and Yᵀ H = (Sᵀ Y)ᵀ X̂. Both sides need a column per class and not
one per feature, and H is never built.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from umbel.graph.graph import Graph
from umbel.graph.threads import WORTH_A_THREAD, run_blocks

ROWS_IN_CACHE = 4096


class Walk:
    """The random walk P = D⁻¹(A + I) on a graph."""

    def __init__(self, graph: Graph) -> None:
        self._adjacency = adjacency = graph.adjacency
        self._symmetric = not graph.as_stored
        degree = adjacency.indptr[1:] - adjacency.indptr[:-1] if self._symmetric else adjacency.sum(axis=1)
        self.degree = degree.astype(np.float32)[:, None]
        self._share = 1 / (self.degree + 1)

    def smooth(self, values: np.ndarray, alpha: float, hops: int) -> np.ndarray:
        """S @ values."""
        smoothed, weight = values, alpha * self._share
        for _ in range(hops):
            smoothed = self._step(smoothed, weight, 1 - alpha, values)
        return smoothed

    def smooth_transposed(self, values: np.ndarray, alpha: float, hops: int) -> np.ndarray:
        """Sᵀ @ values. S is a polynomial in P, so the same recurrence serves, with Pᵀ = (Aᵀ + I) D⁻¹."""
        smoothed, weight, kept = values, alpha * self._share, (1 - alpha) * values
        backwards = self._adjacency if self._symmetric else self._adjacency.T
        for _ in range(hops):
            sent = smoothed * weight
            smoothed = backwards @ sent
            smoothed += sent
            smoothed += kept
        return smoothed

    def smooth_symmetric(self, values: np.ndarray, alpha: float, hops: int) -> np.ndarray:
        """The same with D^-½ (A + I) D^-½ in place of P, which gives hubs less say over their neighbours."""
        root = np.sqrt(self._share)
        smoothed = self.smooth(values * root, alpha, hops)
        smoothed /= root
        return smoothed

    def neighbourhood(self, values: np.ndarray) -> np.ndarray:
        """The neighbours' mean, scaled up a little where it averages many and so is less noisy."""
        return self._step(values, self.neighbourhood_weight, 0, values, loop=False)

    def neighbourhood_transposed(self, values: np.ndarray) -> np.ndarray:
        sent = values * self.neighbourhood_weight
        if not self._symmetric:
            return self._adjacency.T @ sent
        return self._step(sent, np.ones_like(self.degree), 0, sent, loop=False)

    @cached_property
    def neighbourhood_weight(self) -> np.ndarray:
        degree = np.maximum(self.degree, 1)
        return degree**-0.75 / np.mean(degree**0.25)

    def neighbour_mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over each node's neighbours, without the node itself; zero where it has none."""
        weight = 1 / np.maximum(self.degree, 1)
        return self._step(values, weight, 0, values, loop=False)

    def _step(
        self, current: np.ndarray, weight: np.ndarray, restart: float, start: np.ndarray, *, loop: bool = True
    ) -> np.ndarray:
        """weight · (A + I) current + restart · start, a block of rows at a time while they are in cache."""
        current = np.ascontiguousarray(current)
        result = np.empty_like(current)
        work = self._adjacency.nnz * current.shape[1]
        blocks = self._blocks if work > WORTH_A_THREAD else [(slice(None), self._adjacency)]

        def fill(block: int) -> None:
            rows, adjacency = blocks[block]
            total = adjacency @ current
            if loop:
                total += current[rows]
            total *= weight[rows]
            np.add(total, restart * start[rows], out=result[rows])

        run_blocks(fill, len(blocks), work)
        return result

    @cached_property
    def _blocks(self) -> list[tuple[slice, sparse.csr_array]]:
        return row_blocks(self._adjacency, ROWS_IN_CACHE)


def row_blocks(matrix: sparse.csr_array, rows: int) -> list[tuple[slice, sparse.csr_array]]:
    """Cut a matrix into blocks of rows that share its memory."""
    blocks = []
    for first, last in pairwise([*range(0, matrix.shape[0], rows), matrix.shape[0]]):
        # The constructor would copy a view of a much larger array, so fill an empty matrix.
        block = sparse.csr_array((last - first, matrix.shape[1]), dtype=matrix.dtype)
        cells = slice(matrix.indptr[first], matrix.indptr[last])
        block.data, block.indices = matrix.data[cells], matrix.indices[cells]
        block.indptr = matrix.indptr[first : last + 1] - cells.start
        blocks.append((slice(first, last), block))
    return blocks
