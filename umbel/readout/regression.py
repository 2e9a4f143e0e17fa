"""A regression that the server fitted to all sites' labels, as evidence at one site."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from umbel.graph.classes import match_classes
from umbel.readout.evidence import Evidence
from umbel.readout.sample import Filter, Sample
from umbel.readout.scores import spread


@dataclass(frozen=True, eq=False)
class Regression:
    """It predicts one-hot labels, less their mean."""

    classes: tuple[str, ...]
    terms: Sequence[tuple[Filter, np.ndarray]]
    by_degree: np.ndarray
    trust: float  # Its usual share of the logits.
    leverage: float | None = None  # How much a label moves its own prediction, if that is alike for all.

    def among(self, slots: np.ndarray, width: int) -> Regression:
        """Over more features, of which its own are these."""
        placing = sparse.eye_array(width, dtype=np.float32, format="csc")[:, slots]
        return replace(self, terms=[(filter, placing @ weights) for filter, weights in self.terms])

    def evidence(self, sample: Sample, classes: tuple[str, ...], logits: np.ndarray) -> Evidence:
        """Centred at the site, and scaled to vary from node to node as much as the site's own `logits` do."""
        columns = match_classes(self.classes, classes)
        placing = np.eye(len(classes), dtype=np.float32)[columns]
        terms, by_degree = (
            [(filter, weights @ placing) for filter, weights in self.terms],
            self.by_degree @ placing,
        )
        scores = np.log1p(sample.degree)[:, None] * by_degree
        scores = sum((sample.apply(weights, filter) for filter, weights in terms), scores)
        scores -= (mean := scores[sample.crowd].mean(axis=0))
        factor = spread((logits - logits.mean(axis=0))[:, columns]) / spread(scores[sample.crowd][:, columns])
        held_out = scores[sample.labelled]
        if self.leverage and sample.folds:  # As in generalised cross-validation.
            targets = (
                sample.labels[:, None] == np.arange(len(classes))
            ) - sample.label_counts / sample.label_counts.sum()
            held_out = (held_out - self.leverage * targets * placing.any(axis=0)) / (1 - self.leverage)
        terms = [(filter, factor * weights) for filter, weights in terms]
        unlabelled = factor * scores[sample.unlabelled]
        return Evidence(
            "regression",
            factor * held_out,
            unlabelled,
            terms,
            -factor * mean,
            factor * by_degree,
            share=self.trust,
        )
