"""For wide features, such as words or embeddings: the nearest prototype, helped by edges and unlabelled nodes.

Nodes are compared with prototypes in a metric that damps what varies within classes. Where neighbours
are alike, the scores are smoothed along edges and the prototypes move towards the nodes that seem to be
theirs (self-training). Where they are not, the neighbours' features are a second view, which is
regressed on the first one's guesses (co-training; Blum and Mitchell 1998).
"""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy import sparse

from umbel.readout.basis import PRIOR_NODES, Basis
from umbel.readout.class_means import HOPS, ClassMeans
from umbel.readout.evidence import Evidence
from umbel.readout.homophily import fitted_smoothing, measure_homophily
from umbel.readout.metric import fit_metric
from umbel.readout.mixture import fit_mixture, offset_variance
from umbel.readout.sample import Filter, Sample, filtered
from umbel.readout.scores import softmax

PRIOR_LABELS = 5.0  # Added to each class's count, for its prior probability.
PRIOR_WEIGHT = 0.7
LEAST_SIGNAL = 0.05  # Of a prototype's squared offset, at least this share is taken to be real.
# Logits are standardised scores times so many separations, and up to so much more if they are smoothed.
SHARPNESS, SMOOTHING_BONUS = 0.6, 0.5
SELF_TRAINING, GUESSES_PER_LABEL, SELF_SHARPNESS = 0.7, 5.0, 3.0
ENOUGH_LABELS = 100  # Per class. With more, the graph's own guesses have nothing to add.
LABELS_TO_FIT = 500  # With so many, a large graph fits its smoothing to them, and makes no guesses.
CO_TRAINING, CO_RIDGE, CO_SHARPNESS, CO_STEPS = 5.0, 0.05, 1.5, 15
SMOOTHED_SPREAD = 0.65  # SPEAR's smoothing leaves a row about this share of its variance.


@dataclass(frozen=True, eq=False)
class Linear:
    """Scores (n, G, C) for each version of the class means, and the terms and bias behind the first."""

    scores: np.ndarray
    terms: list[tuple[Filter, np.ndarray]]
    bias: np.ndarray

    def __add__(self, other: Linear) -> Linear:
        return Linear(self.scores + other.scores, self.terms + other.terms, self.bias + other.bias)

    def times(self, factor: float) -> Linear:
        factor = np.float32(factor).item()
        return Linear(factor * self.scores, [(f, factor * w) for f, w in self.terms], factor * self.bias)

    def plus(self, bias: np.ndarray) -> Linear:
        return replace(self, scores=self.scores + bias.astype(np.float32), bias=self.bias + bias[0])


