"""X̂, the features with rows of unit length, without a copy: the scaling goes on the thin side."""

import numpy as np
from scipy import sparse

from umbel.graph.features import Matrix


class UnitRows:
    def __init__(self, features: Matrix) -> None:
        self.features = features
        with np.errstate(over="ignore"):
            squares = squared_lengths(features)
        if squares.max(initial=0) > 1e30 or 0 < squares.min(initial=1, where=squares > 0) < 1e-30:
            squares = squared_lengths(features.astype(np.float64))  # float32 cannot hold these squares.
        self.scale = (1 / np.sqrt(np.where(squares > 0, squares, np.inf))).astype(np.float32)[:, None]

    def times(self, weights: np.ndarray) -> np.ndarray:
        """X̂ @ weights: (F, K) to (N, K)."""
        product = self.features @ weights
        product *= self.scale
        return product

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """weightsᵀ @ X̂: (N, K) to (K, F)."""
        weights = weights * self.scale
        if isinstance(self.features, np.ndarray):
            return weights.T @ self.features
        return (self.features.T @ weights).T

    def rows(self, nodes: np.ndarray | slice = slice(None)) -> Matrix:
        """These rows of X̂, as a new matrix."""
        chosen = self.features[nodes]
        if isinstance(chosen, np.ndarray):
            return chosen * self.scale[nodes]
        data = chosen.data * np.repeat(self.scale[nodes, 0], np.diff(chosen.indptr))
        return sparse.csr_array((data, chosen.indices, chosen.indptr), shape=chosen.shape)

    def column_statistics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each column of X̂: its mean, its variance, and the share of its cells that are not zero."""
        rows, (nodes, width) = self.rows(), self.features.shape
        if isinstance(rows, np.ndarray):
            filled, mean = np.count_nonzero(rows, axis=0) / nodes, rows.mean(axis=0)
            rows -= mean
            return mean, np.einsum("ij,ij->j", rows, rows) / nodes, filled
        mean, squares, filled = (
            np.bincount(rows.indices, cells, width) / nodes for cells in (rows.data, rows.data**2, None)
        )
        return mean, np.maximum(squares - mean**2, 0), filled


def squared_lengths(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return np.vecdot(matrix, matrix)
    squares = np.zeros(matrix.nnz + 1, matrix.dtype)  # The spare zero serves empty rows at the end.
    np.square(matrix.data, out=squares[:-1])
    starts = matrix.indptr[:-1]
    return np.where(matrix.indptr[1:] > starts, np.add.reduceat(squares, starts), 0)
