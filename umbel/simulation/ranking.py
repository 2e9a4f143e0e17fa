"""How well scores rank a class's nodes above the rest. Each function needs nodes of both kinds."""

import numpy as np


def placements(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each positive node the share of negatives below it, and for each negative the share of positives above.

    A tie counts half. The mean of either is the area under the ROC curve (DeLong et al. 1988).
    """

    def below(others: np.ndarray, own: np.ndarray) -> np.ndarray:
        others = np.sort(others)
        return (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / (2 * len(others))

    return below(scores[~positive], scores[positive]), 1 - below(scores[positive], scores[~positive])


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    return float(placements(positive, scores)[0].mean())


def average_precision(positive: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over positive nodes, of the precision among all nodes that score as high."""
    found, everyone = np.sort(-scores[positive]), np.sort(-scores)
    return float(np.mean(found.searchsorted(found, "right") / everyone.searchsorted(found, "right")))
