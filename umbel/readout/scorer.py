"""What a site has learnt, as plain arrays. A node's logits depend on these and its neighbourhood alone.

All linear evidence is added up before it is propagated, so scoring takes one pass over the edges a hop:

    logits = Σ_h Nʰ (X W_h + votes_h (Y − shares)) + log(1 + degree) · by_degree + bias + trees.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from umbel.graph import UNLABELLED, Graph
from umbel.graph.classes import match_classes
from umbel.graph.neighbours import Neighbours
from umbel.graph.products import rows_times
from umbel.graph.recurrence import whole
from umbel.graph.threads import one_blas_thread
from umbel.graph.unit_rows import UnitRows
from umbel.readout.evidence import Evidence
from umbel.readout.trees import Trees
from umbel.summary import class_blocks


@dataclass(frozen=True, eq=False)
class Scorer:
    classes: tuple[str, ...]
    weights: np.ndarray  # (K, F, C)
    filters: np.ndarray  # (hops + 1, K): W_h = Σ filters[h, k] weights[k]
    votes: np.ndarray  # (hops + 1,)
    shares: np.ndarray  # (C,) of the site's labels
    by_degree: np.ndarray  # (C,)
    degrees: np.ndarray  # The least and the most that the site had. Others count as the nearest of them.
    bias: np.ndarray  # (C,)
    centre: np.ndarray  # (F,) the site's mean row, against which reasons are measured
    unit_rows: bool  # Whether X has rows of length 1.
    slots: np.ndarray | None = None  # The features of X, if the site has columns that the model lacks.
    trees: Trees | None = None

    def logits(self, graph: Graph) -> np.ndarray:
        blocks = list(self.logit_blocks(graph))
        return np.hstack(blocks) if blocks[1:] else blocks[0]

    def logit_blocks(self, graph: Graph) -> Iterator[np.ndarray]:
        """The logits, for a block of classes at a time."""
        neighbours = Neighbours(graph)
        for block in class_blocks(graph.num_nodes, len(self.classes)):
            with one_blas_thread():
                logits = self._linear(graph, neighbours, block)
            if self.trees:
                scores = self.trees.scores(self.trees.inputs(graph.features, neighbours))
                logits[:, -scores.shape[1] :] += scores
            yield logits

    def labels_in(self, graph: Graph) -> np.ndarray:
        return np.append(match_classes(graph.classes, self.classes), UNLABELLED)[graph.labels]

    def degree_scores(self, degree: np.ndarray) -> np.ndarray:
        return np.log1p(degree.clip(*self.degrees), dtype=np.float32)[:, None] * self.by_degree

    def _linear(self, graph: Graph, neighbours: Neighbours, block: slice) -> np.ndarray:
        features = graph.features if self.slots is None else graph.features[:, self.slots]
        scale = UnitRows(features).scale if self.unit_rows else None
        weights = np.tensordot(self.filters, self.weights[..., block], 1)
        labels = self.labels_in(graph) if self.votes.any() else graph.labels

        def term(hop: int, rows: slice) -> np.ndarray:
            scores = rows_times(features, rows, weights[hop])
            if scale is not None:
                scores *= scale[rows]
            if self.votes[hop]:
                (known,) = (labels[rows] != UNLABELLED).nonzero()
                one_hot = labels[rows][known, None] == np.arange(block.start, block.stop)
                scores[known] += self.votes[hop] * (one_hot - self.shares[block])
            if not hop:
                scores += self.bias[block]
                if self.by_degree.any():
                    scores += self.degree_scores(neighbours.degree[rows])[:, block]
            return scores

        return whole(neighbours.step, term, len(weights) - 1, block.stop - block.start)

    def times(self, factor: float) -> Scorer:
        arrays = {
            name: np.float32(factor) * getattr(self, name)
            for name in ("weights", "votes", "by_degree", "bias")
        }
        return replace(
            self, **arrays, trees=self.trees and replace(self.trees, weight=factor * self.trees.weight)
        )

    def adding(self, evidence: Sequence[Evidence], weights: Sequence[float] | np.ndarray) -> Scorer:
        """This scorer with so much of each kind of evidence added."""
        terms = dict(zip(map(_trimmed, self.filters.T), self.weights, strict=True))
        votes, scorer = [self.votes], self
        for kind, weight in zip(evidence, map(float, weights), strict=True):
            for filter, values in kind.terms if weight else ():
                terms[_trimmed(filter)] = terms.get(_trimmed(filter), 0) + weight * values
            votes.append(weight * np.array(kind.votes, np.float32))
            scorer = replace(
                scorer,
                bias=np.add(scorer.bias, weight * kind.bias, dtype=np.float32),
                by_degree=np.add(scorer.by_degree, weight * kind.by_degree, dtype=np.float32),
            )
        depth = max(1, *map(len, [*terms, *map(_trimmed, votes)]))
        return replace(
            scorer,
            weights=np.stack(list(terms.values()), dtype=np.float32) if terms else self.weights,
            filters=_padded(list(terms), depth).T,
            votes=_padded(votes, depth).sum(axis=0),
        )


def _trimmed(filter: Sequence[float] | np.ndarray) -> tuple[float, ...]:
    weights = np.array(filter, np.float32).tolist()
    while weights and not weights[-1]:
        weights.pop()
    return tuple(weights)


def _padded(filters: Sequence[Sequence[float] | np.ndarray], depth: int) -> np.ndarray:
    return np.array([[*filter, *[0] * depth][:depth] for filter in filters], np.float32).reshape(-1, depth)
