"""SPEAR's reliability-adaptive shrinkage (Zheng and Chen, arXiv 2609.06154), from sums over sites.

A site with n nodes of a class moves its prototype μ towards its peers' unweighted mean, by
λ = 1 / (1 + γ n). The global prototype is the count-weighted mean of the results. With m holders:

    Σ n · global = Σ n(1 − λ)μ + (Σ nλ · Σ μ − Σ nλμ) / (m − 1)

and a class with one holder keeps that holder's prototype.
"""

import numpy as np


def shrinkage_terms(counts: np.ndarray, prototypes: np.ndarray, gamma: float) -> np.ndarray:
    """One site's row for each class: n, nλ, 1, then n(1 − λ)μ, nλμ and μ."""
    classes, width = prototypes.shape
    terms = np.empty((classes, 3 + 3 * width))
    shrunk = counts / (1 + gamma * counts)
    terms[:, 0], terms[:, 1], terms[:, 2] = counts, shrunk, 1
    kept, given, whole = (terms[:, 3 + part * width : 3 + (part + 1) * width] for part in range(3))
    whole[:] = prototypes
    np.multiply(whole, (counts - shrunk)[:, None], out=kept)
    np.multiply(whole, shrunk[:, None], out=given)
    return terms


def shrunk_prototypes(sums: np.ndarray) -> np.ndarray:
    """The global prototypes, from the sum of all sites' terms."""
    counts, shrunk, holders = sums[:, 0:1], sums[:, 1:2], sums[:, 2:3]
    kept, given, whole = np.split(sums[:, 3:], 3, axis=1)
    from_peers = np.where(holders > 1, (shrunk * whole - given) / np.maximum(holders - 1, 1), given)
    return (kept + from_peers) / counts
