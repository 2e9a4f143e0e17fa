"""For tables: linear discriminant analysis, with the federation's class means and the site's covariance.

A node's row is z = [x, N x, N² x, log(1 + degree)], and class c has the direction (Σ + λI)⁻¹ (M_c − M̄).
Σ needs no labels, so every node of the site helps to estimate it.
"""

import numpy as np
import scipy

from umbel.readout.basis import PRIOR_NODES, Basis
from umbel.readout.class_means import HOPS, ClassMeans
from umbel.readout.evidence import Evidence
from umbel.readout.mixture import fit_mixture, offset_variance, without_noise
from umbel.readout.sample import MOST_NODES, Sample

HOP_WEIGHT, DEGREE_WEIGHT = 2.0, 1.0  # A mean over neighbours varies less than the node's own row.
RIDGE_PER_LABEL, LEAST_RIDGE = 20.0, 0.001  # λ = (20 / labels + 0.001) tr Σ
MOST_WORDS, MOST_FEATURES = 256, 800  # Σ is dense, so only the commonest features enter.
SHARE_VARIANCE = 0.02  # How far a site's class shares may lie from the model's.
DOUBT = 0.15  # A smaller correlation between neighbours than this says nothing of the edges,
AGREEMENT = 1.5  # and one within this factor of the model's agrees with it.


