"""SPEAR's reliability-adaptive shrinkage (Zheng and Chen, arXiv 2609.06154), from sums over sites.

A site with n nodes of a class moves its prototype μ towards its peers' unweighted mean, by
λ = 1 / (1 + γ n). The global prototype is the count-weighted mean of the results. With K holders
and L = Σ nλ, that is one weighted mean:

    global = Σ wμ / Σ n,    w = n − nλ + (L − nλ) / (K − 1),    or w = n for a lone holder.

A server that sees each upload learns K and L last, so it folds in Σ μ, Σ nμ and Σ nλμ. Under masks
those would be three equations for each feature, from which single sites can be solved. There a site
takes K and L from the census and sends wμ alone. With no census, w = n.
"""

from collections.abc import Mapping

import numpy as np

from umbel.strategies.base import AdditiveRule
from umbel.summary import Summary

STEP = 0.25  # Under masks nλ is rounded to this, as an exact L would give every site's count away.


class SpearRule(AdditiveRule):
    name = "spear"
    uses_means = reversible = True
    terms_format = "Shrinkage"
    # Shrinkage is not linear in a site's data, so noise goes on the sums that it would shrink.
    under_noise = "pooled"

    def terms(self, summary: Summary) -> np.ndarray:
        return shrinkage_terms(summary.counts, summary.prototypes, self.method.gamma)

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        return Summary(classes, sums[:, 0], shrunk_prototypes(sums), self._weighting(sums, step=0))

    def census_terms(self, counts: np.ndarray) -> np.ndarray:
        return np.column_stack([shrinkage(counts, self.method.gamma, STEP), counts > 0])

    def masked_weights(self, counts: np.ndarray, census: np.ndarray) -> np.ndarray:
        return site_weights(counts, shrinkage(counts, self.method.gamma, STEP), census)

    def masked_terms(self, summary: Summary, census: np.ndarray) -> np.ndarray:
        """For each class: n, the site's part of L and of K, and wμ."""
        own = self.census_terms(summary.counts) * (census[:, 1:] > 0)
        weights = self.masked_weights(summary.counts, census)
        return np.column_stack([summary.counts, own, weights[:, None] * summary.prototypes])

    def solve_masked(
        self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]
    ) -> Summary:
        return Summary(classes, sums[:, 0], sums[:, 3:] / sums[:, :1], self._weighting(sums, STEP))

    def _weighting(self, sums: np.ndarray, step: float) -> dict[str, np.ndarray]:
        """What `weights_in` needs: each class's L and K, then γ and the step to which nλ was rounded."""
        return {"shrinkage": sums[:, 1:3], "gamma": np.array([self.method.gamma, step])}


def weights_in(model: Summary, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The weights that a site's prototypes, of `counts` labels, got in these rows of a model."""
    if "shrinkage" not in model.extras:
        return counts
    return site_weights(counts, shrinkage(counts, *model.extras["gamma"]), model.extras["shrinkage"][rows])


def shrinkage(counts: np.ndarray, gamma: float, step: float = 0) -> np.ndarray:
    """nλ: the weight that a site passes to its peers, perhaps rounded to a multiple of `step`."""
    exact = counts / (1 + gamma * counts)
    return np.minimum(np.rint(exact / step) * step, counts) if step else exact


def site_weights(counts: np.ndarray, passed: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """w for each class, from a site's n and nλ, and the (C, 2) totals L and K."""
    total, holders = totals.T
    return counts + (holders > 1) * ((total - passed) / np.maximum(holders - 1, 1) - passed)


def shrinkage_terms(counts: np.ndarray, prototypes: np.ndarray, gamma: float) -> np.ndarray:
    """One site's row for each class: n, nλ and 1, and then μ times each of those."""
    classes, width = prototypes.shape
    terms = np.empty((classes, 3 + 3 * width))
    terms[:, 0], terms[:, 1], terms[:, 2] = counts, shrinkage(counts, gamma), 1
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
