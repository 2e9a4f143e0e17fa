"""A site's own labels: put into a model, and taken out again a fold at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from umbel.graph import Graph
from umbel.graph.classes import class_key, match_classes
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows
from umbel.readout.linear import probes
from umbel.readout.receipts import received
from umbel.summary import Summary, held_classes, smoothed_prototypes

FOLDS = 4
ENOUGH_HELD_OUT = 400  # No further fold is run once this many labels have been held out,
LARGEST_FOLD = 2000  # and no fold is larger than this.
AUDIBLE = 2.0  # A noisy prototype that is worth fewer exact labels than this is ignored.


@dataclass(frozen=True, eq=False)
class Fold:
    held_out: np.ndarray  # Positions in `OwnLabels.nodes`. The last fold holds out none.
    kept: np.ndarray  # The others.
    model: Summary  # The model as it would be without the held-out labels.


class OwnLabels:
    """The labelled nodes of a graph, and `model` with all of them counted exactly once.

    With no model, that is the site's own prototypes. `alpha` and `hops` are the method's.
    """

    def __init__(self, model: Summary | None, graph: Graph, alpha: float, hops: int) -> None:
        self.rows, self.walk, self._smoothing = UnitRows(graph.features), Walk(graph), (alpha, hops)
        held, nodes, labels = held_classes(graph)
        self.model = own = smoothed_prototypes(graph, alpha, hops)
        if model is not None:
            self.model = _merged(model, own, smoothed_prototypes(graph, alpha, 0) if model.noise else own)
        labels = match_classes(held, self.model.classes)[labels]
        # Folds take every fourth node, in an order that mixes the classes and ignores the order of rows.
        arbitrary = self.walk.smooth(self.rows.times(probes(graph.space.width, 1)), 0.5, 2)[nodes, 0]
        order = np.lexsort((np.sin(50 * arbitrary).round(3), labels))
        self.nodes, self.labels = nodes[order], labels[order]

    def one_hot(self, which: np.ndarray) -> np.ndarray:
        """(N, C), with a 1 for each of these labels."""
        members = np.zeros((len(self.rows.scale), len(self.model.classes)), np.float32)
        members[self.nodes[which], self.labels[which]] = 1
        return members

    def prototypes(self, fold: Fold) -> Summary:
        """The class means of the labels that a fold keeps. The model's prototype counts as half a label."""
        members = self.one_hot(fold.kept)
        counts = members.sum(axis=0) + 0.5
        sums = self.rows.sums(members) + 0.5 * fold.model.prototypes
        return Summary(fold.model.classes, counts, sums / counts[:, None])

    def folds(self) -> Iterator[Fold]:
        """The folds to cross-validate on. One label alone cannot be held out."""
        everything, model = np.arange(len(self.nodes)), self.model
        stride = max(FOLDS, -(-len(everything) // LARGEST_FOLD))
        count = min(stride, len(everything), -(-ENOUGH_HELD_OUT * stride // max(len(everything), 1)))
        for first in range(count if len(everything) > 1 else 0):
            held_out = everything[first::stride]
            members = self.one_hot(held_out)
            sums = self.rows.sums(self.walk.smooth_transposed(members, *self._smoothing))
            counts = np.maximum(model.counts - members.sum(axis=0), 0)[:, None]
            prototypes = (model.counts[:, None] * model.prototypes - sums) / np.maximum(counts, 1e-6)
            prototypes = np.where(counts > 0.01, prototypes, model.mean).astype(np.float32)
            rest = Summary(model.classes, counts[:, 0], prototypes)
            yield Fold(held_out, np.delete(everything, held_out), rest)

    def whole(self) -> Fold:
        return Fold(np.arange(0), np.arange(len(self.nodes)), self.model)


def _merged(model: Summary, own: Summary, sent: Summary) -> Summary:
    """The model, with whichever of the site's classes it withheld or never sent.

    From a noisy model, what the site `sent` is taken out, so that `own` can go in without the noise.
    """
    spelling = {class_key(name): name for name in (*own.classes, *model.classes)}
    classes = tuple(spelling[key] for key in sorted(spelling))
    counts, sums = np.zeros(len(classes)), np.zeros((len(classes), own.prototypes.shape[1]))
    theirs, ours = match_classes(model.classes, classes), match_classes(own.classes, classes)
    counts[theirs], sums[theirs] = model.counts, model.counts[:, None] * model.prototypes
    if model.noise:
        counts[ours] = np.maximum(counts[ours] - sent.counts, 0)
        sums[ours] -= sent.counts[:, None] * sent.prototypes
        worth = worth_of(counts, model.noise, sums.shape[1])
        worth[counts * worth < AUDIBLE] = 0
        counts, sums = counts * worth, sums * worth[:, None]
    new = ~(received(model, own) & (counts[ours] >= own.counts))
    counts[ours[new]] += own.counts[new]
    sums[ours[new]] += own.counts[new, None] * own.prototypes[new]
    held = counts > 0
    prototypes = (sums[held] / counts[held, None]).astype(np.float32)
    return Summary(tuple(compress(classes, held)), counts[held], prototypes)


def worth_of(counts: np.ndarray, noise: float, width: int) -> np.ndarray:
    """What a label behind a noisy prototype is worth, against an exact one.

    A mean of n unit rows is off by about 1 / n in squared length, and the noise adds F σ² / n².
    """
    return counts / (counts + width * noise**2)
