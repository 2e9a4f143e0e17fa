"""The one graph type that every reader yields and every method takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from umbel.graph.encoding import Words
from umbel.graph.features import FeatureSpace, Matrix

UNLABELLED = -1


class Split(IntEnum):
    UNMARKED = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """N nodes with F features. Build one with `umbel.load`, which checks its input."""

    features: Matrix  # (N, F) float32
    adjacency: sparse.csr_array  # (N, N) float32: ones, or the weights that `--weight` names
    labels: np.ndarray  # (N,) int32: a position in `classes`, or UNLABELLED
    classes: tuple[str, ...]
    split: np.ndarray  # (N,) int8 values of Split
    ids: np.ndarray  # (N,) of the source's type: str objects from text files, row numbers from arrays
    space: FeatureSpace
    name: str = "graph"
    text: np.ndarray | None = None  # (N,) str objects
    sites: np.ndarray | None = None  # (N,) str objects, from a `site` column
    as_stored: bool = False  # Unless this is set, the adjacency is symmetric, with no self-loops.
    # Weak labels, such as an LLM's: (N, C) float32 over `classes`. A row sums to what it is worth
    # against a true label, which is 1 at most, and 0 for a node with none.
    verdicts: np.ndarray | None = None
    words: Words | None = None  # Of a table's text columns.
    reading: Mapping[str, Any] = field(default_factory=dict)  # The options that gave its cells their meaning.
    label_column: str = ""  # The table's column that the labels came from, if one did.
    files: tuple[Path, ...] = ()  # Those that it was read from, which no output may replace.
    unread: tuple[str, ...] = ()  # The other files of its folder.

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    def labelled(self, split: Split) -> np.ndarray:
        """The positions of the nodes of one split that have a label."""
        return np.flatnonzero((self.split == split) & (self.labels != UNLABELLED))

    def for_training(self) -> Graph:
        """The graph as a method may see it, with its validation and test labels erased."""
        return self.relabelled(self.training_labels, self.verdicts)

    @property
    def training_labels(self) -> np.ndarray:
        return np.where(self.split >= Split.VALIDATION.value, UNLABELLED, self.labels)

    def relabelled(self, labels: np.ndarray, verdicts: np.ndarray | None = None) -> Graph:
        """As `replace` would make it, which takes longer than a small site's smoothing."""
        graph = object.__new__(Graph)
        vars(graph).update(vars(self), labels=labels, verdicts=verdicts)
        return graph

    def subgraph(self, nodes: np.ndarray) -> Graph:
        """The nodes at these positions, with the edges among them."""
        return replace(
            self,
            features=self.features[nodes],
            adjacency=self.adjacency[nodes][:, nodes],
            labels=self.labels[nodes],
            split=self.split[nodes],
            ids=self.ids[nodes],
            text=None if self.text is None else self.text[nodes],
            sites=None if self.sites is None else self.sites[nodes],
            verdicts=None if self.verdicts is None else self.verdicts[nodes],
            words=self.words and self.words.at(nodes),
        )

    def within(self, space: FeatureSpace) -> Graph:
        """The graph with only the columns of `space`, which its own must hold."""
        if space == self.space:
            return self
        return replace(self, features=self.features[:, self.space.slots_of(space)], space=space, words=None)

    def __repr__(self) -> str:
        return (
            f"Graph({self.name!r}, {self.num_nodes} nodes, {self.adjacency.nnz} directed edges, "
            f"{self.space.width} features, {len(self.classes)} classes)"
        )
