"""One ridge regression over all sites' labelled nodes, from sums that each site uploads once.

A node's row is z = [x̂, 2 · mean of its neighbours' x̂]. With Y the one-hot labels, the weights are
(ZᵀZ + λI)⁻¹ ZᵀY, after centring. ZᵀY comes from class means. ZᵀZ has (2F)² entries, so for wide
features a site sends only its product with a public random matrix, which Nyström's method inverts.
Tables have rows of their own, in `table_ridge`.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from umbel.errors import UploadError
from umbel.graph import Graph
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows
from umbel.readout.adaptation import Adaptation, Peers
from umbel.readout.class_means import HOPS
from umbel.readout.regression import Regression
from umbel.readout.scores import Scores
from umbel.sketching import nystrom, probes
from umbel.strategies.base import LONGEST_PROTOTYPE, check_prototypes
from umbel.strategies.pooled import Pooled
from umbel.strategies.table_ridge import check_table_moments, solve_table, table_moments, table_terms
from umbel.summary import Summary, held_classes

NEIGHBOUR_WEIGHT = 2.0
MOST_COLUMNS = 384
MOST_ENTRIES = 1_400_000  # 5.6 MB of float32, or 11.2 MB under masks.
STRENGTH = 1.0  # λ, as a multiple of a row's mean squared length.
LONGEST_ROW = np.hypot(1, NEIGHBOUR_WEIGHT)
MOST_TRUST = 0.6  # The regression's share of the logits,
OWN_LABELS = 0.7  # times this at a site that has regressed on its own labels already.
HALF_TRUST_AT = 250  # Labels. With fewer, prototypes and unlabelled nodes do better than a regression.
SHARPNESS = 6.0  # From fitted one-hot targets to rough log-odds.


class Ridge(Pooled):
    """A class's row in the upload is its prototype, followed by its mean regression row."""

    name = "ridge"
    uses_means = adaptable = True

    def summarize(self, site: Graph) -> Summary:
        site = replace(site, verdicts=None)  # A regression needs true labels.
        summary = super().summarize(site)
        if site.space.blocks:
            means, extras = table_moments(site)
        else:
            means, moments, trace = site_moments(site)
            extras = {"moments": moments, "trace": np.array([trace])}
        return Summary(summary.classes, summary.counts, np.hstack([summary.prototypes, means]), extras)

    def check(self, summary: Summary, width: int) -> None:
        prototypes, means = np.split(summary.prototypes, [width], axis=1)
        if "layout" in summary.extras:
            check_prototypes(replace(summary, prototypes=prototypes, extras={}), width, {})
            check_table_moments(means, summary)
            return
        shapes = {"moments": probe_for(width).shape, "trace": (1,)}
        check_prototypes(replace(summary, prototypes=prototypes), width, shapes)
        longest, trace = LONGEST_PROTOTYPE * LONGEST_ROW, summary.extras["trace"][0]
        if means.shape[1] != 2 * width or np.linalg.norm(means, axis=1).max(initial=0) > longest:
            raise UploadError("its class means are not means of unit rows")
        largest = np.linalg.norm(summary.extras["moments"], axis=0).max()
        if not (largest <= LONGEST_PROTOTYPE * trace and trace <= summary.counts.sum() * longest**2):
            raise UploadError("its second moments are larger than its counts allow")

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        pooled = super().solve(classes, sums, extras)
        if "layout" in extras:
            prototypes, means = np.split(pooled.prototypes, [-len(extras["moments"])], axis=1)
            return Summary(classes, pooled.counts, prototypes, solve_table(pooled.counts, means, extras))
        prototypes, means = np.split(pooled.prototypes, [pooled.prototypes.shape[1] // 3], axis=1)
        weights = solve_ridge(pooled.counts, means, extras["moments"], extras["trace"][0])
        return Summary(classes, pooled.counts, prototypes, {"weights": weights})  # The moments stay here.

    def predict(self, model: Summary, site: Graph) -> Scores:
        """With `cosine`, which adapts nothing, the regression by itself."""
        if self.adapts:
            return super().predict(model, site)
        weights = model.extras["weights"]
        if site.space.blocks:  # Its regression has no intercept that would hold at every site.
            return super().predict(model, site)
        fitted = apply_rows(UnitRows(site.features), Walk(site), weights[:-1]) + weights[-1]
        return Scores(model.classes, fitted, lambda: SHARPNESS)

    def adapt(self, peers: Peers, site: Graph) -> Adaptation:
        adaptation, model, space = super().adapt(peers, site), peers.summary, peers.space or site.space
        weights, has_labels = model.extras["weights"], bool(adaptation.sample.folds)
        if not space.blocks:
            own, around = np.split(weights[:-1], 2)
            labels = model.counts.sum() + len(adaptation.sample.labels)
            terms, trust = [(HOPS[0], own), (HOPS[1], NEIGHBOUR_WEIGHT * around)], _trust(labels)
            adaptation.consult(
                Regression(model.classes, terms, 0 * weights[-1], trust * OWN_LABELS**has_labels)
            )
        elif adaptation.is_table:
            (labels, leverage), by_hop = model.extras["fit"].tolist(), table_terms(space, weights)
            adaptation.consult(Regression(model.classes, by_hop, weights[-1], _trust(labels), leverage))
        return adaptation


def _trust(labels: float) -> float:
    return MOST_TRUST * labels / (labels + HALF_TRUST_AT)


def probe_for(width: int) -> np.ndarray:
    """The public matrix Ω, of shape (2F, r), with unit columns. For narrow features it is the identity."""
    if 2 * width <= MOST_COLUMNS:
        return np.eye(2 * width, dtype=np.float32)
    columns = int(np.clip(MOST_ENTRIES // (2 * width), 1, MOST_COLUMNS))
    return probes(2 * width, columns) / np.float32(np.sqrt(2 * width))


def apply_rows(rows: UnitRows, walk: Walk, weights: np.ndarray) -> np.ndarray:
    """Z @ weights, for every node."""
    own, around = np.split(weights.astype(np.float32), 2)
    return rows.times(own) + NEIGHBOUR_WEIGHT * walk.neighbour_mean(rows.times(around))


def site_moments(graph: Graph) -> tuple[np.ndarray, np.ndarray, float]:
    """Over the labelled nodes: each class's mean z (C, 2F), ZᵀZ Ω (2F, r), and the trace of ZᵀZ."""
    classes, nodes, labels = held_classes(graph)
    rows, degree, probe = UnitRows(graph.features), Walk(graph).degree, probe_for(graph.space.width)
    shares = np.eye(len(classes), dtype=np.float32) / np.bincount(labels).astype(np.float32)
    targets, trace = np.zeros((len(probe), len(classes) + probe.shape[1])), 0.0
    for batch in np.array_split(np.arange(len(nodes)), 1 + len(nodes) * len(probe) // 2**24):
        links = graph.adjacency[nodes[batch]] * (NEIGHBOUR_WEIGHT / np.maximum(degree[nodes[batch]], 1))
        halves = [rows.rows(nodes[batch]), (links * rows.scale.T).tocsr() @ graph.features]
        probed = sum(half @ part for half, part in zip(halves, np.split(probe, 2), strict=True))
        targets += np.vstack([half.T @ np.hstack([shares[labels[batch]], probed]) for half in halves])
        trace += sum(float((half * half).sum()) for half in halves)
    means, moments = np.split(targets.astype(np.float32), [len(classes)], axis=1)
    return means.T, moments, trace


def solve_ridge(counts: np.ndarray, means: np.ndarray, moments: np.ndarray, trace: float) -> np.ndarray:
    """The weights (2F + 1, C), whose last row is the intercept, from the pooled sums."""
    labels, probe = counts.sum(), probe_for(means.shape[1] // 2)
    centre = counts @ means / labels
    directions, values = nystrom(probe, moments - labels * np.outer(centre, centre @ probe))
    scatter = max(trace - labels * centre @ centre, 1e-9)
    # Whatever the sketch missed is taken to be spread evenly over the remaining directions.
    rest = max(scatter - values.sum(), 0) / max(min(len(centre), labels) - len(values), 1)
    ridge = STRENGTH * scatter / labels
    targets = (counts[:, None] * (means - centre)).T
    inside = directions.T @ targets
    weights = directions @ (inside / (values + ridge)[:, None]) + (targets - directions @ inside) / (
        rest + ridge
    )
    return np.vstack([weights, counts / labels - centre @ weights]).astype(np.float32)
