"""Smoothing along edges, applied to thin matrices.

SPEAR smooths features: H₀ = X̂, Hₜ₊₁ = (1 − α) X̂ + α P Hₜ, with P = D⁻¹(A + I). That is a linear
map, H = S X̂, so H W = S (X̂ W) and Yᵀ H = (Sᵀ Y)ᵀ X̂. Both sides need a column per class and not
one per feature, and H is never built.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from umbel.graph.graph import Graph
from umbel.graph.products import product, row_sums
from umbel.graph.recurrence import Step, horner, whole

T = TypeVar("T")


class Walk:
    """The random walk P = D⁻¹(A + I) on a graph."""

    def __init__(self, graph: Graph) -> None:
        self._adjacency, self._directed = graph.adjacency, graph.as_stored
        self.degree = row_sums(graph.adjacency)  # Weights and repeated edges count.
        self._share = 1 / (self.degree + 1)

    def smooth(self, values: np.ndarray, alpha: float, hops: int) -> np.ndarray:
        """S @ values."""
        step, weights = Step(self._adjacency, self._share, None, None), restarts(alpha, hops)
        values = np.ascontiguousarray(values)
        return whole(step, lambda hop, rows: weights[hop] * values[rows], hops, values.shape[1], values.dtype)

    def transposed_blocks(
        self,
        values: Callable[[float, slice], np.ndarray],
        columns: int,
        alpha: float,
        hops: int,
        use: Callable[[slice, np.ndarray], T],
    ) -> list[T]:
        """`use` each block of rows of Sᵀ Y, where `values` makes a multiple of some rows of Y. Pᵀ = (Aᵀ + I) D⁻¹."""
        step, weights = Step(self._adjacency, None, None, self._share, self._directed), restarts(alpha, hops)
        return horner(step, lambda hop, rows: values(weights[hop], rows), hops, columns, use)

    def neighbour_mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over each node's neighbours, without the node itself; zero where it has none."""
        total = product(self._adjacency, values)
        total /= np.where(self.degree > 0, self.degree, 1)
        return total


def restarts(alpha: float, hops: int) -> list[float]:
    """S as a weight for each power of P: a walk that goes on with probability α, as in personalised PageRank."""
    return [(1 - alpha) * alpha**hop for hop in range(hops)] + [alpha**hops]
