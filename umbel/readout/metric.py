"""A metric in which to compare nodes with prototypes, learnt from the unlabelled nodes at hand.

Directions along which nodes vary whatever their class, such as length or style, are damped. A site
whose classes are skewed varies mostly between the few that it holds, so the more skewed it looks,
the more of that variation is set aside first.
"""

from dataclasses import dataclass

import numpy as np

from umbel.graph.products import product, squared_lengths, transposed_product
from umbel.readout.basis import PRIOR_NODES
from umbel.readout.class_means import ClassMeans
from umbel.readout.sample import Sample
from umbel.sketching import leading_eigenpairs

RANK, NODES_PER_RANK = 32, 12
SET_ASIDE, SET_ASIDE_PER_SKEW, MOST_SET_ASIDE = 0.15, 1.25, 0.9
RIDGE = 1.0  # λ = RIDGE · tr Σ · (1 / labels + 1 / nodes), as both prototypes and Σ are estimates.


@dataclass(frozen=True, eq=False)
class Metric:
    """I − U diag(damping) Uᵀ, which is proportional to (Σ + λI)⁻¹."""

    directions: np.ndarray  # (D, r) U
    damping: np.ndarray  # (r,)
    mean: np.ndarray  # (D,) of the nodes
    total: float  # tr Σ
    spread: float  # The squared length, in this metric, of a node's offset from its class.
    skew: float  # How far the nodes' classes seem to be from the model's shares, from 0 to 1.

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ self.directions * self.damping) @ self.directions.T


def fit_metric(sample: Sample, model: ClassMeans, prior_total: float) -> Metric:
    """`prior_total` is the model's idea of tr Σ."""
    prototypes, rows = model.means[0], sample.features
    directions = prototypes.T / np.maximum(np.linalg.norm(prototypes, axis=1), 1e-20)
    guesses = sample.apply(np.ascontiguousarray(directions), [0.6, 0.25, 0.15]).argmax(axis=1)
    (nodes, width), classes = rows.shape, len(prototypes)
    skew = float(
        np.abs(
            np.bincount(guesses[sample.crowd], minlength=classes) / len(guesses[sample.crowd])
            - model.shares[0]
        ).sum()
        / 2
    )
    set_aside = np.float32(min(SET_ASIDE + SET_ASIDE_PER_SKEW * skew, MOST_SET_ASIDE))
    members = np.zeros((nodes, classes), np.float32)
    members[np.arange(nodes), guesses] = 1
    members[sample.labelled] = 0  # Their guesses echo their labels, which cross-validation must not see.
    members /= np.sqrt(np.maximum(members.sum(axis=0), 1))

    def covariance(vectors: np.ndarray) -> np.ndarray:
        projected = product(rows, vectors)
        projected -= projected.mean(axis=0)
        projected -= members @ (set_aside * (members.T @ projected))
        return transposed_product(rows, projected / nodes)

    rank = width if width <= 4 * RANK else int(np.clip(nodes // NODES_PER_RANK, RANK // 2, RANK))
    directions, values = leading_eigenpairs(covariance, width, rank)
    mean = transposed_product(rows, np.full((nodes, 1), 1 / nodes, np.float32))[:, 0]
    total = max(float(squared_lengths(rows).mean(dtype=float) - mean @ mean), float(values.sum()))
    weight = PRIOR_NODES / nodes
    total = (nodes * total + weight * prior_total) / (nodes + weight) + 1e-12
    ridge = RIDGE * total * (1 / max(model.counts.sum(), 1) + 1 / nodes)
    damping = 1 - (ridge + values.min(initial=total)) / (ridge + values)
    spread = max(total - float(damping @ values), 1e-3 * total)
    return Metric(directions, damping.astype(np.float32), mean, total, spread, skew)
