"""Class means from which the sites' own offsets, such as their cities or units, are taken out.

A node's row is its class's mean, plus an offset for its site of variance τ², plus noise of variance 1.
With n a site's counts, μ its class means, μ̄ its overall mean and ρ = τ² Σn / (1 + τ² Σn), generalised
least squares gives the class means M by

    Σ_sites (diag(n) − ρ n nᵀ / Σn) M = Σ_sites n (μ − ρ μ̄).

A site with several classes thus contributes mostly its contrasts, and one with a single class its mean.

Under masks ρ is 0, and n is the weight of the site's prototype. Beside the prototypes, a sum under
other weights would be a second equation for each feature, from which single sites can be solved.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from umbel.graph.classes import class_key, match_classes
from umbel.sketching import nystrom
from umbel.summary import Summary

EFFECTS = "class_effects"  # The name of the summed terms, among a model's extras.
SITE_VARIANCE = 0.1  # τ²
# A site does not know which classes the others have, so it sends n nᵀ times a random code for each
# class's name. That can be inverted exactly while there are no more classes, or no more sites, than this.
CODE = 32
LEADING = 1 + CODE  # Columns of the terms before the right-hand side.


def effect_terms(classes: Sequence[str], counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """One site's row for each class. Counts are rounded to powers of 2, so that n nᵀ does not disclose them."""
    weights = np.where(counts > 0, 2 ** np.rint(np.log2(np.maximum(counts, 1e-9))), 0)[:, None]
    pull = weights.T / (1 / SITE_VARIANCE + weights.sum())
    return weights * np.hstack(
        [np.ones_like(weights), pull.repeat(len(weights), 0) @ _codes(classes), means - pull @ means]
    )


def masked_effect_terms(weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The same under masks."""
    return weights[:, None] * np.hstack([np.ones((len(means), 1)), np.zeros((len(means), CODE)), means])


def pooled_effects(classes: Sequence[str], summaries: Sequence[Summary]) -> np.ndarray:
    """The sum of the terms of these summaries' `means`, with a row for each of `classes`."""
    total = np.zeros(
        (len(classes), LEADING + max(0 if s.means is None else s.means.shape[1] for s in summaries))
    )
    for summary in summaries:
        if summary.means is not None and summary.classes:
            total[match_classes(summary.classes, classes)] += effect_terms(
                summary.classes, summary.counts, summary.means
            )
    return total.astype(np.float32)


def class_effects(classes: Sequence[str], sums: np.ndarray) -> np.ndarray:
    """M, from the sum of the sites' terms. A class with no labels gets the mean of the others."""
    weights, coded, targets = np.split(sums.astype(float), [1, LEADING], axis=1)
    held = weights[:, 0] > 1e-3
    means = np.zeros(targets.shape)
    if held.any():
        directions, values = nystrom(_codes(classes)[held], coded[held], float)
        system = np.diag(weights[held, 0]) - (directions * values) @ directions.T
        means[held] = np.linalg.lstsq(system, targets[held])[0]
        means[~held] = np.average(means[held], axis=0, weights=weights[held, 0])
    return means


def _codes(classes: Sequence[str]) -> np.ndarray:
    digests = b"".join(
        hashlib.shake_128(class_key(name).encode(errors="replace")).digest(CODE) for name in classes
    )
    return np.frombuffer(digests, np.int8).reshape(-1, CODE) / 128
