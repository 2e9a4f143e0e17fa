"""Which of a site's labels, verdicts and values may shape an upload."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from umbel.exchange.privacy.census import Census
from umbel.exchange.privacy.policy import Policy
from umbel.graph import UNLABELLED, Graph
from umbel.graph.classes import match_classes
from umbel.graph.rare_values import identifier_columns, without_rare_values
from umbel.settings import Method


@dataclass(frozen=True)
class Sharing:
    graph: Graph
    policy: Policy
    method: Method
    census: Census | None = None

    @property
    def fewest_labels(self) -> int:
        """Of a class that the site sends on its own account."""
        return 1 if self.method.epsilon and self.policy.relies_on_noise else self.policy.min_class_count

    @property
    def rare_below(self) -> int:
        """Under noise each node must move the sums only by its own row, so no rule can look at the others."""
        return 1 if self.method.epsilon else self.policy.min_class_count

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of training labels of each of the graph's classes, with what its verdicts are worth."""
        counts = np.bincount(self._labels + 1, minlength=len(self.graph.classes) + 1)[1:]
        return counts if self._verdicts is None else np.rint(counts + self._verdicts.sum(axis=0)).astype(int)

    @property
    def classes(self) -> tuple[str, ...]:
        """Those that go into the upload."""
        return tuple(compress(self.graph.classes, self._is_shared))

    @property
    def withheld(self) -> dict[str, int]:
        """The number of labels of each class that stays out. This never leaves the site."""
        counts = (self.counts * ~self._is_shared).tolist()
        return {name: count for name, count in zip(self.graph.classes, counts, strict=True) if count}

    def shareable(self) -> Graph:
        """The graph without all that may not shape an upload."""
        labels = self._labels
        if self.fewest_labels > 1 or self.method.epsilon:
            labels = np.where(np.append(self._is_shared, False)[labels], labels, UNLABELLED)
        verdicts = None if self._verdicts is None else self._verdicts * self._is_shared
        return without_rare_values(self.graph.relabelled(labels, verdicts), self.rare_below)

    def notes(self) -> Iterator[str]:
        """For the site's own operator: what stays out, and what would keep it in."""
        if self.rare_below > 1 and (columns := identifier_columns(self.graph)):
            yield f"Left out of the upload, as they look like identifiers: {', '.join(map(repr, columns))}."
        small = {name: count for name, count in self.withheld.items() if count < self.fewest_labels}
        if small:
            names = ", ".join(f"{name!r} ({count})" for name, count in small.items())
            pooling = " A masked deployment sends a class of its list once other sites hold enough of it."
            yield (
                f"Withheld, with fewer than {self.fewest_labels} labels: {names}. The site still uses them itself. "
                f"To send them, label more nodes, or lower min-class-count.{'' if self.method.epsilon else pooling}"
            )
        if unlisted := [name for name in self.withheld if name not in small]:
            yield f"Withheld, as --classes does not list them: {', '.join(map(repr, unlisted))}."

    @cached_property
    def _labels(self) -> np.ndarray:
        return self.graph.training_labels

    @cached_property
    def _verdicts(self) -> np.ndarray | None:
        """They depend on other nodes, so noise would not cover them."""
        if self.graph.verdicts is None or not self.policy.share_verdicts or self.method.epsilon:
            return None
        return self.graph.verdicts * (self._labels == UNLABELLED)[:, None]

    @cached_property
    def _is_shared(self) -> np.ndarray:
        enough, rows = (
            self.counts >= self.fewest_labels,
            match_classes(self.graph.classes, self.method.classes),
        )
        if self.method.epsilon:
            return enough & (rows >= 0)
        if not self.census:
            return enough
        return enough | ((self.counts > 0) & np.append(self.census.pooled, False)[rows])
