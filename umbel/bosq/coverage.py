"""Choose nodes one at a time, each lowering the Gaussian process's variance over the graph the most.

That is greedy A-optimal design (Cohn 1996). It starts from the labelled nodes, so it goes where they are
not. A large graph is cut into leaves of like nodes, each with its share of the budget, to stay linear.
"""

from functools import partial

import numpy as np
from scipy import linalg

from umbel.bosq.kernel import kernel
from umbel.bosq.smoothing import unit_rows

NOISE = 0.75
PROBES = 1024  # The nodes at which the variance is measured.
LOCALITY = 4  # The kernel's power that picks out a node's surroundings.

_kernel = partial(kernel, decay=1)  # Narrower than the classifier's, which spreads the choices further.


def variance_reductions(
    rows: np.ndarray, own: np.ndarray, labelled: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """The mean fall in variance for each of `count` of these nodes, given the earlier ones; 0 for the rest.

    `rows`, in random order, and `labelled` are smoothed embeddings. A fall is discounted as far as the node's
    `own` text is unlike its surroundings, since that text is all that its reader will see.
    """
    probes = rows[:PROBES]
    cross = _kernel(rows, probes)
    typical = np.einsum("ij,ij->i", own, unit_rows(cross**LOCALITY @ probes)).clip(1e-3)

    # The posterior covariance is the kernel less factorsᵀ factors. Each pick adds a row, as in Cholesky's.
    known = len(labelled)
    root = linalg.cholesky(_kernel(labelled, labelled) + NOISE * np.eye(known, dtype=rows.dtype), lower=True)
    factors = np.zeros((known + count, len(rows)), rows.dtype)
    factors[:known] = linalg.solve_triangular(root, _kernel(labelled, rows), lower=True)
    cross -= factors[:known].T @ factors[:known, :PROBES]
    cross *= np.sqrt(weights[:PROBES] / weights[:PROBES].sum())
    variances = 1 + NOISE - np.square(factors[:known]).sum(axis=0)

    scores = np.zeros(len(rows))
    for step in range(known, known + count):
        gains = typical * np.einsum("ij,ij->i", cross, cross) / variances + 1e-30
        node = np.argmax(np.where(scores > 0, -1, gains))
        scores[node], deviation = gains[node], np.sqrt(variances[node])
        factors[step] = (_kernel(rows, rows[node]) - factors[:step, node] @ factors[:step]) / deviation
        cross = linalg.blas.sger(
            -1 / deviation, cross[node].copy(), factors[step], a=cross.T, overwrite_a=True
        ).T
        variances -= np.square(factors[step])
    return scores
