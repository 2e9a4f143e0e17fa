"""Class prototypes and counts: what a site knows, and what the server makes of many such."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from umbel.graph import UNLABELLED, Graph
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows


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
    nodes = np.flatnonzero(graph.labels != UNLABELLED)
    held = np.bincount(graph.labels[nodes], minlength=len(graph.classes)) > 0
    classes = tuple(name for name, present in zip(graph.classes, held.tolist(), strict=True) if present)
    return classes, nodes, (np.cumsum(held) - 1)[graph.labels[nodes]]


def smoothed_prototypes(graph: Graph, alpha: float, hops: int, dtype: type = np.float32) -> Summary:
    """Each class's count, and the mean of its labelled nodes' rows of H = S X̂, found as (Sᵀ Y)ᵀ X̂."""
    classes, nodes, labels = held_classes(graph)
    counts = np.bincount(labels, minlength=len(classes))
    members: np.ndarray = np.zeros((graph.num_nodes, len(classes)), dtype)
    members[nodes, labels] = (1 / counts)[labels]
    weights = Walk(graph).smooth_transposed(members, alpha, hops)
    return Summary(classes, counts, UnitRows(graph.features).sums(weights))
