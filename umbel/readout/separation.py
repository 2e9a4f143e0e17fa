"""How far apart a model's classes lie, judged without a label. Confidences start from this."""

import numpy as np

from umbel.graph.unit_rows import UnitRows
from umbel.readout.whitening import Metric
from umbel.summary import Summary

MOST_NODES = 5000
SMOOTHED_SPREAD = 0.65  # Smoothing leaves a labelled row about this share of its variance.


def separation(model: Summary, rows: UnitRows, metric: Metric | None = None) -> float:
    """The mean distance from a class to the centre, in standard deviations of the nodes' scores.

    A prototype of n nodes is off by spread / n in squared length, which is no real distance.
    """
    offsets = np.ascontiguousarray((model.prototypes - model.mean).T, np.float32)
    weights = metric(offsets) if metric else offsets
    spread, skew = (metric.spread, metric.skew) if metric else (1 - model.mean @ model.mean, 0.3)
    noise = (1 - model.shares) * SMOOTHED_SPREAD * spread / np.maximum(model.counts, 1e-6)
    centres = offsets.T @ weights  # The score that each class's centre gets for each class.
    np.fill_diagonal(centres, np.maximum(centres.diagonal() - noise, 0))
    scores = UnitRows(rows.features[:: -(-len(rows.scale) // MOST_NODES)]).times(weights)
    # A skewed site lacks the variance between classes, so that part is taken from the model.
    variance = scores.var(axis=0) + max(skew, 1 / len(scores)) * (model.shares @ centres**2)
    return float(model.shares @ (centres.diagonal() / np.sqrt(variance + 1e-24)))
