"""Class prototypes and counts: what a site knows, and what the server makes of many such."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from umbel.graph import UNLABELLED, Graph
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows

# With labels on so small a share of nodes, among so many cells, it pays to pick out the rows that they reach.
FEW_LABELS, MANY_CELLS = 0.02, 40_000


@dataclass(frozen=True, eq=False)
class Summary:
    classes: tuple[str, ...]
    counts: np.ndarray  # (C,)
    prototypes: np.ndarray  # (C, F)
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)  # Whatever else a rule needs.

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


def smoothed_prototypes(graph: Graph, alpha: float, hops: int, dtype: type = np.float32) -> Summary:
    """Each class's count, and the mean of its labelled nodes' rows of H = S X̂, found as (Sᵀ Y)ᵀ X̂."""
    classes, nodes, labels = held_classes(graph)
    counts = np.bincount(labels, minlength=len(classes))
    members: np.ndarray = np.zeros((graph.num_nodes, len(classes)), dtype)
    members[nodes, labels] = (1 / counts)[labels]
    weights = Walk(graph).smooth_transposed(members, alpha, hops)
    features = graph.features
    if features.size > MANY_CELLS and len(nodes) < FEW_LABELS * graph.num_nodes:
        reached = weights @ np.ones(len(classes), dtype) > 0
        features, weights = features[reached], weights[reached]
    return Summary(classes, counts, UnitRows(features).sums(weights))
