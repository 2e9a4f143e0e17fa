"""Filter privacy noise out of prototypes, at no cost in privacy.

Noise fills all F directions, but classes differ mostly along a few that a site can find from its own
unlabelled nodes. Along each, a Wiener filter keeps the share v / (v + noise) of a prototype's offset.
What lies outside them is filtered feature by feature, with a smaller v.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from umbel.graph.propagation import restarts
from umbel.readout.class_means import ClassMeans
from umbel.readout.sample import Sample
from umbel.sketching import leading_eigenpairs
from umbel.summary import COUNT_WEIGHT

RANK, POWER_STEPS, SMOOTHING = 48, 3, (0.8, 3)
SIGNAL, FAINT = 1.5, 0.3  # v, as a multiple of the site's variance along a leading direction, and a feature.
WORTH = 0.4  # A prototype of which half passes the filter is worth so many exact labels.
HALF_TRUST = 3.0  # A class with so many labels' worth is half trusted.


def denoised(
    sample: Sample,
    basis: sparse.csr_array,
    counts: np.ndarray,
    sums: np.ndarray,
    noise: float,
    own: ClassMeans,
) -> ClassMeans:
    """The other sites' noisy `counts` and `sums` (C, F), with the site's own means, in the sample's coordinates."""
    rows, filter = sample.features, restarts(*SMOOTHING)
    nodes, width = rows.shape

    def covariance(vectors: np.ndarray) -> np.ndarray:
        projected = sample.apply(vectors, filter)
        return sample.apply_transposed((projected - projected.mean(axis=0)) / nodes, filter)

    directions, values = leading_eigenpairs(covariance, width, RANK, POWER_STEPS)
    mean, counts = rows.mean(axis=0), _shrunk(counts, noise / COUNT_WEIGHT)[:, None]
    offsets, error = sums @ basis / counts - mean, (noise / counts) ** 2
    leading = offsets @ directions
    kept = _wiener(SIGNAL * values, error * ((basis @ directions) ** 2).sum(axis=0))
    faint = _wiener(FAINT * ((rows * rows).mean(axis=0) - mean**2), error * (basis * basis).sum(axis=0))
    offsets = (leading * kept) @ directions.T + faint * (offsets - leading @ directions.T)
    passed = kept @ values / (values.sum() + 1e-30)
    worth = np.minimum(WORTH * passed / (1 - passed + 1e-9), counts[:, 0]) + 0.002
    known = worth + own.counts
    means = ClassMeans.of(known, worth[:, None] * (mean + offsets) + own.counts[..., None] * own.means)
    return replace(means, trust=known / (known + HALF_TRUST))


def _wiener(signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    signal = np.maximum(signal, 0)
    return signal / (signal + noise + 1e-30)


def _shrunk(counts: np.ndarray, noise: float) -> np.ndarray:
    """Noisy counts, moved towards their mean as far as noise explains their spread (James and Stein)."""
    kept = _wiener(np.array(counts.var() - noise**2), np.array(noise**2))
    return np.maximum(counts.mean() + kept * (counts - counts.mean()), 1)
