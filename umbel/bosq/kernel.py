"""The default classifier: a Gaussian process on smoothed embeddings, whose prior mean is the class names.

    onehot(class of x) − 1/C = w · names(x) + r(x) + noise,    r ~ GP(0, k),    k(a, b) = exp(γ (a·b − 1))

The names' weight w is zero or else normal, and its posterior given the labels has a closed form. The mean
of r is kernel ridge on what the names leave over: exact while the examples number `LANDMARKS` or fewer, and
Nyström's approximation beyond. Leave-one-out scores have a closed form too, so no label is held out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, special

from umbel.bosq.learner import Evidence
from umbel.bosq.names import name_scores
from umbel.bosq.network import Network, Shift
from umbel.bosq.smoothing import DEEP, LIGHT, NONE, Depth
from umbel.llm_service.progress import heartbeat

# These were chosen on the tuning nodes of Cora and CiteSeer: see `benchmarks/bosq.py`.
DECAY = 1 / 3  # γ
NOISE = 0.8  # A label's variance, against r's.
NAMES_WORTH = 2  # Labels a class. w's prior mean is the names' share of all that is known.
NAMES_DEVIATION = 0.06
NAMES_LOG_ODDS = 3  # That the names mean anything at all, before any label.
SHARPNESS = 18 * np.exp(np.linspace(-2, 2, 41))  # Factors from scores to logits; the middle one is the prior.
LANDMARKS = 1024
ROWS_AT_ONCE = 8192
LEFT_OUT_AT_MOST = 20_000


def kernel(rows: np.ndarray, others: np.ndarray, decay: float = DECAY) -> np.ndarray:
    cosines = rows @ others.T
    cosines -= 1
    cosines *= decay
    return np.exp(cosines, out=cosines)


class Ridge:
    """Minimises Σ weightₙ ‖kₙ β − valueₙ‖² + NOISE · βᵀ K β over these nodes, for any values."""

    def __init__(self, rows: np.ndarray, nodes: np.ndarray, weights: np.ndarray, seed: int) -> None:
        self.rows, self.nodes, self.weights = rows, nodes, weights
        self.landmarks = rows[np.random.default_rng(seed).permutation(nodes)[:LANDMARKS]]
        # The jitter keeps the system definite when two landmarks coincide.
        system = NOISE * (kernel(self.landmarks, self.landmarks) + 1e-4 * np.eye(len(self.landmarks)))
        for part, block in self._kernels(nodes):
            scaled = block * np.sqrt(weights[part, None], dtype=float)
            system += scaled.T @ scaled
        self.factor = linalg.cho_factor(system)

    def fit(self, values: np.ndarray) -> np.ndarray:
        return self.solve(self.nodes, self.weights[:, None] * values)

    def solve(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(Kᵀ W K + NOISE · K)⁻¹ Σ kₙᵀ valuesₙ."""
        total = np.zeros((len(self.landmarks), values.shape[1]))
        for part, block in self._kernels(nodes):
            total += block.T @ values[part]
        return linalg.cho_solve(self.factor, total)

    def predict(self, nodes: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        product = np.empty((len(nodes), coefficients.shape[1]), np.float32)
        for part, block in self._kernels(nodes):
            product[part] = block @ coefficients.astype(np.float32)
        return product

    def left_out_residuals(self, values: np.ndarray, examples: slice) -> np.ndarray:
        """Each of these examples' values, less what all the others predict for it."""
        residuals, coefficients = values[examples].astype(float), self.fit(values)
        for part, block in self._kernels(self.nodes[examples]):
            spread = (block * linalg.cho_solve(self.factor, block.T).T).sum(axis=1)
            leverage = self.weights[examples][part] * spread
            residuals[part] = (residuals[part] - block @ coefficients) / (1 - leverage[:, None])
        return residuals

    def _kernels(self, nodes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(nodes), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            yield part, kernel(self.rows[nodes[part]], self.landmarks)


@dataclass(frozen=True)
class NamesWeight:
    """w's posterior: zero, or else about `mean`."""

    mean: float = 0
    log_odds: float = 0  # That it is not zero.

    @classmethod
    def given(cls, ridge: Ridge, names: np.ndarray, coded: np.ndarray) -> NamesWeight:
        """By generalised least squares on the labels. r's variance is taken as a one-hot cell's, 1/C."""
        size, classes = coded.shape
        whitened = (names - ridge.predict(ridge.nodes, ridge.fit(names))) * (classes / NOISE)
        mean, precision = NAMES_WORTH / (NAMES_WORTH + size / classes), NAMES_DEVIATION**-2
        pull, curvature = precision * mean + np.sum(whitened * coded), precision + np.sum(whitened * names)
        log_bayes_factor = (pull**2 / curvature - precision * mean**2 + np.log(precision / curvature)) / 2
        return cls(max(float(pull / curvature), 0), NAMES_LOG_ODDS + float(log_bayes_factor))

    def expected(self, support: float = 0) -> float:
        """With a further log Bayes factor for the names."""
        return self.mean * float(special.expit(self.log_odds + support))


class Calibration:
    """What the labels alone settle, at one depth of smoothing: the names' weight, and the temperature."""

    def __init__(self, rows: np.ndarray, names: np.ndarray | None, labels: Evidence, seed: int) -> None:
        self.ridge = ridge = Ridge(rows, labels.nodes, labels.weights, seed)
        coded = _centred(labels.targets)
        self.names, self.weight = np.broadcast_to(np.float32(0), (len(rows), coded.shape[1])), NamesWeight()
        if names is not None:
            self.names = name_scores(rows, names)
            self.weight = NamesWeight.given(ridge, self.names[labels.nodes], coded)

        some = slice(None, None, 1 + len(coded) // LEFT_OUT_AT_MOST)
        residuals = coded - self.weight.expected() * self.names[labels.nodes]
        left_out, truth = coded[some] - ridge.left_out_residuals(residuals, some), labels.targets[some]
        self.hits = left_out.argmax(axis=1) == truth.argmax(axis=1)
        fair = truth * (labels.targets.sum(axis=0) > 1)  # Without its only label, a class is not learnt.
        losses = [-np.sum(special.log_softmax(s * left_out, axis=1) * fair) for s in SHARPNESS]
        self.sharpness = float(
            SHARPNESS[np.argmin(losses + 2 * np.log(SHARPNESS / np.median(SHARPNESS)) ** 2)]
        )


class KernelLearner:
    """Smooths deeply, unless the labels, each left out in turn, show clearly that less is better."""

    def __init__(self, network: Network, names: np.ndarray | None, labels: Evidence, seed: int) -> None:
        self.network, self.labels, self.seed = network, labels, seed
        self.depth, self.calibration = DEEP, Calibration(network.smoothed, names, labels, seed)
        for depth in (LIGHT, NONE) if len(labels.nodes) else ():
            rival = Calibration(self._smoothed(labels.shift, depth), names, labels, seed)
            hits, best = rival.hits, self.calibration.hits
            won, lost = np.sum(hits & ~best), np.sum(best & ~hits)
            if won - lost > 2 * np.sqrt(won + lost):  # McNemar's test
                self.depth, self.calibration = depth, rival

    def fit(self, evidence: Evidence) -> KernelFit:
        ridge = self.calibration.ridge
        if evidence is not self.labels:
            rows = self._smoothed(evidence.shift, self.depth) if len(evidence.shift.nodes) else ridge.rows
            ridge = Ridge(rows, evidence.nodes, evidence.weights, self.seed)
        return KernelFit(ridge, self.calibration, evidence)

    def _smoothed(self, shift: Shift, depth: Depth) -> np.ndarray:
        return self.network.smoother(shift.applied(self.network.features[self.network.entity]), depth)


class KernelFit:
    def __init__(self, ridge: Ridge, calibration: Calibration, evidence: Evidence) -> None:
        self.ridge, self.calibration, self.evidence = ridge, calibration, evidence
        self.names_weight = calibration.weight.expected(evidence.names_support)
        self._residuals = _centred(evidence.targets) - self.names_weight * calibration.names[evidence.nodes]
        self.coefficients = ridge.fit(self._residuals)

    @cached_property
    @heartbeat("Predicting")
    def outputs(self) -> np.ndarray:
        return self.calibration.sharpness * self._scores(np.arange(len(self.ridge.rows)))

    def beliefs(self, nodes: np.ndarray) -> np.ndarray:
        """(len(nodes), C) probabilities."""
        return self._probabilities(self._scores(nodes))

    def left_out_beliefs(self, examples: slice) -> np.ndarray:
        """The same for each of these examples, from all the others."""
        coded = _centred(self.evidence.targets[examples])
        return self._probabilities(coded - self.ridge.left_out_residuals(self._residuals, examples))

    def with_names_support(self, support: float) -> KernelFit:
        return KernelFit(self.ridge, self.calibration, replace(self.evidence, names_support=support))

    def weight_hypergradient(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The loss here is the examples' own cross-entropy, since none is held out."""
        examples = self.evidence.nodes
        slopes = self.calibration.sharpness * (self.beliefs(examples) - self.evidence.targets)
        sway = self.ridge.predict(nodes, self.ridge.solve(examples, slopes))
        return (sway * (_centred(targets) - self._scores(nodes))).sum(axis=1)

    def _scores(self, nodes: np.ndarray) -> np.ndarray:
        scores = self.ridge.predict(nodes, self.coefficients)
        scores += self.names_weight * self.calibration.names[nodes]
        return scores

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return special.softmax(self.calibration.sharpness * scores.astype(float), axis=1)


def _centred(targets: np.ndarray) -> np.ndarray:
    return targets - 1 / targets.shape[1]
