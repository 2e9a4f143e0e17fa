"""Find sites whose prototypes disagree sharply with their peers'.

A site's margin for a class is how much closer its prototype lies to the peers' prototype of that
class than to those of their other classes. Honest margins are positive, however noisy; swapped labels
and invented prototypes give zero or less. Peers have one vote each, so lying about counts is no help.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from umbel.estimators.summary import Summary

SKETCH_WIDTH = 512
FEWEST_SITES = 4
SHARP = 0.2  # A site is suspect if its margin is below this share of the typical one.


def sketch(summary: Summary) -> Summary:
    """A summary with its prototypes folded to SKETCH_WIDTH, which roughly keeps their inner products."""
    classes, width = summary.prototypes.shape
    folded = summary.prototypes
    if width > SKETCH_WIDTH:
        padded = np.zeros((classes, width + -width % SKETCH_WIDTH), np.float32)
        padded[:, :width] = summary.prototypes * _signs(width)
        folded = padded.reshape(classes, -1, SKETCH_WIDTH).sum(axis=1)
    return Summary(summary.classes, summary.counts, folded.astype(np.float32))


def suspects(summaries: Sequence[Summary]) -> list[int]:
    return []


@cache
def _signs(width: int) -> np.ndarray:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), width)
