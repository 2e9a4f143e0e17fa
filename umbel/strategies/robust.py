"""SPEAR's shrinkage, with a bound on what any one site can do."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np
from pydantic import PositiveFloat

from umbel.strategies.base import Rule
from umbel.strategies.screening import OUTSIZED, suspects
from umbel.strategies.spear import shrinkage_terms, shrunk_prototypes
from umbel.summary import Summary


class Robust(Rule):
    """Drops sites that disagree sharply with their peers, and caps the counts of the rest.

    Both are measured against medians, which a dishonest minority cannot move past honest values.
    """

    name = "robust"
    cap: PositiveFloat = 1.5  # No site counts for much more than this many times the median site's labels.

    def ignores(self, summaries: Sequence[Summary]) -> list[bool]:
        held = [index for index, summary in enumerate(summaries) if summary.classes]
        dropped = {held[place] for place in suspects([summaries[index] for index in held])}
        return [index in dropped for index in range(len(summaries))]

    def aggregate(self, summaries: Sequence[Summary]) -> Summary:
        trusted = [summary for summary in summaries if summary.classes]
        usual = median_low(summary.counts.sum() for summary in trusted)
        usual_in_a_class = median_low(summary.counts.max() for summary in trusted)
        capped = []
        for summary in trusted:
            counts = summary.counts * self._cut(summary.counts.sum(), usual)
            capped.append(replace(summary, counts=counts * self._cut(counts, usual_in_a_class)))
        return super().aggregate(capped)

    def _cut(self, counts: np.ndarray, median: float) -> np.ndarray:
        """The factor that brings a count down to the cap, plus chance. An outsized one gets half the median."""
        most = np.where(counts > OUTSIZED * median, median / 2, self.cap * median + 2 * median**0.5)
        return np.minimum(most / counts, 1)

    def combine(self, prototypes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return shrunk_prototypes(shrinkage_terms(counts, prototypes, self.method.gamma).sum(axis=0)[None])[0]
