"""The nodes that a site model is fitted on, with their neighbourhoods.

A small graph is used whole. Of a large one only a sample's rows of X, N X, N² X… are worked out, once,
so that adapting costs nearly the same at any size.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from scipy import sparse

from umbel.graph import UNLABELLED, Graph, Matrix
from umbel.graph.features import as_dense
from umbel.graph.neighbours import Neighbours
from umbel.graph.products import product, transposed_product
from umbel.graph.unit_rows import UnitRows
from umbel.sketching import probes

FOLDS = 4
DEEPEST = 8  # Hops.
# A graph is used whole up to so many nodes, and nodes times classes.
WHOLE_NODES, WHOLE_CELLS = 20_000, 2**19
SAMPLE_CELLS = 2**17  # Nodes times classes in a sample: of unlabelled nodes, and as many of labelled ones.
FEWEST_NODES, MOST_NODES, MOST_LABELS = 256, 4096, 32_768
MOST_CELLS = 2**25
MOST_UNLABELLED = 2000  # Enough to compare with the labelled nodes.
REACH = 2**28  # A sample goes beyond two hops only while they take no more multiplications than this.

Filter = Sequence[float]  # The weight of each hop: Σ filter[h] Nʰ.


class Sample:
    """`labels` are positions among `classes` many, or UNLABELLED. With `unit_rows`, X is scaled as SPEAR's X̂."""

    def __init__(self, graph: Graph, labels: np.ndarray, classes: int, *, unit_rows: bool) -> None:
        self.neighbours, size = Neighbours(graph), graph.num_nodes
        self.is_whole = size <= FEWEST_NODES or (size <= WHOLE_NODES and size * classes <= WHOLE_CELLS)
        most = SAMPLE_CELLS // classes
        if not (self.is_whole or graph.space.blocks):
            most = min(most, MOST_CELLS // graph.space.width)  # Sparse rows are nearly full after two hops.
        most = max(most, FEWEST_NODES)
        labelled = np.flatnonzero(labels != UNLABELLED)
        self.label_counts = np.bincount(labels[labelled], minlength=classes)
        labelled = _evenly_by_class(labelled, labels[labelled], min(most, MOST_LABELS))
        crowd = _drawn(size, size if self.is_whole else min(most, MOST_NODES))
        self.nodes = crowd if self.is_whole else np.union1d(crowd, labelled)
        # The rest are positions in `nodes`. The crowd is a fair sample, labelled or not.
        self.crowd = slice(None) if self.is_whole else self.nodes.searchsorted(crowd)
        self.labelled, self.labels = self.nodes.searchsorted(labelled), labels[labelled]
        unlabelled = crowd[labels[crowd] == UNLABELLED]
        self.unlabelled = self.nodes.searchsorted(unlabelled[_drawn(len(unlabelled), MOST_UNLABELLED)])
        self.degree = self.neighbours.degree[self.nodes]
        rows = UnitRows(graph.features) if unit_rows else None
        if self.is_whole:
            self.depth = DEEPEST if graph.adjacency.nnz else 0
            self._hops = [rows.rows() if rows else graph.features]
        else:
            self.depth = _depth(self.degree, graph) if graph.adjacency.nnz else 0
            scale = rows.scale if rows else None
            self._hops = [
                self.neighbours.rows(graph.features, self.nodes, h, scale) for h in range(self.depth + 1)
            ]
        self.fold, self.folds = self._folds()

    @property
    def features(self) -> Matrix:
        return self._hops[0]

    def through(self, basis: sparse.csr_array) -> Self:
        """The same sample, with the features X @ basis."""
        other = copy.copy(self)
        other._hops = [_thinned(rows @ basis) for rows in self._hops]
        return other

    def hops(self, weights: np.ndarray, depth: int) -> Iterator[np.ndarray]:
        """Nʰ X weights, (n, K), for h from 0 to `depth`."""
        scores = product(self.features, weights)
        yield scores
        for hop in range(1, depth + 1):
            if hop <= self.depth:
                scores = self.neighbours.mean(scores) if self.is_whole else product(self._hops[hop], weights)
            yield scores

    def apply(self, weights: np.ndarray, filter: Filter) -> np.ndarray:
        return filtered(self.hops(weights, len(filter) - 1), filter)

    def apply_transposed(self, values: np.ndarray, filter: Filter) -> np.ndarray:
        """(F, K): each column's sum of the filtered rows, weighted by `values` (n, K)."""
        filter = self.within_reach(filter)
        if not self.is_whole:
            return filtered((transposed_product(rows, values) for rows in self._hops), filter)
        total = np.float32(filter[-1]) * values
        for weight in filter[-2::-1]:
            total = self.neighbours.mean_transposed(total) + np.float32(weight) * values
        return transposed_product(self.features, total)

    def rows(self, hop: int, positions: np.ndarray) -> Matrix:
        """Some nodes' rows of Nʰ X."""
        hop = min(hop, self.depth)
        return (
            self.neighbours.rows(self.features, positions, hop)
            if self.is_whole
            else self._hops[hop][positions]
        )

    def dense_hops(self) -> list[np.ndarray]:
        """X, N X and N² X, for narrow features. With no edges there is only X."""
        rows = [as_dense(rows) for rows in self._hops[:3]]
        while len(rows) <= min(self.depth, 2):
            rows.append(self.neighbours.mean(rows[-1]))
        return rows

    def spread(self, values: sparse.csr_array, depth: int) -> Iterator[np.ndarray]:
        """Nʰ values at these nodes, for h from 1 to `depth`. `values` has a row for each node of the graph."""
        reached = values.toarray() if self.is_whole else None
        for hop in range(1, depth + 1):
            if reached is None:
                yield as_dense(self.neighbours.rows(values, self.nodes, hop))
            else:
                yield (reached := self.neighbours.mean(reached))

    def within_reach(self, filter: Filter) -> list[float]:
        """The filter with the weight of any hops beyond the sample's depth moved to the last within it."""
        return [*filter[: self.depth], sum(filter[self.depth :])] if filter[self.depth :] else list(filter)

    def held_out(self, scores: np.ndarray) -> np.ndarray:
        """From (n, 1 + folds, C), each labelled node's scores in the fold that lacked its label."""
        return scores[self.labelled, self.fold + 1]

    def _folds(self) -> tuple[np.ndarray, int]:
        """Each label's fold, in an order that mixes the classes and ignores the order of the graph's rows."""
        if len(np.unique(self.labels)) < 2:  # One class teaches nothing, and is no fair sample.
            return np.full(len(self.labels), -1), 0
        if (FOLDS * np.bincount(self.labels, minlength=len(self.label_counts)) <= self.label_counts).all():
            return np.zeros(len(self.labels), int), 1
        arbitrary = self.apply(probes(self.features.shape[1], 1), [0.5, 0.3, 0.2])[self.labelled, 0]
        order = np.lexsort((np.sin(50 * arbitrary).round(3), self.labels))
        return order.argsort() % FOLDS, min(FOLDS, len(order))


def filtered(hops: Iterator[np.ndarray] | Sequence[np.ndarray], filter: Filter) -> np.ndarray:
    terms = (np.float32(weight) * values for weight, values in zip(filter, hops, strict=False) if weight)
    return sum(terms, start=next(terms))


def _drawn(size: int, most: int) -> np.ndarray:
    return np.arange(size) if size <= most else np.sort(np.random.default_rng(0).choice(size, most, False))


def _evenly_by_class(nodes: np.ndarray, labels: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the nodes, taken from each class in turn, so that a rare one stays whole."""
    if len(nodes) <= most:
        return nodes
    order = np.random.default_rng(0).permutation(len(nodes))
    order = order[labels[order].astype(np.int16).argsort(kind="stable")]
    counts = np.bincount(labels)
    turns = np.arange(len(nodes)) - (counts.cumsum() - counts).repeat(counts)
    return np.sort(nodes[order[turns.argpartition(most)[:most]]])


def _depth(degree: np.ndarray, graph: Graph) -> int:
    growth, edges, depth = max(graph.adjacency.nnz / graph.num_nodes, 1), float(degree.sum()), 2
    while (
        depth < DEEPEST
        and min(edges * growth**depth, graph.adjacency.nnz) * depth <= REACH / graph.space.width
    ):
        depth += 1
    return depth if isinstance(graph.features, np.ndarray) else 2  # Sparse rows fill up with each hop.


def _thinned(rows: Matrix) -> Matrix:
    """In whichever form is quicker to multiply."""
    is_full = rows.size > 0.15 * rows.shape[0] * rows.shape[1]
    return np.ascontiguousarray(as_dense(rows)) if is_full else rows
