"""Smoothing along edges, applied to thin matrices.

SPEAR smooths features: H₀ = X̂, Hₜ₊₁ = (1 − α) X̂ + α P Hₜ, with P = D⁻¹(A + I). That is a linear
map, H = S X̂, so H W = S (X̂ W) and Yᵀ H = (Sᵀ Y)ᵀ X̂. Both sides need a column per class and not
one per feature, and H is never built.
"""

import numpy as np

from umbel.graph.graph import Graph
from umbel.graph.products import add_product, add_transposed_product, product, row_sums
from umbel.graph.threads import in_row_blocks


class Walk:
    """The random walk P = D⁻¹(A + I) on a graph."""

    def __init__(self, graph: Graph) -> None:
        self._adjacency = adjacency = graph.adjacency
        self.degree = row_sums(adjacency)  # Weights and repeated edges count.
        self._share = 1 / (self.degree + 1)

    def smooth(self, values: np.ndarray, alpha: float, hops: int) -> np.ndarray:
        """S @ values."""
        smoothed = values = np.ascontiguousarray(values)
        weight = alpha * self._share
        for _ in range(hops):
            smoothed = self._step(smoothed, weight, 1 - alpha, values)
        return smoothed

    def smooth_transposed(self, values: np.ndarray, alpha: float, hops: int) -> np.ndarray:
        """Sᵀ @ values. S is a polynomial in P, so the same recurrence serves, with Pᵀ = (Aᵀ + I) D⁻¹."""
        smoothed = values = np.ascontiguousarray(values)
        weight, kept = alpha * self._share, (1 - alpha) * values
        for _ in range(hops):
            sent = smoothed * weight
            smoothed = sent + kept
            add_transposed_product(self._adjacency, sent, smoothed)
        return smoothed

    def neighbour_mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over each node's neighbours, without the node itself; zero where it has none."""
        total = product(self._adjacency, values)
        total /= np.where(self.degree > 0, self.degree, 1)
        return total

    def _step(self, current: np.ndarray, weight: np.ndarray, restart: float, start: np.ndarray) -> np.ndarray:
        """weight · (A + I) current + restart · start, a block of rows at a time while they are in cache."""
        result = np.empty_like(current)

        def fill(rows: slice) -> None:
            block = result[rows]
            block[:] = current[rows]
            add_product(self._adjacency, current, block, rows.start)
            block *= weight[rows]
            block += restart * start[rows]

        in_row_blocks(fill, result.shape, (len(self._adjacency.data) + len(result)) * result.shape[1])
        return result
