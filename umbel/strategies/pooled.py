"""The count-weighted mean of the sites' prototypes."""

from collections.abc import Mapping

import numpy as np

from umbel.strategies.base import AdditiveRule
from umbel.summary import Summary


class Pooled(AdditiveRule):
    name = "pooled"
    uses_means = reversible = True
    under_noise = "pooled"

    def terms(self, summary: Summary) -> np.ndarray:
        return np.column_stack([summary.counts, summary.counts[:, None] * summary.prototypes])

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        return Summary(classes, sums[:, 0], sums[:, 1:] / sums[:, :1])
