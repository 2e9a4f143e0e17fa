"""SPEAR: shrink each site's prototypes towards its peers', the more so the fewer nodes it has."""

from collections.abc import Mapping

import numpy as np

from umbel.estimators.shrinkage import shrinkage_terms, shrunk_prototypes
from umbel.estimators.summary import Summary
from umbel.rules.base import AdditiveRule


class Shrinkage(AdditiveRule):
    def terms(self, summary: Summary) -> np.ndarray:
        return shrinkage_terms(summary.counts, summary.prototypes, self.method.gamma)

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        return Summary(classes, sums[:, 0], shrunk_prototypes(sums))
