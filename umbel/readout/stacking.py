"""Weigh a few kinds of evidence by how well each predicted labels that it had not seen.

The logits are a weighted sum of the kinds, with one weight each, shared by all classes. The weights are
the mode of their posterior, so a site with few labels stays near the usual ones. Since they maximise
the likelihood of held-out labels, the probabilities come out calibrated.
"""

import numpy as np

from umbel.readout.scores import softmax

NEWTON_STEPS = 6


def stack(evidence: np.ndarray, labels: np.ndarray, usual: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """The weights (K,) for `evidence` (n, C, K), under a Gaussian prior with these means and deviations."""
    evidence = evidence - evidence[np.arange(len(labels)), labels][:, None].astype(float)
    precision = doubt**-2.0

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp.reduce(evidence @ weights, axis=1).sum() + precision @ (weights - usual) ** 2 / 2

    weights, lowest = usual, loss(usual)
    for _ in range(NEWTON_STEPS):
        weighted = softmax(evidence @ weights)[..., None] * evidence
        expected = weighted.sum(axis=1)
        curvature = (
            np.tensordot(weighted, evidence, ((0, 1), (0, 1))) - expected.T @ expected + np.diag(precision)
        )
        step = np.linalg.solve(curvature, expected.sum(axis=0) + precision * (weights - usual))
        while (reached := loss(weights - step)) > lowest + 1e-9:
            step /= 2
        weights, lowest, gained = weights - step, reached, lowest - reached
        if gained < 1e-3:
            break
    return weights


def cross_validated_accuracy(
    evidence: np.ndarray, labels: np.ndarray, usual: np.ndarray, doubt: np.ndarray
) -> float:
    """Accuracy with weights that were not fitted to the node being judged either."""
    part, right = np.arange(len(labels)) % 4, 0
    for judged in (part == number for number in range(4)):
        weights = stack(evidence[~judged], labels[~judged], usual, doubt)
        right += int(np.sum((evidence[judged] @ weights).argmax(axis=1) == labels[judged]))
    return right / len(labels)
