"""Fit a site model: gather the evidence, weigh it on the site's held-out labels, and add it up."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from umbel.graph import UNLABELLED, FeatureSpace, Graph
from umbel.graph.classes import class_key, match_classes
from umbel.graph.threads import one_blas_thread
from umbel.readout import local, trees
from umbel.readout.basis import PRIOR_NODES, fit_basis
from umbel.readout.class_means import ClassMeans, ClassSums
from umbel.readout.denoising import denoised
from umbel.readout.discriminant import Discriminant
from umbel.readout.evidence import Evidence
from umbel.readout.label_shift import is_fair_sample, lacks_a_class, shift_towards
from umbel.readout.prototypes import Prototypes
from umbel.readout.regression import Regression
from umbel.readout.sample import Sample
from umbel.readout.scorer import Scorer
from umbel.readout.scores import softmax
from umbel.readout.stacking import Stack, usual_weights
from umbel.site_effects import EFFECTS
from umbel.summary import Members, Summary, has_means

NEVER = -30.0  # The bias of a class that nobody has labelled.
TREES_MUST_SAVE = 0.003  # Of the log-loss.
WORDY = 0.25  # A table whose discriminant leaves out this much variance is also read by its prototypes.


@dataclass(frozen=True, eq=False)
class Peers:
    """What the federation tells a site."""

    summary: Summary  # Of the other sites' labels, and the site's own if they could not be taken out.
    space: FeatureSpace | None = None  # Its columns, if the site has more.
    own: Summary | None = None  # The summary of all the site's labels as they are now, if it is at hand.


class Adaptation:
    """With no `peers`, the site works alone. `smoothing` is the α and T of their prototypes."""

    @one_blas_thread()
    def __init__(self, peers: Peers | None, graph: Graph, smoothing: tuple[float, int]) -> None:
        self._peers, self._whole_graph = peers, graph
        self.classes = classes = _all_classes(peers.summary.classes if peers else (), Members(graph).classes)
        self._labels = np.append(match_classes(graph.classes, classes), UNLABELLED)[graph.labels]
        self.is_table = EFFECTS in peers.summary.extras if peers else has_means(graph, len(classes))
        shared = peers.space if peers and peers.space else graph.space
        # The discriminant learns a site's own columns from its own labels, if those have two classes.
        if not (self.is_table and len(set(self._labels[self._labels != UNLABELLED].tolist())) > 1):
            graph = graph.within(shared)
        self._graph, self._shared = graph, None if shared == graph.space else graph.space.slots_of(shared)
        self.sample = sample = Sample(graph, self._labels, len(classes), unit_rows=not self.is_table)
        self._own = ClassSums.at_site(
            graph, sample, classes, None if self.is_table else smoothing, peers.own if peers else None
        )
        model = self._own.alone()
        if peers:
            others = _over(peers.summary, classes)
            model = self._own.with_peers(others, classes, self._shared)
        self._rows = sample.features if sample.is_whole else sample.features[sample.crowd]
        self._basis = fit_basis(self._rows, graph.space, model, is_noisy=bool(peers and peers.summary.noise))
        self._discriminant = Discriminant(sample, self._basis) if self.is_table else None
        if peers and peers.summary.noise:
            self._evidence = self._evidence_from(model, self._denoised(others, peers.summary.noise))
        else:
            self._evidence = self._evidence_from(model)
        if not sample.is_whole and self._trees:  # On a large graph they take longer than all the rest.
            without = [kind for kind in self._evidence if not kind.trees]
            if Stack(self._evidence, sample).surprise() > Stack(without, sample).surprise() - TREES_MUST_SAVE:
                self._evidence = without
        self._counts, self._shares = model.counts[0], model.shares[0]
        self.scorer = self._scorer()

    @one_blas_thread()
    def cross_validated(self, *, alone: bool = False) -> np.ndarray:
        """(labelled, C): each sampled label's probabilities, as if it were unknown. It needs two classes' labels."""
        evidence = self._evidence_from(self._own.alone()) if alone else self._evidence
        found = Stack(evidence, self.sample).cross_validated()
        found *= (self._own.counts[0] if alone else self._counts) > 0
        return found / np.maximum(found.sum(axis=1, keepdims=True), 1e-300)

    @one_blas_thread()
    def consult(self, regression: Regression) -> None:
        """Let the server's regression have its say. Held-out labels weigh it, where its fit to them can be undone."""
        sample = self.sample
        if min(len(sample.nodes), len(self._logits)) < PRIOR_NODES or not regression.trust:
            return
        if self._shared is not None:
            regression = regression.among(self._shared, self._graph.space.width)
        evidence = regression.evidence(sample, self.classes, self._logits)
        if self.is_fair and regression.leverage is not None:
            rest = 1 - regression.trust
            self._evidence = [*(replace(kind, share=rest * kind.share) for kind in self._evidence), evidence]
            self.scorer = self._scorer()
        else:
            trust = regression.trust
            evidence = replace(evidence, bias=evidence.bias + self._logits.mean(axis=0))
            self.scorer = self.scorer.times(1 - trust).adding([evidence], [trust])

    def _evidence_from(self, model: ClassMeans, in_basis: ClassMeans | None = None) -> list[Evidence]:
        found = [self._discriminant.evidence(model, 1 - self._wide_share)] if self._discriminant else []
        if self._wide_share:
            matrix = self._basis.matrix
            own = self._own.alone().through(matrix) if self.sample.folds else None
            prototypes = Prototypes(self._in_basis, self._basis, in_basis or model.through(matrix))
            found += prototypes.evidence(own, self._wide_share)
        return found + self._local

    @cached_property
    def _wide_share(self) -> float:
        """How far the prototypes' evidence stands in for the discriminant's."""
        if not self._discriminant:
            return 1
        if self._discriminant.basis.matrix.shape == self._basis.matrix.shape:
            return 0
        kept = self._discriminant.hops[0].var(axis=0).sum()
        rows = self._in_basis.features
        left_out = 1 - kept / max(((rows**2).mean(axis=0) - rows.mean(axis=0) ** 2).sum(), 1e-12)
        return min(2 * float(left_out), 0.9) if left_out > WORDY else 0

    @cached_property
    def _in_basis(self) -> Sample:
        return self.sample.through(self._basis.matrix)

    @cached_property
    def _trees(self) -> trees.Trees | None:
        return trees.plant(self._whole_graph, self.sample, len(self.classes))

    @cached_property
    def _local(self) -> list[Evidence]:
        sample, classes = self.sample, len(self.classes)
        if not sample.folds:
            return []
        found = local.votes(sample, self._labels, classes)
        if self._discriminant:
            found.append(local.table_regression(self._discriminant, classes))
        if self._wide_share:
            found += local.wide_regressions(self._in_basis, self._basis, classes)
        if self._trees:
            found.append(trees.grow(self._trees, self._whole_graph, sample, classes))
        return found

    def _denoised(self, others: Summary, noise: float) -> ClassMeans:
        matrix = self._basis.matrix
        counts, sums = others.counts, others.counts[:, None] * others.prototypes
        return denoised(self._in_basis, matrix, counts, sums, noise, self._own.alone().through(matrix))

    def _scorer(self) -> Scorer:
        sample, evidence = self.sample, self._evidence
        weights, bias, shares = usual_weights(evidence), np.zeros(len(self.classes)), self._shares
        scores = [kind.unlabelled for kind in evidence]
        unlabelled = np.tensordot(weights, scores, 1)
        is_noisy = bool(self._peers and self._peers.summary.noise)
        has_mixture = bool(self._discriminant) or len(self.classes) == 2
        can_weigh = bool(sample.folds)
        if can_weigh and has_mixture and not is_noisy:
            held_out = np.tensordot(weights, [kind.held_out for kind in evidence], 1)
            can_weigh = not lacks_a_class(
                sample.label_counts, self._counts, softmax(held_out), softmax(unlabelled)
            )
        self.is_fair = can_weigh
        if can_weigh:
            stack = Stack(evidence, sample)
            weights, bias = stack.fit()
            unlabelled = np.tensordot(weights, scores, 1) + bias
            labelled, stands_for = stack.probabilities(weights, bias), stack.stands_for[sample.labels]
            self.is_fair = is_fair_sample(labelled, stands_for, softmax(unlabelled))
            shares = np.average(labelled, axis=0, weights=stands_for)
        # Without weighing, a mixture has found the class shares already, and noise leaves nothing to go by.
        if len(sample.labels) and not self.is_fair and (can_weigh or not (has_mixture or is_noisy)):
            shift = shift_towards(unlabelled, shares)
            bias, unlabelled = bias + shift, unlabelled + shift
        self._logits = np.vstack([unlabelled, np.log(labelled + 1e-9)]) if can_weigh else unlabelled
        space, grown = self._graph.space, None
        for kind, weight in zip(evidence, weights, strict=True):
            if self._trees and kind.trees and weight:
                grown = replace(self._trees, ensembles=kind.trees, weight=float(weight))
        empty = Scorer(
            self.classes,
            weights=np.zeros((0, space.width, len(self.classes)), np.float32),
            filters=np.zeros((1, 0), np.float32),
            votes=np.zeros(1, np.float32),
            shares=(sample.label_counts / max(int(sample.label_counts.sum()), 1)).astype(np.float32),
            by_degree=np.zeros(len(self.classes), np.float32),
            degrees=np.array([sample.degree.min(), sample.degree.max()]),
            bias=np.where(self._counts > 0, bias, NEVER),
            centre=self._rows.mean(axis=0).astype(np.float32),
            unit_rows=not self.is_table,
            slots=None if space == self._whole_graph.space else self._whole_graph.space.slots_of(space),
            trees=grown,
        )
        return empty.adding(evidence, weights)


def _all_classes(theirs: tuple[str, ...], own: tuple[str, ...]) -> tuple[str, ...]:
    new = [name for name, row in zip(own, match_classes(own, theirs), strict=True) if row < 0]
    return tuple(sorted([*theirs, *new], key=class_key))


def _over(summary: Summary, classes: tuple[str, ...]) -> Summary:
    """With a row for each of `classes`, of zeros where it has none."""
    if summary.classes == classes:
        return summary
    rows = match_classes(classes, summary.classes)

    def padded(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])[rows]

    extras = {EFFECTS: padded(summary.extras[EFFECTS])} if EFFECTS in summary.extras else {}
    return Summary(classes, padded(summary.counts), padded(summary.prototypes), extras)
