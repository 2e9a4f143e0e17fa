"""SPEAR's reliability-adaptive shrinkage (Zheng and Chen, arXiv 2609.06154), from sums over sites.

A site with n nodes of a class moves its prototype μ towards its peers' unweighted mean, by
λ = 1 / (1 + γ n). The global prototype is the count-weighted mean of the results. With m holders:

    Σ n · global = Σ nμ + (Σ nλ · Σ μ − m · Σ nλμ) / (m − 1)

and a class with one holder keeps that holder's prototype.
"""

from collections.abc import Mapping

import numpy as np

from umbel.strategies.base import AdditiveRule
from umbel.summary import Summary


class SpearRule(AdditiveRule):
    name = "spear"
    terms_format = "Shrinkage"
    under_noise = (
        "pooled"  # Shrinkage is not linear in a site's data, so noise goes on the sums that it would shrink.
    )

    def terms(self, summary: Summary) -> np.ndarray:
        return shrinkage_terms(summary.counts, summary.prototypes, self.method.gamma)

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        return Summary(classes, sums[:, 0], shrunk_prototypes(sums))


def shrinkage_terms(counts: np.ndarray, prototypes: np.ndarray, gamma: float) -> np.ndarray:
    """One site's row for each class: n, nλ and 1, and then μ times each of those."""
    classes, width = prototypes.shape
    terms = np.empty((classes, 3 + 3 * width))
    terms[:, 0], terms[:, 1], terms[:, 2] = counts, counts / (1 + gamma * counts), 1
    multiples = terms[:, 3:].reshape(classes, 3, width)  # A view.
    multiples[:, 2] = prototypes
    np.multiply(multiples[:, 2:], terms[:, :2, None], out=multiples[:, :2])
    return terms


def shrunk_prototypes(sums: np.ndarray) -> np.ndarray:
    """The global prototypes, from the sum of all sites' terms."""
    counts, shrunk, holders = sums[:, :3].T
    per_peer = (holders > 1) / np.maximum(holders - 1, 1)
    weights = np.array([np.ones(len(sums)), -holders * per_peer, shrunk * per_peer]) / counts
    return np.vecmat(weights.T, sums[:, 3:].reshape(len(sums), 3, -1))
