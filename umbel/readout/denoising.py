"""Filter privacy noise out of prototypes, at no cost in privacy.

Noise fills all F directions, but classes differ along a few that a site can find from its own
unlabelled nodes. Along each, a Wiener filter keeps the share v / (v + noise) of a prototype's offset.
"""

import numpy as np
from scipy import sparse

from umbel.graph.propagation import restarts
from umbel.readout.sample import Sample
from umbel.sketching import leading_eigenpairs

RANK = 48
SIGNAL = 3.0  # v, as a multiple of the variance of the site's smoothed rows along a direction.
WORTH = 4.0  # A prototype that passes the filter whole is worth so many exact labels, at the least.
HALF_TRUST = 1.0
SMOOTHING = (0.7, 2)


def denoised(
    sample: Sample, basis: sparse.csr_array, counts: np.ndarray, sums: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The number of exact labels that each class is worth, and its prototype, in the sample's coordinates.

    `sums` (C, D) are in those coordinates too, and carried noise of deviation `noise` before `basis`.
    """
    nodes, width = sample.features.shape
    filter = restarts(*SMOOTHING)

    def covariance(vectors: np.ndarray) -> np.ndarray:
        projected = sample.apply(vectors, filter)
        return sample.apply_transposed((projected - projected.mean(axis=0)) / nodes, filter)

    directions, values = leading_eigenpairs(covariance, width, RANK)
    mean = sample.apply_transposed(np.full((nodes, 1), 1 / nodes, np.float32), [1.0])[:, 0]
    along = noise**2 * ((basis @ directions) ** 2).sum(axis=0)
    counts = np.maximum(counts, 1e-3)[:, None]
    kept = SIGNAL * values / (SIGNAL * values + along / counts**2)
    prototypes = mean + ((sums / counts - mean) @ directions * kept) @ directions.T
    passed = np.average(kept, axis=1, weights=values + 1e-30)
    return np.minimum(WORTH * passed / (1.001 - passed), counts[:, 0]), prototypes.astype(np.float32)
