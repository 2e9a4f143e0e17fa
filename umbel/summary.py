"""Class prototypes and counts: what a site knows, and what the server makes of many such."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from umbel.graph import UNLABELLED, Graph
from umbel.graph.neighbours import Neighbours
from umbel.graph.products import transposed_product
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows

# With labels on so small a share of nodes, among so many cells, it pays to pick out the rows that they reach.
FEW_LABELS, MANY_CELLS = 0.02, 40_000
CELLS_AT_ONCE, FEWEST_AT_ONCE = 2**22, 64  # Classes go in blocks, so that memory is not nodes × classes.
MOST_CLASSES_WITH_MEANS = 64
COMMON = 0.01  # The share of nodes that must have a word for its means over neighbours to be sent.


@dataclass(frozen=True, eq=False)
class Summary:
    classes: tuple[str, ...]
    counts: np.ndarray  # (C,)
    prototypes: np.ndarray  # (C, F)
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)  # Whatever else a rule needs.
    # In the upload of a table: (C, 3F + 1) class means of a node's row x, of N x, of N² x, and of log(1 + degree).
    means: np.ndarray | None = None

    @cached_property
    def shares(self) -> np.ndarray:
        return (self.counts / self.counts.sum()).astype(np.float32)

    @cached_property
    def mean(self) -> np.ndarray:
        """(F,) the mean row over all classes."""
        return self.shares @ self.prototypes

    @property
    def directions(self) -> np.ndarray:
        """(F, C) the prototypes as unit columns."""
        return np.ascontiguousarray(UnitRows(self.prototypes.astype(np.float32, copy=False)).rows().T)

    @property
    def noise(self) -> float:
        """The standard deviation of the privacy noise on each entry of a class's sum."""
        return float(self.extras.get("noise", 0))


def held_classes(graph: Graph) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """The classes that have labels here, the labelled nodes, and each one's position in those classes."""
    (nodes,) = (graph.labels != UNLABELLED).nonzero()
    labels = graph.labels[nodes]
    (held,) = np.bincount(labels).nonzero()
    return tuple(graph.classes[label] for label in held.tolist()), nodes, held.searchsorted(labels)


def class_blocks(nodes: int, classes: int) -> list[slice]:
    step = max(CELLS_AT_ONCE // max(nodes, 1), FEWEST_AT_ONCE)
    return [slice(first, min(first + step, classes)) for first in range(0, max(classes, 1), step)]


class Members:
    """Which nodes belong to each class that a graph holds: its labels, and in part its verdicts."""

    def __init__(self, graph: Graph) -> None:
        (self.nodes,) = (graph.labels != UNLABELLED).nonzero()
        labels, self._size = graph.labels[self.nodes], graph.num_nodes
        self.sizes = np.bincount(labels, minlength=len(graph.classes))
        self.verdicts = graph.verdicts
        if self.verdicts is not None:
            self.verdicts = self.verdicts * (graph.labels == UNLABELLED)[:, None]
            self.sizes = self.sizes + self.verdicts.sum(axis=0)
        (held,) = (self.sizes > 0.5).nonzero()
        self.classes = tuple(graph.classes[label] for label in held.tolist())
        self.labels, self.sizes = held.searchsorted(labels), self.sizes[held]
        if self.verdicts is not None:
            self.verdicts = self.verdicts[:, held]

    @property
    def counts(self) -> np.ndarray:
        return self.sizes if self.verdicts is None else np.rint(self.sizes).astype(int)

    def shares(self, dtype: type = np.float32) -> Iterator[np.ndarray]:
        """For a block of classes at a time, (N, block): each node's share in the class's mean."""
        blocks = class_blocks(self._size, len(self.classes))
        for block in blocks:
            inside = (self.labels >= block.start) & (self.labels < block.stop) if blocks[1:] else slice(None)
            shares: np.ndarray = np.zeros((self._size, block.stop - block.start), dtype)
            shares[self.nodes[inside], self.labels[inside] - block.start] = (
                1 / self.sizes[self.labels[inside]]
            )
            if self.verdicts is not None:
                shares += self.verdicts[:, block] / self.sizes[block]
            yield shares


def smoothed_prototypes(graph: Graph, alpha: float, hops: int, dtype: type = np.float32) -> Summary:
    """Each class's count, and the mean of its labelled nodes' rows of H = S X̂, found as (Sᵀ Y)ᵀ X̂."""
    members, walk, features = Members(graph), Walk(graph), graph.features
    few = features.size > MANY_CELLS and len(members.nodes) < FEW_LABELS * graph.num_nodes
    rows, prototypes = None if few else UnitRows(features), []
    for shares in members.shares(dtype):
        weights = walk.smooth_transposed(shares, alpha, hops)
        if rows:
            prototypes.append(rows.sums(weights))
        else:
            reached = weights @ np.ones(weights.shape[1], dtype) > 0
            prototypes.append(UnitRows(features[reached]).sums(weights[reached]))
    return Summary(
        members.classes, members.counts, np.vstack(prototypes) if prototypes[1:] else prototypes[0]
    )


def has_means(graph: Graph, classes: int) -> bool:
    """Whether a graph is a table, with few enough classes for `Summary.means` to be worth their size."""
    return bool(graph.space.blocks) and classes <= MOST_CLASSES_WITH_MEANS


def hop_means(graph: Graph) -> np.ndarray:
    """`Summary.means`. Unlike the prototypes, they keep a node's own cells apart from its neighbours'."""
    neighbours, features = Neighbours(graph), graph.features
    shares = np.hstack(list(Members(graph).shares()))
    if not shares.size:
        return np.zeros((0, 3 * graph.space.width + 1), np.float32)
    near = neighbours.mean_transposed(shares)
    means = transposed_product(features, np.hstack([shares, near, neighbours.mean_transposed(near)]))
    own, *around = np.split(means.T, 3)
    if not isinstance(features, np.ndarray):  # A rare word says little of the neighbours, and there are many.
        common = (
            np.bincount(features.indices[features.data != 0], minlength=features.shape[1])
            >= COMMON * graph.num_nodes
        )
        around = [rows * common for rows in around]
    return np.column_stack([own, *around, np.log1p(neighbours.degree, dtype=np.float32) @ shares])
