"""A metric in which to compare nodes with prototypes, learnt from the unlabelled nodes at hand.

Directions along which nodes vary whatever their class, such as length or style, are damped. A site
whose classes are skewed varies mostly between the few that it holds, so the more skewed it looks,
the more of that variation is set aside first.
"""

from dataclasses import dataclass

import numpy as np

from umbel.graph.unit_rows import UnitRows
from umbel.readout.linear import leading_eigenpairs
from umbel.summary import Summary

RANK = 64
NODES_PER_RANK = 12
MOST_NODES = 20_000  # Enough to find the leading directions.


@dataclass(frozen=True, eq=False)
class Metric:
    """Λ = D (I − U diag(damping) Uᵀ) D, which is proportional to (Σ + λI)⁻¹ on weighted columns."""

    weights: np.ndarray  # (F, 1) the diagonal of D
    directions: np.ndarray  # (F, r) U
    damping: np.ndarray  # (r, 1)
    spread: float  # tr(ΣΛ): the squared length, in this metric, of a node's offset from its class.
    skew: float  # How far the nodes' classes seem to be from the model's shares, from 0 to 1.

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Λ @ vectors: (F, K) to (F, K)."""
        vectors = self.weights * vectors
        return self.weights * (vectors - self.directions @ (self.damping * (self.directions.T @ vectors)))


def fit_metric(model: Summary, rows: UnitRows, guesses: np.ndarray, labelled: np.ndarray) -> Metric:
    """`guesses` are rough classes for the nodes, and `labelled` marks those whose labels are in the model."""
    step = -(-len(guesses) // MOST_NODES)
    if step > 1:
        rows, guesses, labelled = UnitRows(rows.features[::step]), guesses[::step], labelled[::step]
    nodes, width = rows.features.shape
    members = np.eye(len(model.classes), dtype=np.float32)[guesses]
    skew = np.abs(members.mean(axis=0) - model.shares).sum() / 2
    set_aside = np.float32(min(0.9, 0.25 + 1.25 * skew))
    members[labelled] = 0  # Their guesses echo their labels, which cross-validation must not see.
    members /= np.sqrt(np.maximum(members.sum(axis=0), 1))
    mean, variance, filled = rows.column_statistics()
    labels = model.counts.sum()
    weights = _column_weights(np.abs(nodes * mean + labels * model.mean) / (nodes + labels), variance, filled)

    def covariance(vectors: np.ndarray) -> np.ndarray:
        projected = rows.times(weights * vectors)
        projected -= projected.mean(axis=0)
        projected -= members @ (set_aside * (members.T @ projected))
        return weights * rows.sums(projected).T / nodes

    rank = width if width <= 2 * RANK else int(np.clip(nodes // NODES_PER_RANK, RANK // 4, RANK))
    directions, values = leading_eigenpairs(covariance, width, rank)
    total = float(variance @ weights[:, 0] ** 2)
    # Prototypes and covariance are both estimates; the fewer nodes behind them, the less to whiten.
    ridge = total * (1 / labels + 1 / nodes) + 1e-12
    damping = 1 - (ridge + values.min(initial=total)) / (ridge + values)
    spread = max(total - float(damping @ values), 1e-3 * total)
    return Metric(weights, directions, damping.astype(np.float32)[:, None], spread, float(skew))


def _column_weights(size: np.ndarray, variance: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Favour rare columns a little, as IDF does, and lift any whose units are so small that it would drown."""
    rarity = (size + 0.3 * size.mean() + 1e-12) ** -0.2 if filled.mean() < 0.5 else np.ones_like(size)
    units = variance / np.maximum(filled, 1e-9)
    typical = np.average(units, weights=filled + 1e-9)
    lift = np.sqrt(np.clip(0.1 * typical / np.maximum(units, 1e-12), 1, 1e8))
    weights = rarity * np.where((filled > 0.5) & (variance > 1e-12), lift, 1)
    weights /= np.sqrt(np.average(weights**2, weights=variance + 1e-30))
    return weights.astype(np.float32)[:, None]
