"""The default readout: the model, the graph's edges and the site's own labels, each for what it is worth."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from umbel.graph import UNLABELLED, Graph
from umbel.graph.propagation import Walk
from umbel.graph.threads import one_blas_thread
from umbel.graph.unit_rows import UnitRows
from umbel.readout.local import LocalEvidence
from umbel.readout.own_labels import Fold, OwnLabels, worth_of
from umbel.readout.scores import Gain, Scores
from umbel.readout.stacking import cross_validated_accuracy, stack
from umbel.readout.transfer import Transfer
from umbel.summary import Summary

# Each kind of evidence: its usual weight, and how far a site's own labels may be expected to move that.
WEIGHTS = {
    "belief": (0.8, 0.4),
    "affinity": (0.3, 0.4),
    "own_prototypes": (0.15, 0.4),
    "class_shares": (-0.2, 0.5),
    "own_features": (0.3, 1.7),
    "neighbours_features": (0.5, 1.7),
    "labels_nearby": (0.2, 1.7),
    "labels_two_hops_away": (0.6, 1.7),
}


@one_blas_thread()
def adaptive_scores(model: Summary, graph: Graph, alpha: float, hops: int) -> Scores:
    """`alpha` and `hops` are the smoothing of the uploads. The readout chooses its own."""
    if (graph.labels == UNLABELLED).all():
        return _without_labels(model, graph)
    fit = SiteFit(model, graph, alpha, hops)

    def gain() -> Gain | None:
        return gain_over_alone(fit.accuracy(), graph, alpha, hops) if len(fit.own.nodes) > 1 else None

    return Scores(fit.own.model.classes, fit.logits(), gain=gain)


@one_blas_thread()
def alone_scores(graph: Graph, alpha: float, hops: int) -> Scores:
    """The same readout with no federation. The graph must have a label."""
    fit = SiteFit(None, graph, alpha, hops)
    return Scores(fit.own.model.classes, fit.logits())


@one_blas_thread()
def gain_over_alone(accuracy: float, graph: Graph, alpha: float, hops: int) -> Gain:
    alone = SiteFit(None, graph, alpha, hops)
    return Gain(len(alone.held_out[1]), accuracy, alone.accuracy())


def _without_labels(model: Summary, graph: Graph) -> Scores:
    if model.noise:
        worth = worth_of(model.counts, model.noise, graph.space.width)
        model = Summary(model.classes, worth * model.counts, model.prototypes)
    transfer = Transfer(model, UnitRows(graph.features), Walk(graph), graph.labels != UNLABELLED)
    return Scores(model.classes, transfer.belief(model, transfer.affinity(model)), lambda: transfer.sharpness)


class SiteFit:
    """The readout on a graph that has labels."""

    def __init__(self, model: Summary | None, graph: Graph, alpha: float, hops: int) -> None:
        self.own = OwnLabels(model, graph, alpha, hops)
        self._transfer = Transfer(self.own.model, self.own.rows, self.own.walk, graph.labels != UNLABELLED)
        self._local = LocalEvidence(self.own, self._transfer.metric.weights)
        self._prior = np.array(list(WEIGHTS.values())).T

    def logits(self) -> np.ndarray:
        weights = stack(*self.held_out, *self._prior).astype(np.float32)
        logits = np.zeros((len(self.own.rows.scale), len(self.own.model.classes)), np.float32)
        for weight, scores in zip(weights, self._evidence(self.own.whole()), strict=True):
            logits += weight * scores
        return logits

    def accuracy(self) -> float:
        return cross_validated_accuracy(*self.held_out, *self._prior)

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The evidence (n, C, K) on labelled nodes, each from a fold that lacked its label, and their labels."""
        own, shape = self.own, (len(self.own.rows.scale), len(self.own.model.classes))
        evidence, labels = [np.empty((0, shape[1], self._prior.shape[1]))], [own.labels[:0]]
        for fold in own.folds():
            nodes = own.nodes[fold.held_out]
            evidence.append(
                np.stack([np.broadcast_to(each, shape)[nodes] for each in self._evidence(fold)], -1)
            )
            labels.append(own.labels[fold.held_out])
        return np.concatenate(evidence), np.concatenate(labels)

    def _evidence(self, fold: Fold) -> Iterator[np.ndarray]:
        """One kind at a time, in the order of WEIGHTS, so that a large graph holds few at once."""
        transfer, local = self._transfer, self._local
        affinity = transfer.affinity(fold.model)
        yield transfer.belief(fold.model, affinity) * np.float32(transfer.sharpness)
        yield affinity
        yield transfer.smoothed(transfer.affinity(self.own.prototypes(fold)))
        yield local.class_shares(fold)
        yield local.own_features(fold)
        yield local.neighbours_features(fold)
        yield local.labels_nearby(fold)
        yield local.labels_two_hops_away(fold)
