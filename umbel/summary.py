"""Class prototypes and counts: what a site knows, and what the server makes of many such."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce

import numpy as np

from umbel.graph import UNLABELLED, Graph
from umbel.graph.neighbours import Neighbours
from umbel.graph.products import transposed_product
from umbel.graph.propagation import Walk
from umbel.graph.threads import one_blas_thread
from umbel.graph.unit_rows import UnitRows

# With labels on so small a share of nodes, among so many cells, it pays to pick out the rows that they reach.
FEW_LABELS, MANY_CELLS = 0.02, 40_000
CELLS_AT_ONCE, FEWEST_AT_ONCE = 2**22, 64  # Classes go in blocks, so that memory is not nodes × classes.
COUNT_WEIGHT = (
    0.3  # Under privacy noise a count is released at this weight, so its noise is larger by as much.
)
NARROW = 1024  # Features.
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

    def shares(self, block: slice, dtype: type, total: float, rows: slice) -> np.ndarray:
        """(rows, block): each of these nodes' share in each of these classes' means, times `total`."""
        nodes, labels, size = self.nodes, self.labels, min(rows.stop, self._size) - rows.start
        if size < self._size:
            inside = slice(*nodes.searchsorted([rows.start, rows.stop]))
            nodes, labels = nodes[inside] - rows.start, labels[inside]
        shares: np.ndarray = np.zeros((size, block.stop - block.start), dtype)
        values = (total / self.sizes)[labels]
        if shares.shape[1] < len(self.classes):
            kept = (labels >= block.start) & (labels < block.stop)
            nodes, labels, values = nodes[kept], labels[kept] - block.start, values[kept]
        shares[nodes, labels] = values
        if self.verdicts is not None:
            shares += self.verdicts[rows, block] * (total / self.sizes[block])
        return shares


def smoothed_prototypes(graph: Graph, alpha: float, hops: int, dtype: type = np.float32) -> Summary:
    """Each class's count, and the mean of its labelled nodes' rows of H = S X̂, found as (Sᵀ Y)ᵀ X̂."""
    members, walk, features = Members(graph), Walk(graph), graph.features
    few = features.size > MANY_CELLS and len(members.nodes) < FEW_LABELS * graph.num_nodes

    def sums(rows: slice, weights: np.ndarray) -> np.ndarray:
        if few:
            (reached,) = (weights @ np.ones(weights.shape[1], dtype)).nonzero()
            return UnitRows(features[rows.start + reached]).sums(weights[reached])
        return UnitRows(features if len(weights) == graph.num_nodes else features[rows]).sums(weights)

    prototypes = []
    for block in class_blocks(graph.num_nodes, len(members.classes)):
        shares, columns = partial(members.shares, block, dtype), block.stop - block.start
        if isinstance(features, np.ndarray) and features.shape[1] <= NARROW:
            with one_blas_thread():
                prototypes.append(reduce(np.add, walk.transposed_blocks(shares, columns, alpha, hops, sums)))
        else:  # Each block's sums would be as large as the result.
            blocks = walk.transposed_blocks(shares, columns, alpha, hops, lambda _, weights: weights)
            prototypes.append(sums(slice(0, None), np.vstack(blocks) if blocks[1:] else blocks[0]))
    return Summary(
        members.classes, members.counts, np.vstack(prototypes) if prototypes[1:] else prototypes[0]
    )


def has_means(graph: Graph, classes: int) -> bool:
    """Whether a graph is a table, with few enough classes for `Summary.means` to be worth their size."""
    return bool(graph.space.blocks) and classes <= MOST_CLASSES_WITH_MEANS


def hop_means(graph: Graph) -> np.ndarray:
    """`Summary.means`. Unlike the prototypes, they keep a node's own cells apart from its neighbours'."""
    neighbours, features = Neighbours(graph), graph.features
    members = Members(graph)
    shares = members.shares(slice(0, len(members.classes)), np.float32, 1, slice(0, graph.num_nodes))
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
