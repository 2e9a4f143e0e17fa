"""Sites also upload second moments, and the server solves one ridge regression."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from umbel.errors import UploadError
from umbel.estimators.ridge import LONGEST_ROW, apply_rows, probe_for, site_moments, solve_ridge
from umbel.estimators.scores import Scores, spread, standardized
from umbel.estimators.summary import Summary
from umbel.graph import UNLABELLED, Graph
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows
from umbel.rules.base import LONGEST_PROTOTYPE, check_prototypes
from umbel.rules.pooled import Pooled

HALF_TRUST_AT = 400  # Labels. With fewer, prototypes and unlabelled nodes do better than a regression.
SHARPNESS = 6.0  # From fitted one-hot targets to rough log-odds.


class Ridge(Pooled):
    """A class's row in the upload is its prototype, followed by its mean regression row."""

    def summarize(self, site: Graph) -> Summary:
        summary = super().summarize(site)
        means, moments, trace = site_moments(site)
        extras = {"moments": moments, "trace": np.array([trace])}
        return Summary(summary.classes, summary.counts, np.hstack([summary.prototypes, means]), extras)

    def check(self, summary: Summary, width: int) -> None:
        prototypes, means = np.split(summary.prototypes, [width], axis=1)
        shapes = {"moments": probe_for(width).shape, "trace": (1,)}
        check_prototypes(replace(summary, prototypes=prototypes), width, shapes)
        longest, trace = LONGEST_PROTOTYPE * LONGEST_ROW, summary.extras["trace"][0]
        if means.shape[1] != 2 * width or np.linalg.norm(means, axis=1).max(initial=0) > longest:
            raise UploadError("its class means are not means of unit rows")
        largest = np.linalg.norm(summary.extras["moments"], axis=0).max()
        if not (largest <= LONGEST_PROTOTYPE * trace and trace <= summary.counts.sum() * longest**2):
            raise UploadError("its second moments are larger than its counts allow")

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        pooled = super().solve(classes, sums, extras)
        prototypes, means = np.split(pooled.prototypes, [pooled.prototypes.shape[1] // 3], axis=1)
        weights = solve_ridge(pooled.counts, means, extras["moments"], extras["trace"][0])
        return Summary(classes, pooled.counts, prototypes, {"weights": weights})  # The moments stay here.

    def predict(self, model: Summary, site: Graph) -> Scores:
        """The regression, blended into the adaptive readout; with `cosine`, which adapts nothing, by itself."""
        weights = model.extras["weights"]
        fitted = apply_rows(UnitRows(site.features), Walk(site), weights[:-1]) + weights[-1]
        if self.method.readout == "cosine":
            return Scores(model.classes, fitted, lambda: SHARPNESS)
        usual = super().predict(model, site)
        trust = 0.5 * model.counts.sum() / (model.counts.sum() + HALF_TRUST_AT)
        trust *= 1 if (site.labels == UNLABELLED).all() else 0.7  # Own labels have been regressed on already.
        # The regression has no opinion on a class that only this site holds.
        logits, known = usual.logits.copy(), np.isin(usual.classes, model.classes)
        centre = logits[:, known].mean(axis=1, keepdims=True)
        fitted = centre + spread(logits[:, known]) * standardized(fitted)
        logits[:, known] += trust * (fitted - logits[:, known])
        return replace(usual, logits=logits)