class Prototypes:
    """`sample` and `model` are in the coordinates of `basis`."""

    def __init__(self, sample: Sample, basis: Basis, model: ClassMeans) -> None:
        self.sample, self.basis, self.model = sample, basis, model
        self.metric = fit_metric(sample, model.whole, float(basis.prior_variance.sum()))
        self._weights, self._bias, centres = self._directions(model)
        self._hops = [self._shaped(scores) + self._bias for scores in sample.hops(self._weights, 2)]
        self.homophily = measure_homophily(sample, [scores[:, 0] for scores in self._hops])
        self.smoothing = sample.within_reach(self.homophily.smoothing)
        self._is_fitted = not sample.is_whole and sample.folds and len(sample.labels) >= LABELS_TO_FIT
        if self._is_fitted and sample.depth:
            further = islice(sample.hops(self._weights, sample.depth), 3, None) if sample.depth > 2 else ()
            hops = [*self._hops, *(self._shaped(scores) + self._bias for scores in further)]
            self.smoothing = fitted_smoothing(sample, [sample.held_out(scores) for scores in hops])
        # For Gaussian classes, log-odds are the standardised score times the classes' separation.
        scores, shares = self._hops[0][sample.crowd, 0], model.shares[0]
        variance = scores.var(axis=0) + max(self.metric.skew, 1 / len(scores)) * (shares @ centres**2)
        self._apart = centres.diagonal()
        separation = float(shares @ (self._apart / np.sqrt(variance + 1e-12)))
        self.sharpness = SHARPNESS * separation + min(separation, SMOOTHING_BONUS) * (len(self.smoothing) > 1)

    def evidence(self, own: ClassMeans | None, share: float) -> list[Evidence]:
        """The belief from the model, and for a site with labels, parts whose weights they can correct."""
        is_binary = self.model.counts.shape[1] == 2
        kinds = {"belief": self._calibrated() if is_binary else self._belief().times(self.sharpness)}
        if own is not None:
            for name, hop, scores in zip(
                ("affinity", "affinity_1", "affinity_2"), HOPS, self._hops, strict=True
            ):
                if len(hop) <= self.sample.depth + 1:
                    kinds[name] = self._standardised(scores, hop, self._weights, self._bias)
            weight = (own.counts / (own.counts + 0.5)).astype(np.float32)[..., None]
            means = weight * own.means + (1 - weight) * self.model.means
            kinds["own_prototypes"] = self._smoothed(ClassMeans(own.counts + 0.5, means))
        return [
            Evidence(
                name,
                self.sample.held_out(kind.scores),
                kind.scores[self.sample.unlabelled, 0],
                [(filter, self.basis.matrix @ weights) for filter, weights in kind.terms],
                kind.bias,
                share=share,
            )
            for name, kind in kinds.items()
        ]

    def _belief(self) -> Linear:
        model, counts = self.model, self.model.counts + PRIOR_LABELS
        counts = counts if model.trust is None else counts * model.trust
        prior = PRIOR_WEIGHT / max(self.sharpness, 0.3) * np.log(counts / counts.sum(axis=1, keepdims=True))
        belief = self._standardised(self._scores(), self.smoothing, self._weights, self._bias).plus(prior)
        if self._is_fitted:
            return belief
        if self.homophily.is_strong and model.counts[0].mean() <= ENOUGH_LABELS:
            return self._smoothed(self._self_trained(softmax(SELF_SHARPNESS * belief.scores))).plus(prior)
        if self.sample.depth and not self.homophily.is_strong:
            return belief + self._co_trained(softmax(CO_SHARPNESS * belief.scores))
        return belief

    def _calibrated(self) -> Linear:
        """With two classes one is often rare, and the border matters more than the direction."""
        sample, counts, scores, weights = (
            self.sample,
            self.model.counts[0],
            self._scores(),
            self._weights[:, :2],
        )
        own, crowd = self._hops[0][sample.crowd, 0], scores[sample.crowd, 0]
        # Smoothing keeps as much of the distance between the classes as neighbours are alike.
        signal = min(self._apart.prod() / (np.mean(own**2) + 1e-30), 1)
        alike = float(np.clip(self.homophily.slope / max(signal, 1e-3), 0, 1))
        centres = (
            np.polyval(self.smoothing[::-1], alike) * self._apart[:, None] * np.array([[1, -1], [-1, 1]])
        )
        weight = PRIOR_NODES / len(crowd)
        prior = weights.T * self.basis.prior_variance @ weights
        scatter = len(crowd) * np.cov(crowd.T, bias=True)
        gap = self.metric.mean - self.model.centre[0, 0]
        unexplained = (gap @ self.metric(gap) - (gap @ weights[:, 0]) ** 2) / self.metric.spread
        offset = offset_variance(float(unexplained), len(crowd), counts.sum())
        to_logits, bias = fit_mixture(
            crowd, (scatter + weight * prior) / (len(crowd) + weight), centres, counts, offset
        )
        to_logits = to_logits.astype(np.float32)
        belief = Linear(
            scores @ to_logits, [(self.smoothing, weights @ to_logits)], self._bias[0] @ to_logits
        )
        belief = belief.plus(bias[None])
        if (
            sample.depth
            and not self._is_fitted
            and len(self.smoothing) == 1
            and len(crowd) > 10 * PRIOR_NODES
        ):
            return belief + self._co_trained(softmax(belief.scores)).times(self.sharpness)
        return belief

    def _scores(self) -> np.ndarray:
        if len(self.smoothing) <= len(self._hops):
            return filtered(self._hops, self.smoothing)
        return self._shaped(self.sample.apply(self._weights, self.smoothing)) + self._bias

    def _directions(self, model: ClassMeans) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights (D, G·C) of length 1 in the metric, their bias (G, C), and the first version's centres' scores."""
        centre, classes = model.centre, model.counts.shape[1]
        offsets = (model.means - centre).reshape(-1, centre.shape[2])
        weights = self.metric(offsets)
        squares = np.maximum(np.vecdot(offsets, weights), 1e-20).reshape(model.counts.shape)
        weights *= (1 / np.sqrt(squares)).reshape(-1, 1)
        # A prototype of n nodes is off by spread / n in squared length, which is no real distance.
        noise = (1 - model.shares) * SMOOTHED_SPREAD * self.metric.spread / np.maximum(model.counts, 1e-6)
        apart = np.maximum(squares - noise, LEAST_SIGNAL * squares) / np.sqrt(squares)
        if (
            model.trust is not None and classes > 2
        ):  # The noisy prototypes were filtered about the site's own mean.
            weights *= np.sqrt(model.trust).reshape(-1, 1)
            centre = self.metric.mean
        bias = -np.vecdot(weights.reshape(model.means.shape), centre)
        centres = offsets[:classes] @ weights[:classes].T
        np.fill_diagonal(centres, apart[0])
        return np.ascontiguousarray(weights.T), bias.astype(np.float32), centres

    def _smoothed(self, model: ClassMeans) -> Linear:
        weights, bias, _ = self._directions(model)
        scores = self._shaped(self.sample.apply(weights, self.smoothing)) + bias
        return self._standardised(scores, self.smoothing, weights, bias)

    def _standardised(
        self, scores: np.ndarray, filter: Filter, weights: np.ndarray, bias: np.ndarray
    ) -> Linear:
        """With a variance of 1 about each node's mean. For a handful of nodes, the model's centres set the scale."""
        crowd, classes = scores[self.sample.crowd], scores.shape[2]
        squares = np.einsum("ngc,ngc->g", crowd, crowd) - (crowd.sum(axis=2) ** 2).sum(axis=0) / classes
        weight = PRIOR_NODES / len(crowd)
        variance = (squares + weight * 2 * self._apart.mean() ** 2) / (classes * (len(crowd) + weight))
        scale = (1 / np.sqrt(np.maximum(variance, 1e-16))).astype(np.float32)
        return Linear(
            scores * scale[:, None], [(filter, scale[0] * weights[:, :classes])], scale[0] * bias[0]
        )

    def _self_trained(self, guesses: np.ndarray) -> ClassMeans:
        """Move each prototype part of the way to the mean of the nodes that seem to be of its class."""
        model, sizes = self.model, guesses.sum(axis=0) + 1e-6
        trust = (SELF_TRAINING * sizes / (sizes + GUESSES_PER_LABEL * model.counts)).astype(np.float32)
        sums = self.sample.apply_transposed(
            guesses.reshape(len(guesses), -1) * (trust / sizes).ravel(), [1.0]
        )
        return replace(model, means=(1 - trust[..., None]) * model.means + sums.T.reshape(model.means.shape))

    def _co_trained(self, guesses: np.ndarray) -> Linear:
        """A ridge regression of the guesses on the neighbours' mean features."""
        sample, (nodes, _, classes) = self.sample, guesses.shape
        shape, ridge = (sample.features.shape[1], guesses[0].size), np.float32(CO_RIDGE * self.metric.total)

        def backwards(scores: np.ndarray) -> np.ndarray:
            return sample.apply_transposed(scores - scores.mean(axis=0), HOPS[1]).ravel()

        def normal(weights: np.ndarray) -> np.ndarray:
            return backwards(sample.apply(weights.reshape(shape), HOPS[1])) + ridge * weights

        targets = backwards(guesses.reshape(nodes, -1))
        operator = sparse.linalg.LinearOperator((len(targets), len(targets)), normal, dtype=np.float32)
        weights = (
            CO_TRAINING
            * classes**0.5
            * sparse.linalg.cg(operator, targets, maxiter=CO_STEPS)[0].reshape(shape)
        )
        scores = self._shaped(sample.apply(weights, HOPS[1]))
        return Linear(scores, [(HOPS[1], weights[:, :classes])], np.zeros(classes)).plus(-scores.mean(axis=0))

    def _shaped(self, scores: np.ndarray) -> np.ndarray:
        return scores.reshape(len(scores), *self.model.counts.shape)
