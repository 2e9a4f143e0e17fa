"""A site whose column is far from all its peers': another unit, its own categories, or nothing at all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from umbel.exchange.columns import some_of
from umbel.graph import FeatureSpace
from umbel.graph.classes import class_key, match_classes
from umbel.graph.encoding import UNIT, spread_on_circles
from umbel.graph.features import EMPTY, FIRST_CIRCLE, SIZE
from umbel.summary import Summary

FAR = 2.0  # Standard deviations, between a site's mean and the nearest of its peers'.
UNLIKE = 0.2  # How far the cosine between its words and a peer's falls short of what is usual among them.


class OddColumns:
    """Sites differ in their class shares too, so only one class is compared: the one that most of them have."""

    def __init__(self, space: FeatureSpace, summaries: Mapping[str, Summary]) -> None:
        self._space, self._summaries, labels = space, summaries, defaultdict(list)
        for summary in summaries.values():
            for name, count in zip(summary.classes, summary.counts.tolist(), strict=True):
                labels[class_key(name)].append(count)
        commonest = sorted(labels, key=lambda name: (len(labels[name]), min(labels[name])))[-1:]
        rows = {
            site: summary.means[row]
            for site, summary in summaries.items()
            for row in match_classes(commonest, summary.classes)
            if summary.means is not None and row >= 0
        }
        self._sites, self._means = list(rows), np.array(list(rows.values()))
        # For each finding: the column's slots, whether it holds of each site, and the words for it.
        self._found = [*self._numbers(), *self._texts()] if len(rows) > 1 else []

    def remarks(self) -> Iterator[str]:
        for number, site in enumerate(self._sites):
            if found := [words for _, is_odd, words in self._found if is_odd[number]]:
                yield f"At {site!r}, unlike at its peers: {some_of(found)}."

    def levelled(self) -> list[Summary]:
        """The summaries, with each odd column moved to where most sites have it. Its contrasts stay as they are.

        Otherwise the model's overall mean, from which a site reads a number's spread, would be nobody's.
        """
        moves = np.zeros_like(self._means)
        for block, is_odd, _ in self._found:
            if 0 < 2 * is_odd.sum() < len(is_odd):
                slots = np.concatenate(
                    [np.arange(block.start, block.stop) + hop * self._space.width for hop in range(3)]
                )
                moves[np.ix_(is_odd, slots)] = (
                    self._means[~is_odd][:, slots].mean(axis=0) - self._means[is_odd][:, slots]
                )
        by_site = {site: move for site, move in zip(self._sites, moves, strict=True) if move.any()}
        return [
            replace(summary, means=summary.means + by_site[site]) if site in by_site else summary
            for site, summary in self._summaries.items()
        ]

    def _numbers(self) -> Iterator[tuple[slice, np.ndarray, str]]:
        for name, block in self._space.numbers():
            slots = self._means[:, block]
            filled = 1 - slots[:, EMPTY] / UNIT
            known = filled > 0.05
            yield block, ~known & (np.median(filled) >= 0.5), f"{name!r} is empty"
            if slots.shape[1] > FIRST_CIRCLE and known.sum() > 1:
                centres, is_far = slots[known, SIZE] / UNIT / filled[known], np.zeros_like(known)
                spread = np.median(spread_on_circles(slots[known, FIRST_CIRCLE:]))
                gaps = np.sort(abs(centres[:, None] - centres), axis=1)[:, 1]
                is_far[known] = (gaps > FAR * spread) & (spread > 0)
                yield block, is_far, f"{name!r} has another size, perhaps another unit"

    def _texts(self) -> Iterator[tuple[slice, np.ndarray, str]]:
        for name, block in self._space.texts().items():
            lengths = np.linalg.norm(self._means[:, block], axis=1)
            units = self._means[:, block] / np.maximum(lengths, 1e-9)[:, None]
            nearest = (units @ units.T - 2 * np.eye(len(units))).max(axis=1)
            usual = np.median(nearest) if len(units) > 2 else float(lengths.all())
            is_odd = (nearest < (1 - UNLIKE) * usual) & (usual > 0.8)
            yield block, is_odd & (lengths > 0), f"{name!r} has other words or categories"
            yield block, is_odd & (lengths == 0), f"{name!r} is empty"
