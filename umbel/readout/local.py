"""What a site's own labels say about its other nodes, with no help from the model."""

import numpy as np
import scipy
from scipy import sparse

from umbel.graph import UNLABELLED, Matrix
from umbel.graph.features import as_dense
from umbel.graph.products import product, transposed_product
from umbel.readout.basis import Basis
from umbel.readout.class_means import HOPS
from umbel.readout.discriminant import Discriminant
from umbel.readout.evidence import Evidence
from umbel.readout.sample import Sample

# Each λ is a multiple of a row's mean squared length.
OWN_RIDGE, NEIGHBOUR_RIDGE, TABLE_RIDGE = 1.0, 0.1, 5.0
FAR_FROM_ZERO = 3
LARGEST_SOLVE = 1500  # Wide rows beyond this many are fitted in batches, whose solutions are averaged.


def table_regression(discriminant: Discriminant, classes: int) -> Evidence:
    """Ridge regression on the discriminant's rows."""
    sample, rows = discriminant.sample, discriminant.rows
    held_out, weights, bias = ridge(rows[sample.labelled], _targets(sample, classes), TABLE_RIDGE)
    return discriminant.linear(
        "own_regression", held_out - bias, rows[sample.unlabelled] @ weights, weights, bias
    )


def wide_regressions(sample: Sample, basis: Basis, classes: int) -> list[Evidence]:
    """One on a node's own features, and one on its neighbours', which can reveal a class without sharing it."""
    targets, found = _targets(sample, classes), []
    kinds = (("own_features", OWN_RIDGE), ("neighbours_features", NEIGHBOUR_RIDGE))
    for hop, (kind, strength) in enumerate(kinds[: 1 + bool(sample.depth)]):
        held_out, weights, bias = ridge(sample.rows(hop, sample.labelled), targets, strength)
        unlabelled = sample.apply(weights, HOPS[hop])[sample.unlabelled] + bias
        found.append(Evidence(kind, held_out, unlabelled, [(HOPS[hop], basis.matrix @ weights)], bias))
    return found


def votes(sample: Sample, labels: np.ndarray, classes: int) -> list[Evidence]:
    """The labels among a node's neighbours, and two hops away, less the site's usual shares."""
    if not sample.depth:
        return []
    (nodes,) = (labels != UNLABELLED).nonzero()
    fold = np.zeros(len(labels), np.int32)  # From 1, and 0 for a label that is never held out.
    fold[sample.nodes[sample.labelled]] = sample.fold + 1
    places = nodes.astype(np.int32), fold[nodes] * classes + labels[nodes]
    shape, shares = (len(labels), (1 + sample.folds) * classes), np.float32(sample.label_counts / len(nodes))
    evidence = []
    for hop, reached in enumerate(
        sample.spread(sparse.csr_array((np.ones(len(nodes), np.float32), places), shape), 2), 1
    ):
        by_fold = reached.reshape(len(reached), -1, classes)
        total = by_fold.sum(axis=1)
        scores = np.vstack([total[sample.labelled] - sample.held_out(by_fold), total[sample.unlabelled]])
        scores -= scores.sum(axis=1, keepdims=True) * shares
        scale = 1 / max(float(np.sqrt(np.mean(scores**2))), 1e-3)
        held_out, unlabelled = np.split(scale * scores, [len(sample.labelled)])
        evidence.append(Evidence(f"votes_{hop}", held_out, unlabelled, votes=[*[0] * hop, scale]))
    return evidence


def ridge(rows: Matrix, targets: np.ndarray, strength: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Leave-one-out predictions of centred targets, then the weights and the intercept.

    Leaving a row out moves the targets' mean away from it, which says nothing of its features, so that is undone.
    """
    nodes, width = rows.shape
    if width <= min(nodes, LARGEST_SOLVE):
        centred = as_dense(rows) - (mean := rows.mean(axis=0))
        solved = _inverse(centred.T @ centred, strength / nodes) @ centred.T
        leverage, weights = np.einsum("ij,ji->i", centred, solved)[:, None] + 1 / nodes, solved @ targets
        held_out = (centred @ weights - leverage * targets) / (1 - leverage)
        return held_out + targets / (nodes - 1), weights, -mean @ weights
    batches = -(-nodes // LARGEST_SOLVE)
    fits = [_dual_ridge(rows, targets, strength, slice(first, None, batches)) for first in range(batches)]
    held_out, weights, bias = (np.add.reduce(parts) / batches for parts in zip(*fits, strict=True))
    return held_out + targets / (nodes - 1), weights, bias


def _dual_ridge(
    rows: Matrix, targets: np.ndarray, strength: float, batch: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fitted to a batch of the rows, and predicting all of them."""
    own, aims = (rows, targets) if batch.step == 1 else (rows[batch], targets[batch])
    exact = (
        own.astype(float)
        if np.abs(own if isinstance(own, np.ndarray) else own.data).max(initial=0) > FAR_FROM_ZERO
        else own
    )  # Centring would cancel float32's digits.
    gram = as_dense(exact @ (as_dense(exact) if len(aims) * rows.shape[1] < 2**24 else exact).T).astype(float)
    towards_mean = gram.mean(axis=0)
    gram -= towards_mean
    gram -= gram.mean(axis=1, keepdims=True)
    inverse = _inverse(gram, strength / len(aims))
    inverse -= inverse.mean()  # The constant is an eigenvector, and the intercept takes it whole.
    dual = inverse @ aims
    weights, bias = transposed_product(own, dual), aims.mean(axis=0) - towards_mean.astype(np.float32) @ dual
    scores = np.empty_like(targets) if batch.step == 1 else product(rows, weights) + bias
    scores[batch] = aims - dual / inverse.diagonal()[:, None]
    return scores, weights, bias


def _inverse(gram: np.ndarray, share_of_trace: float) -> np.ndarray:
    gram = gram.astype(float)
    gram.flat[:: len(gram) + 1] += share_of_trace * abs(gram.trace()) + 1e-4
    return scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos").astype(np.float32)


def _targets(sample: Sample, classes: int) -> np.ndarray:
    one_hot = (sample.labels[:, None] == np.arange(classes)).astype(np.float32)
    return one_hot - one_hot.mean(axis=0)
