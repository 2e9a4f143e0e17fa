"""SPEAR's shrinkage, with a bound on what any one site can do."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np

from umbel.estimators.screening import sketch, suspects
from umbel.estimators.shrinkage import shrinkage_terms, shrunk_prototypes
from umbel.estimators.summary import Summary
from umbel.rules.base import Rule

log = logging.getLogger(__name__)


class Robust(Rule):
    """Drops sites that disagree sharply with their peers, and caps the counts of the rest.

    Both are measured against medians, which a dishonest minority cannot move past honest values.
    """

    cap: float = 1.5  # No site counts for more labels than this many times the median site.

    def aggregate(self, summaries: Sequence[Summary]) -> Summary:
        summaries = [summary for summary in summaries if summary.classes]
        dropped = set(suspects([sketch(summary, summary.prototypes.shape[1]) for summary in summaries]))
        trusted = [summary for index, summary in enumerate(summaries) if index not in dropped]
        most = self.cap * median_low(summary.counts.sum() for summary in trusted)
        most_in_a_class = self.cap * median_low(summary.counts.max() for summary in trusted)
        capped = [
            replace(each, counts=np.minimum(each.counts * min(1, most / each.counts.sum()), most_in_a_class))
            for each in trusted
        ]
        if dropped:
            log.warning("The model ignores %d sites that disagree sharply with their peers.", len(dropped))
        return super().aggregate(capped)

    def combine(self, prototypes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return shrunk_prototypes(shrinkage_terms(counts, prototypes, self.method.gamma).sum(axis=0)[None])[0]
