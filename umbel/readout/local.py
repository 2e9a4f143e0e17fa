"""What a site's own labels say about its other nodes, with no help from the model."""

import numpy as np
from scipy import linalg, sparse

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
LARGEST_SOLVE = 1500  # Wide rows beyond this many are fitted in batches, whose solutions are averaged.


def table_regression(discriminant: Discriminant, classes: int) -> Evidence:
    """Ridge regression on the discriminant's rows."""
    sample, rows = discriminant.sample, discriminant.rows
    targets = _targets(sample, classes)
    held_out, weights = ridge(
        rows[sample.labelled], np.zeros(rows.shape[1], np.float32), targets, TABLE_RIDGE
    )
    return discriminant.linear("own_regression", held_out, (rows @ weights)[sample.unlabelled], weights)


def wide_regressions(sample: Sample, basis: Basis, classes: int) -> list[Evidence]:
    """One on a node's own features, and one on its neighbours', which can reveal a class without sharing it."""
    targets, found = _targets(sample, classes), []
    evenly = np.zeros((len(sample.nodes), 1), np.float32)
    evenly[sample.crowd] = 1
    kinds = (("own_features", OWN_RIDGE), ("neighbours_features", NEIGHBOUR_RIDGE))
    for hop, (kind, strength) in enumerate(kinds[: 1 + bool(sample.depth)]):
        mean = sample.apply_transposed(evenly / evenly.sum(), HOPS[hop])[:, 0]
        held_out, weights = ridge(sample.rows(hop, sample.labelled), mean, targets, strength)
        bias = -mean @ weights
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


def ridge(
    rows: Matrix, mean: np.ndarray, targets: np.ndarray, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    """Leave-one-out predictions, and the weights, of a ridge regression on `rows` less their `mean`."""
    nodes, width = rows.shape
    if width <= min(nodes, LARGEST_SOLVE):
        centred = as_dense(rows) - mean
        solved = _inverse(centred.T @ centred, strength / nodes) @ centred.T
        leverage, weights = np.einsum("ij,ji->i", centred, solved)[:, None], solved @ targets
        return (centred @ weights - leverage * targets) / (1 - leverage), weights
    batches = -(-nodes // LARGEST_SOLVE)
    held_out, weights = np.zeros_like(targets), np.zeros((width, targets.shape[1]), np.float32)
    for first in range(batches):
        batch, aims = (rows[first::batches], targets[first::batches]) if batches > 1 else (rows, targets)
        dense = as_dense(batch) if len(aims) * width < 2**24 else batch
        along = product(batch, mean[:, None])
        inverse = _inverse(as_dense(batch @ dense.T) - along - along.T + mean @ mean, strength / len(aims))
        dual = inverse @ aims
        fitted = transposed_product(batch, dual) - np.outer(mean, dual.sum(axis=0))
        scores = product(rows, fitted) - mean @ fitted if batches > 1 else np.empty_like(targets)
        scores[first::batches] = aims - dual / inverse.diagonal()[:, None]
        held_out += scores / batches
        weights += fitted / batches
    return held_out, weights


def _inverse(gram: np.ndarray, share_of_trace: float) -> np.ndarray:
    gram = gram.astype(float)
    gram[np.diag_indices_from(gram)] += share_of_trace * abs(gram.trace()) + 1e-5
    return linalg.inv(gram, overwrite_a=True, check_finite=False).astype(np.float32)


def _targets(sample: Sample, classes: int) -> np.ndarray:
    one_hot = (sample.labels[:, None] == np.arange(classes)).astype(np.float32)
    return one_hot - one_hot.mean(axis=0)