class Discriminant:
    def __init__(self, sample: Sample, basis: Basis) -> None:
        self.sample, self.basis = sample, basis.narrowed(MOST_WORDS, MOST_FEATURES)
        self.hops = sample.through(self.basis.matrix).dense_hops()
        self._weights = np.array([1, HOP_WEIGHT, HOP_WEIGHT], np.float32)[: len(self.hops)]
        degree = DEGREE_WEIGHT * np.log1p(sample.degree, dtype=np.float32)
        self.rows = np.column_stack(
            [*(w * rows for w, rows in zip(self._weights, self.hops, strict=True)), degree]
        )
        self.mean = self.rows[sample.crowd].mean(axis=0, dtype=float).astype(np.float32)
        self.rows -= self.mean
        crowd = self.rows[sample.crowd]
        self._crowd = crowd = crowd[:: -(-len(crowd) // MOST_NODES)]
        prior = np.r_[np.tile(self.basis.prior_variance, len(self.hops)), bool(sample.depth)]
        weight = PRIOR_NODES / len(crowd)  # The prior is rough, so it gives way quickly.
        self.covariance = (crowd.T @ crowd + np.diag(weight * prior)) / (len(crowd) + weight)

    def evidence(self, model: ClassMeans, share: float) -> Evidence:
        sample, labels = self.sample, max(model.counts[0].sum(), 1)
        means = self._in_rows(model)
        offsets = means.means - means.centre  # (G, C, D)
        width, counts = self.basis.matrix.shape[1], model.counts[0]
        offsets[..., width:-1] *= self._neighbours_agree(offsets[0], model.shares[0])
        # The class means come from all sites, so the covariance should too.
        pooled = self.covariance + np.diag(np.r_[np.outer(self._weights**2, self.basis.elsewhere).ravel(), 0])
        ridge = (RIDGE_PER_LABEL / labels + LEAST_RIDGE) * pooled.trace() + 1e-9
        gap, offset = self._gap(offsets[0], self.mean - means.centre[0, 0], pooled, ridge, counts)
        inverse, freedom = _inverse(pooled, ridge)
        directions = offsets @ inverse
        centres, shift = offsets[0] @ directions[0].T, directions[0] @ gap
        covariance = directions[0] @ self.covariance @ directions[0].T
        share_here = covariance.trace() / max(np.vdot(directions[0] @ pooled, directions[0]), 1e-30)
        to_logits, bias = fit_mixture(
            self._crowd @ directions[0].T + shift,
            covariance,
            without_noise(centres, counts, freedom),
            counts,
            offset,
            share_here,
        )
        weights = (directions.transpose(0, 2, 1) @ to_logits).astype(np.float32)  # (G, D, C)
        bias = bias + gap @ weights[0]
        held_out = np.zeros((len(sample.labels), len(bias)), np.float32)
        for fold in range(sample.folds):
            held_out[sample.fold == fold] = (
                self.rows[sample.labelled[sample.fold == fold]] @ weights[fold + 1]
            )
        unlabelled = (self.rows @ weights[0])[sample.unlabelled]
        return self.linear("discriminant", held_out, unlabelled, weights[0], bias, share)

    def linear(
        self,
        kind: str,
        held_out: np.ndarray,
        unlabelled: np.ndarray,
        weights: np.ndarray,
        bias: np.ndarray | float = 0,
        share: float = 1,
    ) -> Evidence:
        """The evidence `rows @ weights + bias`, in terms of the agreed features."""
        by_hop = zip(HOPS, self._weights, np.split(weights[:-1], len(self.hops)), strict=False)
        terms = [(hop, self.basis.matrix @ (weight * part)) for hop, weight, part in by_hop]
        intercept = bias - self.mean.astype(float) @ weights
        return Evidence(
            kind,
            held_out + bias,
            unlabelled + bias,
            terms,
            intercept,
            DEGREE_WEIGHT * weights[-1],
            share=share,
        )

    def _gap(
        self, offsets: np.ndarray, gap: np.ndarray, pooled: np.ndarray, ridge: float, counts: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The site's mean row less the model's, and the variance of the site's offset, from the nodes' own cells.

        Other class shares change every class's neighbours and degree, which is no offset. So those parts
        of the gap are replaced by what the shares that the own cells suggest would give.
        """
        own = slice(self.basis.matrix.shape[1])
        inverse, freedom = _inverse(pooled[own, own], ridge)
        directions = offsets[:, own] @ inverse
        centres, shift = directions @ offsets[:, own].T, directions @ gap[own]
        explained = shift @ np.linalg.pinv(centres, rtol=1e-5, hermitian=True) @ shift
        offset = offset_variance(
            (gap[own] @ inverse @ gap[own] - explained) / freedom, len(self._crowd), counts.sum()
        )
        signal = without_noise(
            centres, counts, freedom
        )  # Own cells that say nothing must not move the shares.
        more = (
            np.linalg.pinv(signal @ signal + offset / SHARE_VARIANCE * centres, rtol=1e-6, hermitian=True)
            @ signal
            @ shift
        )
        return np.r_[gap[own], more @ offsets[:, own.stop :]], offset

    def _neighbours_agree(self, offsets: np.ndarray, shares: np.ndarray) -> float:
        """How far the model's means over neighbours hold on this site's edges, from 0 to 1.

        They imply a covariance between a node's score and its neighbours', which needs no label to check.
        Sites with one class each, say, teach that neighbours are always alike.
        """
        if len(self.hops) < 2:
            return 1
        width = self.basis.matrix.shape[1]
        own, near = offsets[:, :width], offsets[:, width : 2 * width]
        u, v = self._crowd[:, :width] @ own.T, self._crowd[:, width : 2 * width] @ near.T
        centres, their_centres, spread = (
            own @ own.T,
            near @ near.T,
            np.sqrt(np.vdot(u, u) * np.vdot(v, v)) + 1e-30,
        )
        # A site with fewer cases than the federation has less variance between classes to show.
        shown = min(np.vdot(u, u) / len(u) / (shares @ np.vecdot(centres, centres) + 1e-30), 1)
        implied = shown * len(u) * shares @ np.vecdot(centres, their_centres) / spread
        doubt = DOUBT**2 + 4 / len(u)
        return float(
            np.clip((AGREEMENT * implied * np.vdot(u, v) / spread + doubt) / (implied**2 + doubt), 0, 1)
        )

    def _in_rows(self, model: ClassMeans) -> ClassMeans:
        width = self.basis.matrix.shape[0]
        parts = [
            weight
            * ClassMeans(model.counts, model.means[..., hop * width :]).through(self.basis.matrix).means
            for hop, weight in enumerate(self._weights)
        ]
        degree = DEGREE_WEIGHT * model.means[..., -1:] * bool(self.sample.depth)
        return ClassMeans(model.counts, np.concatenate([*parts, degree], axis=2))


def _inverse(covariance: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
    """(Σ + λI)⁻¹, and its degrees of freedom, tr(Σ (Σ + λI)⁻¹)."""
    inverse = scipy.linalg.inv(covariance + ridge * np.eye(len(covariance)), assume_a="pos")
    return inverse, max(len(inverse) - ridge * inverse.trace(), 1e-9)
