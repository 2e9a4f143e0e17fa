"""What a site's own labels say about its other nodes, with no help from the model."""

import numpy as np
from scipy import sparse

from umbel.graph import Matrix
from umbel.graph.products import transposed_product
from umbel.readout.own_labels import Fold, OwnLabels

LARGEST_BATCH = 1024  # Labels in one solve. More are split into batches, whose solutions are averaged,
MOST_BATCHES = 8  # up to this many.
OWN_RIDGE, NEIGHBOUR_RIDGE = 1.0, 0.1  # As multiples of a row's mean squared length.


class KernelRidge:
    """Ridge regression on some labelled rows, solved in the dual, so that a fold reuses the Gram matrix."""

    def __init__(self, rows: Matrix, strength: float) -> None:
        self._rows = rows
        gram = _dense(rows @ (_dense(rows) if rows.shape[0] * rows.shape[1] < 2**24 else rows).T).astype(
            float
        )
        self._mean = (np.ones(len(gram), np.float32) @ rows) / len(gram)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        self._gram = gram + (strength * gram.trace() / len(gram) + 1e-5) * np.eye(len(gram))

    def fit(self, kept: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights (F, C) and the intercept (C,), from the rows that `kept` marks."""
        dual, mean = np.zeros_like(targets), targets[kept].sum(axis=0) / max(kept.sum(), 1)
        dual[kept] = np.linalg.solve(self._gram[np.ix_(kept, kept)], targets[kept] - mean)
        weights = transposed_product(self._rows, dual) - np.outer(self._mean, dual.sum(axis=0))
        return weights, mean - self._mean @ weights


class PrimalRidge:
    """The same solution from an F × F system, for rows that outnumber their columns."""

    def __init__(self, rows: Matrix, strength: float) -> None:
        self._rows = _dense(rows).astype(float)
        self._mean = self._rows.mean(axis=0)
        self._rows -= self._mean
        scatter = self._rows.T @ self._rows
        self._scatter = scatter + (strength * scatter.trace() / len(self._rows) + 1e-5) * np.eye(len(scatter))

    def fit(self, kept: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, out = targets[kept].sum(axis=0) / max(kept.sum(), 1), self._rows[~kept]
        weights = np.linalg.solve(self._scatter - out.T @ out, self._rows[kept].T @ (targets[kept] - mean))
        return weights.astype(np.float32), (mean - self._mean @ weights).astype(np.float32)


def ridge_on(rows: Matrix, strength: float) -> KernelRidge | PrimalRidge:
    return (PrimalRidge if rows.shape[1] < rows.shape[0] else KernelRidge)(rows, strength)


class LocalEvidence:
    """Scores from the labels that a fold keeps. Each is (N, C), or (1, C) if all nodes share it."""

    def __init__(self, own: OwnLabels, weights: np.ndarray) -> None:
        """`weights` (F, 1) scale the feature columns."""
        self._own, self._weights = own, weights
        batches = -(-len(own.nodes) // LARGEST_BATCH)
        self._batches = [
            np.arange(first, len(own.nodes), batches) for first in range(min(batches, MOST_BATCHES))
        ]
        self._on_features, self._on_neighbours = [], []
        for nodes in (own.nodes[batch] for batch in self._batches):
            around = own.walk.neighbourhood_rows(own.rows, nodes)
            self._on_features.append(ridge_on(_scaled(own.rows.rows(nodes), weights), OWN_RIDGE))
            self._on_neighbours.append(ridge_on(_scaled(around, weights), NEIGHBOUR_RIDGE))

    def class_shares(self, fold: Fold) -> np.ndarray:
        counts = np.bincount(self._own.labels[fold.kept], minlength=len(fold.model.classes))
        return np.log(counts + 2 * self._own.model.shares + 0.1, dtype=np.float32)[None]

    def own_features(self, fold: Fold) -> np.ndarray:
        weights, intercept = self._fit(self._on_features, fold)
        return self._own.rows.times(weights) + intercept

    def neighbours_features(self, fold: Fold) -> np.ndarray:
        """Neighbours can reveal a node's class without sharing it, so this serves heterophily too."""
        weights, intercept = self._fit(self._on_neighbours, fold)
        return self._own.walk.neighbourhood(self._own.rows.times(weights)) + intercept

    def labels_nearby(self, fold: Fold) -> np.ndarray:
        return _shares(self._own.walk.smooth(self._own.one_hot(fold.kept), 0.9, 6), doubt=0.02)

    def labels_two_hops_away(self, fold: Fold) -> np.ndarray:
        """Nodes with a neighbour in common are often alike, even where neighbours are not."""
        walk = self._own.walk
        return _shares(
            walk.degree * walk.neighbour_mean(walk.neighbour_mean(self._own.one_hot(fold.kept))), doubt=1
        )

    def _fit(self, ridges: list[KernelRidge | PrimalRidge], fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        one_hot = np.eye(len(fold.model.classes), dtype=np.float32)
        fits = [
            ridge.fit(~np.isin(batch, fold.held_out), one_hot[self._own.labels[batch]])
            for ridge, batch in zip(ridges, self._batches, strict=True)
        ]
        weights, intercept = (np.add.reduce(parts) / len(fits) for parts in zip(*fits, strict=True))
        return self._weights * weights, intercept


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _scaled(rows: Matrix, weights: np.ndarray) -> Matrix:
    scaled = rows * weights.T
    return scaled.tocsr() if sparse.issparse(scaled) else scaled


def _shares(votes: np.ndarray, doubt: float) -> np.ndarray:
    votes /= votes.sum(axis=1, keepdims=True) + doubt
    return votes
