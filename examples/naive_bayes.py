"""A plug-in that also replaces what sites compute: Gaussian naive Bayes on smoothed features.

umbel simulate --strategy examples/naive_bayes.py

It needs only sums over sites, so it extends `AdditiveRule` and can run with `--masked`.
"""

from collections.abc import Mapping

import numpy as np

from umbel import AdditiveRule, Graph, Scores, Summary
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows


class NaiveBayes(AdditiveRule):
    def summarize(self, site: Graph) -> Summary:
        """The usual prototypes, and each feature's sum of squares over the labelled nodes."""
        usual, rows = super().summarize(site), UnitRows(site.features).rows(np.flatnonzero(site.labels >= 0))
        return Summary(usual.classes, usual.counts, usual.prototypes, {"squares": (rows * rows).sum(axis=0)})

    def terms(self, summary: Summary) -> np.ndarray:
        return np.column_stack([summary.counts, summary.counts[:, None] * summary.prototypes])

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        counts, means = sums[:, 0], sums[:, 1:] / sums[:, :1]
        variance = np.maximum(extras["squares"] - counts @ means**2, 0) / counts.sum()
        return Summary(classes, counts, means, {"variance": variance + variance.mean() + 1e-12})

    def predict(self, model: Summary, site: Graph) -> Scores:
        weights = model.prototypes / model.extras["variance"]
        scores = Walk(site).smooth(
            UnitRows(site.features).times(weights.T), self.method.alpha, self.method.hops
        )
        return Scores(model.classes, scores - np.vecdot(weights, model.prototypes) / 2 + np.log(model.shares))
