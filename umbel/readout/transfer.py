"""Carry a model's prototypes onto a graph, using its edges and features but not its labels."""

from dataclasses import dataclass

import numpy as np

from umbel.graph import Matrix
from umbel.graph.products import product, transposed_product
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows
from umbel.readout.linear import conjugate_gradients
from umbel.readout.scores import softmax, standardized
from umbel.readout.separation import separation
from umbel.readout.whitening import fit_metric
from umbel.summary import Summary

PRIOR_LABELS = 5  # Added to each class's count.
ALIKE = 0.33  # Neighbours' scores follow a node's own at least this closely on a homophilous graph.
INFORMATIVE = 0.35  # A node's scores follow its neighbours' mean at least this closely if smoothing helps.
SELF_TRAINING_LABELS = 100  # Per class. With more, the graph's own guesses have nothing to add.
MOST_ROWS = 25_000  # A regression on a larger graph is fitted to a sample of its nodes.


@dataclass(frozen=True)
class Edges:
    """What the scores at the two ends of an edge say about each other."""

    likeness: float  # The slope of the neighbours' mean on a node's score.
    information: float  # The slope of a node's score on its neighbours' mean.
    likeness_at_two_hops: float
    degree: float

    @property
    def smoothing(self) -> tuple[float, int]:
        """α and T. The more noise is left after averaging over neighbours once, the further to go."""
        fades = self.likeness > self.likeness_at_two_hops  # Faint homophily still fades with distance.
        if self.likeness < ALIKE and not (fades and self.information >= INFORMATIVE):
            return 0.0, 0
        noise = max(1 - self.likeness, 0.01) / self.degree
        alpha = float(np.clip(0.9 + 0.14 * np.log(noise / 0.1), 0.5, 0.9))
        return alpha, max(2, round(1 / (1 - alpha)) - 1)


class Transfer:
    """The metric and the smoothing that suit one model on one graph.

    They are then applied to that model, or to the same model less some labels, for cross-validation.
    """

    def __init__(self, model: Summary, rows: UnitRows, walk: Walk, labelled: np.ndarray) -> None:
        self.rows, self.walk = rows, walk
        guesses = walk.smooth(rows.times(model.directions), 0.5, 2).argmax(axis=1)
        self.metric = fit_metric(model, rows, guesses, labelled)
        affinity = self.affinity(model)
        self.edges = _measure_edges(affinity, walk)
        apart = separation(model, rows, self.metric)
        # For Gaussian classes, log-odds are the standardised score times the separation. Smoothing adds to it.
        self.sharpness = 0.7 * apart + (min(apart, 0.5) if self.edges.smoothing[1] else 0)

    def affinity(self, model: Summary) -> np.ndarray:
        """(N, C), of unit variance: each node's offset from the mean, along each class's direction."""
        offsets = np.ascontiguousarray((model.prototypes - model.mean).T, np.float32)
        weights = self.metric(offsets)
        lengths = np.sqrt(np.maximum(np.vecdot(offsets.T, weights.T), 1e-20))
        weights /= lengths
        scores = self.rows.times(weights)
        scores -= (model.mean @ weights + 0.05 * lengths).astype(np.float32)
        return standardized(scores)

    def belief(self, model: Summary, affinity: np.ndarray) -> np.ndarray:
        """(N, C): the affinity, improved by whatever the edges and the unlabelled nodes offer."""
        belief = self._with_prior(model, affinity)
        if self.edges.likeness >= ALIKE and model.counts.mean() <= SELF_TRAINING_LABELS:
            belief = self._with_prior(model, self.affinity(self._self_trained(model, softmax(3 * belief))))
        elif self.edges.likeness < ALIKE and self.edges.degree:
            belief += self._from_neighbours(belief)
        return belief

    def smoothed(self, affinity: np.ndarray) -> np.ndarray:
        return standardized(self.walk.smooth_symmetric(affinity, *self.edges.smoothing))

    def _self_trained(self, model: Summary, guesses: np.ndarray) -> Summary:
        """Move each prototype part of the way to the mean of the nodes that seem to be of its class."""
        sizes = guesses.sum(axis=0)[:, None] + 1e-6
        trust = 0.5 * sizes / (sizes + 5 * model.counts[:, None])
        prototypes = (1 - trust) * model.prototypes + trust * self.rows.sums(guesses) / sizes
        return Summary(model.classes, model.counts, prototypes)

    def _with_prior(self, model: Summary, affinity: np.ndarray) -> np.ndarray:
        prior = (model.counts + PRIOR_LABELS) / (model.counts + PRIOR_LABELS).sum()
        smoothed = self.smoothed(affinity)
        smoothed += (0.7 / max(self.sharpness, 0.3) * np.log(prior)).astype(np.float32)
        return smoothed

    def _from_neighbours(self, belief: np.ndarray) -> np.ndarray:
        """Regress the guesses on the neighbours' features, which can reveal a class without sharing it."""
        rows, walk, weights = self.rows, self.walk, self.metric.weights
        step = -(-len(belief) // MOST_ROWS)
        sample = walk.neighbourhood_rows(rows, np.arange(0, len(belief), step)) if step > 1 else None
        guesses = softmax(1.5 * belief[::step])
        guesses -= guesses.mean(axis=0)

        def forwards(vectors: np.ndarray, sample: Matrix | None) -> np.ndarray:
            vectors = weights * vectors
            scores = walk.neighbourhood(rows.times(vectors)) if sample is None else product(sample, vectors)
            scores -= scores.mean(axis=0)
            return scores

        def backwards(scores: np.ndarray) -> np.ndarray:
            if sample is None:
                return weights * rows.sums(walk.neighbourhood_transposed(scores)).T / len(scores)
            return weights * transposed_product(sample, scores) / len(scores)

        ridge = np.float32(2e-5 + 0.02 / len(guesses))
        fit = conjugate_gradients(
            lambda v: backwards(forwards(v, sample)) + ridge * v, backwards(guesses), 10
        )
        return forwards(fit * (5 * guesses.shape[1] ** 0.5), None)


def _measure_edges(affinity: np.ndarray, walk: Walk) -> Edges:
    linked = walk.degree[:, 0] > 0
    if not linked.any():
        return Edges(0, 0, 0, 0)
    around = walk.neighbour_mean(affinity)
    squares, shared = np.vecdot(affinity, affinity), float(np.vecdot(affinity, around).sum())
    # Two steps may end where they began, and those walks are left out.
    returns = walk.neighbour_mean(1 / np.maximum(walk.degree, 1))[:, 0]
    further = np.vecdot(affinity, walk.neighbour_mean(around)).sum() - returns @ squares
    return Edges(
        likeness=shared / float(squares @ linked + 1e-9),
        information=shared / float(np.vecdot(around, around).sum() + 1e-9),
        likeness_at_two_hops=float(further / (squares @ (linked - returns) + 1e-9)),
        degree=float(walk.degree[linked].mean()),
    )
