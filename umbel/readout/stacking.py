"""Weigh the kinds of evidence by how well each predicted labels that it had not seen (Wolpert 1992).

The logits are a weighted sum of the kinds, with one weight each, plus a bias for each class. Both are
the mode of their posterior, so a site with few labels stays near the usual ones. Since they maximise
the likelihood of held-out labels, the probabilities come out calibrated.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from umbel.readout.evidence import Evidence
from umbel.readout.sample import FOLDS, Sample
from umbel.readout.scores import softmax

# Each kind's usual weight, and the deviation of its prior.
PRIORS = {
    "discriminant": (1.0, 0.45),
    "regression": (1.2, 0.3),
    "belief": (0.8, 0.4),
    "affinity": (0.3, 0.4),
    "affinity_1": (0.0, 0.2),
    "affinity_2": (0.0, 0.2),
    "own_prototypes": (0.15, 0.4),
    "own_features": (0.3, 1.7),
    "neighbours_features": (0.5, 1.7),
    "own_regression": (0.3, 1.5),
    "votes_1": (0.0, 0.1),
    "votes_2": (0.05, 0.1),
    "trees": (0.35, 0.3),
}
# Neighbours may be unlike. Other weights cannot be negative.
SIGNED = "affinity_1", "affinity_2", "votes_1"
FROM_THE_MODEL = "discriminant", "regression", "belief"
BIAS_DEVIATION = 0.5


class Stack:
    def __init__(self, evidence: Sequence[Evidence], sample: Sample) -> None:
        self.labels, classes = sample.labels, len(sample.label_counts)
        self.scores = np.stack([kind.held_out for kind in evidence], dtype=np.float32)  # (K, labelled, C)
        # Where common classes were thinned out of the sample, each of their labels stands for several.
        self.stands_for = np.maximum(sample.label_counts, 1) / np.maximum(
            np.bincount(self.labels, minlength=classes), 1
        )
        usual = [PRIORS[kind.kind][0] * kind.share for kind in evidence]
        self._usual = np.r_[usual, np.zeros(classes)]
        self._deviation = np.r_[[PRIORS[kind.kind][1] for kind in evidence], np.full(classes, BIAS_DEVIATION)]
        self._lowest = np.r_[
            [-np.inf if kind.kind in SIGNED else 0 for kind in evidence], np.full(classes, -np.inf)
        ]

    def fit(self, which: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The weights (K,) and the bias (C,), from these labels."""
        kinds, labels = len(self.scores), self.labels[which]
        scores, nodes = self.scores[:, which].reshape(kinds, -1), np.arange(len(labels))
        thinning = -np.log(self.stands_for)
        # Steps are measured against the curvature, of the prior and of the likelihood, so that few are needed.
        spread = np.r_[
            self.scores[:, which].var(axis=2).sum(axis=1), np.bincount(labels, minlength=len(thinning))
        ]
        step = 1 / np.sqrt(self._deviation**-2 + spread / 2)

        def loss(moves: np.ndarray) -> tuple[float, np.ndarray]:
            values, deviations = self._usual + step * moves, step * moves / self._deviation
            logits = (values[:kinds].astype(np.float32) @ scores).reshape(len(labels), -1)
            logits += (values[kinds:] + thinning).astype(np.float32)
            errors, winners = softmax(logits), logits.argmax(axis=1)
            # Measured from the winner, since the label's own probability may round to 0.
            surprise = (logits[nodes, winners] - logits[nodes, labels] - np.log(errors[nodes, winners])).sum(
                dtype=float
            )
            errors[nodes, labels] -= 1
            slope = (
                np.concatenate([scores @ errors.ravel(), errors.sum(axis=0)]) + deviations / self._deviation
            )
            return surprise + deviations @ deviations / 2, step * slope

        bounds = [(lowest, np.inf) for lowest in (self._lowest - self._usual) / step]
        options = {"gtol": 0.1, "ftol": 1e-5, "maxiter": 60}
        moves = scipy.optimize.minimize(
            loss, np.zeros(len(step)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
        values = self._usual + step * moves
        return values[:kinds], values[kinds:]

    def probabilities(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        return softmax(np.tensordot(weights, self.scores, 1) + bias)

    def surprise(self) -> float:
        """The mean log-loss of the held-out labels, under the fitted weights."""
        weights, bias = self.fit()
        found = self.probabilities(weights, bias - np.log(self.stands_for))
        return -float(np.log(found[np.arange(len(found)), self.labels] + 1e-30).mean())

    def cross_validated(self) -> np.ndarray:
        """Each labelled node's probabilities, under weights that were not fitted to it either."""
        parts, found = (
            np.argsort(self.labels, kind="stable").argsort() % FOLDS,
            np.zeros(self.scores.shape[1:]),
        )
        for judged in (parts == part for part in range(min(FOLDS, len(parts)))):
            found[judged] = self.probabilities(*self.fit(~judged))[judged]
        return found


def usual_weights(evidence: Sequence[Evidence]) -> np.ndarray:
    """For a site whose labels can correct nothing."""
    return np.array([kind.share * (kind.kind in FROM_THE_MODEL) for kind in evidence])
