"""Find sites whose uploads disagree sharply with their peers'.

A mean of n unit rows misses its class's centre by about 1 / n in squared distance. What remains of a
prototype's distance from its peers' is unexplained. Swapped labels and invented prototypes leave much
unexplained, and so does an inflated count, which disowns the very noise that would excuse the distance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from umbel.graph.classes import class_key
from umbel.graph.threads import one_blas_thread
from umbel.summary import Summary

FEWEST_SITES = 4
SPREAD = 0.75  # Smoothing leaves a row about this share of its variance.
SHARP = 0.4  # A site is suspect if it is off by this share of the squared distance between classes,
SURE = 6.0  # and by this many standard errors.
OUTSIZED = 10  # A site this many times the size of the median one starts outside the majority.


@one_blas_thread()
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
    own, nearest, noise, between = entries.distances(trusted)
    usual_signal = np.median(entries.signal[trusted])
    too_long = entries.outsized & (entries.signal > 2 * usual_signal + 0.05)
    if not np.isfinite(own[trusted]).any():
        return np.flatnonzero(too_long).tolist()
    excess = own - np.nanmedian(own[trusted])
    error = 1.48 * np.nanmedian(np.abs(excess[trusted])) + 0.05 * noise
    far = (excess > SHARP * between) & (excess > SURE * error * np.where(entries.outsized, 0.5, 1))
    # An honest site can be far from its peers, but not much nearer to other classes, nor unlike all data.
    misplaced = (own - nearest > SHARP * excess) | (excess > usual_signal)
    return np.flatnonzero(~trusted & (too_long | (far & (misplaced | entries.outsized)))).tolist()


class Distances(NamedTuple):
    """Squared distances, net of the noise that the counts explain."""

    own: np.ndarray  # By site: from its prototypes to its peers' of the same class. NaN if it has no peers.
    nearest: np.ndarray  # By site: from its prototypes to the nearest other class.
    noise: np.ndarray  # By site: the noise that was taken out of `own`.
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
        if not (
            single := self._counts < 2
        ).all():  # One row cannot show its own spread, so go by the others'.
            self._noise[single] = np.maximum(squares[single] - np.median((squares - self._noise)[~single]), 0)
        self._signal = squares - self._noise
        labels = np.bincount(self._site, self._counts)
        self.outsized = labels > OUTSIZED * np.quantile(labels, 0.5, method="lower")
        self.signal = self._by_site(self._signal, self._counts)

    def distances(self, trusted: np.ndarray) -> Distances:
        label, entries = self._label, np.arange(len(self._label))
        # A vote is bounded, so that a claimed count buys little say.
        votes = trusted[self._site] * np.minimum(self._counts, np.median(self._counts[trusted[self._site]]))
        totals, noise = np.bincount(label, votes), np.bincount(label, votes**2 * self._noise)
        sums = sparse.csr_array((votes.astype(np.float32), (label, entries))) @ self._prototypes
        shares = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
        products, centres = self._prototypes @ sums.T * shares, (np.vecdot(sums, sums) - noise) * shares**2
        to_class = np.where(totals > 0, self._signal[:, None] - 2 * products + centres, 0)
        to_own, total = to_class[entries, label], totals[label]
        to_others = (to_class.sum(axis=1) - to_own) / np.maximum(np.count_nonzero(totals) - (total > 0), 1)
        between = np.median((to_others - to_own - 2 * votes * shares[label] * self._noise)[votes > 0])
        # A trusted prototype is part of its class's centre. `own` is its distance from the rest.
        peers = np.where(total - votes > 1e-3, total - votes, np.nan)
        own = (total**2 * to_own + 2 * total * votes * self._noise) / peers**2
        both_noises = self._noise + (noise[label] - votes**2 * self._noise) / peers**2
        to_class[entries, label] = to_class[:, totals == 0] = np.inf
        weights = np.nan_to_num(1 / (1 / self._counts + 1 / peers))  # Both ends must be well known.
        by_site = [self._by_site(values, weights) for values in (own, to_class.min(axis=1), both_noises)]
        return Distances(by_site[0], by_site[1], by_site[2], float(between))

    def _by_site(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each site's weighted mean of its finite values; NaN if it has none."""
        total = np.bincount(self._site, weights * np.isfinite(values))
        sums = np.bincount(self._site, weights * np.nan_to_num(values, posinf=0))
        return sums / np.where(total > 0, total, np.nan)
