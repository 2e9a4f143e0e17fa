"""X̂, the features with rows of unit length, without a copy: the scaling goes on the thin side."""

import numpy as np
from scipy import sparse

from umbel.graph.features import Matrix
from umbel.graph.products import product, squared_lengths, transposed_product
from umbel.graph.threads import in_row_blocks, one_blas_thread

SHORTEST = 1e-17  # A shorter row counts as zero, since float32 would lose the digits of its square.


class UnitRows:
    def __init__(self, features: Matrix) -> None:
        self.features = features
        squares = squared_lengths(features)
        if squares.max(initial=0) == np.inf:  # float32 cannot hold these squares.
            squares = squared_lengths(features.astype(np.float64))
        squares[squares < SHORTEST**2] = np.inf
        self.scale = (1 / np.sqrt(squares)).astype(np.float32, copy=False)[:, None]

    def times(self, weights: np.ndarray) -> np.ndarray:
        """X̂ @ weights: (F, K) to (N, K)."""
        scores = product(self.features, weights)
        scores *= self.scale
        return scores

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """weightsᵀ @ X̂: (N, K) to (K, F)."""
        return transposed_product(self.features, weights * self.scale).T

    def rows(self, nodes: np.ndarray | slice = slice(None)) -> Matrix:
        """These rows of X̂, as a new matrix."""
        chosen = self.features[nodes]
        if isinstance(chosen, np.ndarray):
            return chosen * self.scale[nodes]
        data = chosen.data * np.repeat(self.scale[nodes, 0], np.diff(chosen.indptr))
        return sparse.csr_array((data, chosen.indices, chosen.indptr), shape=chosen.shape)


def unit_rows_times(features: Matrix, weights: np.ndarray) -> np.ndarray:
    """X̂ @ weights. Dense rows are measured and multiplied a block at a time, so that they are read only once."""
    if not isinstance(features, np.ndarray):
        return UnitRows(features).times(weights)
    scores = np.empty((len(features), weights.shape[1]), np.float32)

    def fill(rows: slice) -> None:
        np.multiply(features[rows] @ weights, UnitRows(features[rows]).scale, out=scores[rows])

    with one_blas_thread():
        in_row_blocks(fill, features.shape, features.size)
    return scores
