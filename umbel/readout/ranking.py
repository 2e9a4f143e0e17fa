"""How well scores rank a class's nodes above the rest. Each function needs nodes of both kinds."""

import numpy as np

EXTREME_PLACEMENT = 0.4  # Two methods seldom place a node further apart than this.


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


def average_precision(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean, over positive nodes, of the precision among all nodes that score as high."""
    order = np.argsort(-scores)
    weights, positive = np.ones(len(order)) if weights is None else weights[order], positive[order]
    last_tie = np.searchsorted(-scores[order], -scores[order][positive], "right") - 1
    precision = (weights * positive).cumsum()[last_tie] / weights.cumsum()[last_tie]
    return float(np.average(precision, weights=weights[positive]))


def paired_accuracies(
    ours: np.ndarray, theirs: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float, float]:
    """Two methods' accuracies, from whether each got each node right, and the variance of their difference."""
    first, second = (float(np.average(right, weights=weights)) for right in (ours, theirs))
    return first, second, _variance_of_mean(ours.astype(float) - theirs, weights)


def paired_aucs(positive: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float, float]:
    """Both AUCs, and the variance of their difference by DeLong's method."""
    first, second = placements(positive, ours), placements(positive, theirs)
    variance = sum(
        _variance_of_mean(one - other, extreme=EXTREME_PLACEMENT)
        for one, other in zip(first, second, strict=True)
    )
    return float(first[0].mean()), float(second[0].mean()), variance


def _variance_of_mean(
    differences: np.ndarray, weights: np.ndarray | None = None, extreme: float = 1
) -> float:
    """Half a node's worth of each extreme is added (Agresti and Min 2005), or a few like nodes would look certain."""
    weights = np.ones(len(differences)) if weights is None else weights / weights.mean()
    deviations = weights * (differences - np.average(differences, weights=weights))
    return float((deviations @ deviations + extreme**2) / len(differences) ** 2)
