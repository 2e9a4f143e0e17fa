"""A task's graph once its text is encoded, and the few rows that explanations change."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from umbel.bosq.encoder import Encoder
from umbel.bosq.smoothing import DEEP, Smoother
from umbel.bosq.task import Relation, Task


@dataclass(frozen=True, eq=False)
class Shift:
    """x′ − x for the explained nodes."""

    nodes: np.ndarray  # (K,) distinct positions
    deltas: np.ndarray  # (K, D) float32

    def applied(self, rows: np.ndarray, nodes: np.ndarray | None = None) -> np.ndarray:
        """The features of `nodes` (by default, all), with the explanations mixed in. `rows` is not changed."""
        if not len(self.nodes):
            return rows
        here, there = self.nodes, np.arange(len(self.nodes))
        if nodes is not None:
            _, here, there = np.intersect1d(nodes, self.nodes, assume_unique=True, return_indices=True)
        rows = rows.copy()
        rows[here] += self.deltas[there]
        return rows

    def only(self, nodes: np.ndarray) -> Shift:
        kept = np.isin(self.nodes, nodes)
        return Shift(self.nodes[kept], self.deltas[kept])


NO_SHIFT = Shift(np.empty(0, int), np.empty((0, 0), np.float32))


@dataclass(frozen=True, eq=False)
class Network:
    entity: str
    features: Mapping[str, np.ndarray]  # By kind: the text's embedding, if any, then the columns.
    links: Mapping[Relation, sparse.csr_array]

    @classmethod
    def encode(cls, task: Task, encoder: Encoder | None) -> Network:
        features = dict(task.columns)
        for kind, texts in task.texts.items():
            assert encoder is not None
            features[kind] = np.hstack([encoder.encode(texts), features[kind]])
        return cls(task.entity, features, task.links)

    @property
    def is_plain(self) -> bool:
        """One kind of node, and one kind of link."""
        return len(self.features) == len(self.links) == 1

    @cached_property
    def smoother(self) -> Smoother:
        size = len(self.features[self.entity])
        adjacency = (
            next(iter(self.links.values()))
            if self.is_plain
            else sparse.csr_array((size, size), dtype=np.float32)
        )
        return Smoother(self.features[self.entity], adjacency)

    @cached_property
    def smoothed(self) -> np.ndarray:
        """(N, D) unit rows, close together for nodes that are alike in text and in place."""
        return self.smoother(self.features[self.entity], DEEP)
