"""Labels that are no fair sample: known cases only, as many cases as controls, or a few of each class."""

from statistics import NormalDist

import numpy as np

from umbel.readout.scores import softmax

SIGNIFICANCE = 0.002
SURE, MANY = 0.9, 0.4
HARDLY_ANY, MISSED = 2, 12  # Where 12 labels are expected, two or fewer come once in 2,000 fair samples.
PRIOR_NODES, STEPS = 10.0, 50


def is_fair_sample(labelled: np.ndarray, weights: np.ndarray, unlabelled: np.ndarray) -> bool:
    """Whether labelled and unlabelled nodes get the same probabilities, but for chance (Lipton et al. 2018)."""
    if min(len(labelled), len(unlabelled)) < 2:
        return True
    shares = weights / weights.sum()
    variance = np.maximum(shares @ (labelled - shares @ labelled) ** 2, unlabelled.var(axis=0))
    error = np.sqrt(variance * (shares @ shares + 1 / len(unlabelled))) + 1e-9
    gap = np.abs(shares @ labelled - unlabelled.mean(axis=0))
    return bool((gap < -NormalDist().inv_cdf(SIGNIFICANCE / labelled.shape[1]) * error).all())


def lacks_a_class(
    counts: np.ndarray, in_model: np.ndarray, labelled: np.ndarray, unlabelled: np.ndarray
) -> bool:
    """Whether a class has hardly a label, though a calibrated model is sure of it at many of the other nodes.

    The model is believed only about a class of which it holds many labels (`in_model`). As far as it also
    finds that class among the labelled nodes, it is the model that errs.
    """
    found = np.count_nonzero(unlabelled > SURE, axis=0) / max(len(unlabelled), 1)
    found -= np.mean(labelled > SURE, axis=0)
    is_missed = (counts <= HARDLY_ANY) & (found > MANY) & (found * counts.sum() > MISSED)
    return bool((is_missed & (in_model > MISSED)).any())


def shift_towards(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The bias that fits logits, made for these class shares, to the nodes at hand (Saerens et al. 2002)."""
    shares, bias = np.maximum(shares, 1e-6), np.zeros(len(shares))
    for _ in range(STEPS):
        found = (softmax(logits + bias).sum(axis=0) + PRIOR_NODES * shares) / (len(logits) + PRIOR_NODES)
        bias = np.log(found / shares)
    return bias
