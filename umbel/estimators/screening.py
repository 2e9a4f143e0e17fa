"""Find sites whose uploads disagree sharply with their peers'.

A mean of n unit rows misses its class's centre by about 1 / n in squared distance. What remains of a
prototype's distance from its peers' is unexplained. Swapped labels and invented prototypes leave much
unexplained, and so does an inflated count, which disowns the very noise that would excuse the distance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from umbel.estimators.linear import probes
from umbel.estimators.summary import Summary
from umbel.graph.classes import class_key

SKETCH_WIDTH = 1024
FEWEST_SITES = 4
SPREAD = 0.75  # Smoothing leaves a row about this share of its variance.
SHARP = 0.4  # A site is suspect if it is off by this share of the squared distance between classes,
SURE = 6.0  # and by this many standard errors.
OUTSIZED = 10  # A site this many times the size of the median one starts outside the majority.


def sketch(summary: Summary, width: int) -> Summary:
    """The first `width` columns, folded to at most SKETCH_WIDTH, which roughly keeps inner products."""
    folded = summary.prototypes[:, :width].astype(np.float32)
    classes, width = folded.shape
    if width > SKETCH_WIDTH:
        padded = np.zeros((classes, width + -width % SKETCH_WIDTH), np.float32)
        padded[:, :width] = folded * probes(width, 1).T
        folded = padded.reshape(classes, -1, SKETCH_WIDTH).sum(axis=1)
    return Summary(summary.classes, summary.counts, folded)


def suspects(summaries: Sequence[Summary]) -> list[int]:
    """The positions of the sites to distrust, among summaries that name a class. Never more than half."""
    if len(summaries) < FEWEST_SITES:
        return []
    entries, places = Entries(summaries), np.arange(len(summaries))
    # Liars back one another up, so first find the half that agrees best, and judge everyone against it.
    trusted = ~entries.outsized
    for _ in range(3):
        ranks = np.nan_to_num(entries.distances(trusted).own) + entries.outsized
        trusted = np.isin(places, np.argsort(ranks, kind="stable")[: (len(summaries) + 1) // 2])
    own, other, between = entries.distances(trusted)
    too_long = entries.outsized & (entries.signal > 2 * np.median(entries.signal[trusted]) + 0.05)
    if not np.isfinite(own[trusted]).any():
        return np.flatnonzero(too_long).tolist()
    excess = own - np.nanmedian(own[trusted])
    error = 1.48 * np.nanmedian(np.abs(excess[trusted])) + 0.05 * entries.noise
    far = (excess > SHARP * between) & (excess > SURE * error * np.where(entries.outsized, 0.5, 1))
    # An honest site can be far from its peers, but its prototypes are then still nearest to their own class.
    misplaced = other - own < 0.1 * between
    return np.flatnonzero(~trusted & (too_long | (far & (misplaced | entries.outsized)))).tolist()


class Distances(NamedTuple):
    """Squared distances, net of the noise that the counts explain."""

    own: np.ndarray  # By site: from its prototypes to its peers' of the same class. NaN if it has no peers.
    other: np.ndarray  # By site: from its prototypes to the other classes.
    between: float  # Between two classes.


class Entries:
    """Every site's prototypes, one a row."""

    def __init__(self, summaries: Sequence[Summary]) -> None:
        names = [class_key(name) for summary in summaries for name in summary.classes]
        self._site = np.repeat(np.arange(len(summaries)), [len(summary.classes) for summary in summaries])
        self._label = np.unique(names, return_inverse=True)[1]
        self._counts = np.concatenate([summary.counts for summary in summaries], dtype=float)
        self._prototypes = np.concatenate([summary.prototypes for summary in summaries], dtype=np.float32)
        squares = np.vecdot(self._prototypes, self._prototypes)
        self._noise = SPREAD * np.maximum(1 - squares, 0) / np.maximum(self._counts - SPREAD, 1)
        self._signal = squares - self._noise
        labels = np.bincount(self._site, self._counts)
        self.outsized = labels > OUTSIZED * np.quantile(labels, 0.5, method="lower")
        self.noise, self.signal = self._by_site(self._noise), self._by_site(self._signal)

    def distances(self, trusted: np.ndarray) -> Distances:
        label, entries = self._label, np.arange(len(self._label))
        # A vote is bounded, so that a claimed count buys little say.
        votes = trusted[self._site] * np.minimum(self._counts, np.median(self._counts[trusted[self._site]]))
        totals, noise = np.bincount(label, votes), np.bincount(label, votes**2 * self._noise)
        sums = sparse.csr_array((votes.astype(np.float32), (label, entries))) @ self._prototypes
        shares = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
        products, centres = self._prototypes @ sums.T * shares, (np.vecdot(sums, sums) - noise) * shares**2
        to_class = np.where(totals > 0, self._signal[:, None] - 2 * products + centres, 0)
        others = (to_class.sum(axis=1) - to_class[entries, label]) / np.maximum(
            np.count_nonzero(totals) - (totals[label] > 0), 1
        )
        # A trusted prototype is part of its class's centre. This is its distance from the rest.
        peers = np.where(totals[label] - votes > 1e-3, totals[label] - votes, np.nan)
        own = (
            totals[label] ** 2 * to_class[entries, label] + 2 * totals[label] * votes * self._noise
        ) / peers**2
        between = np.median(
            (others - to_class[entries, label] - 2 * votes * shares[label] * self._noise)[votes > 0]
        )
        return Distances(self._by_site(own), self._by_site(others), float(between))

    def _by_site(self, values: np.ndarray) -> np.ndarray:
        """Each site's count-weighted mean of the values that are not NaN."""
        labels = np.bincount(self._site, self._counts * np.isfinite(values))
        return np.bincount(self._site, self._counts * np.nan_to_num(values)) / np.where(
            labels > 0, labels, np.nan
        )
