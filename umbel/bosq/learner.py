"""What the pipeline needs of a model, be it a GNN or the kernel."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from umbel.bosq.network import NO_SHIFT, Shift


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a model learns from: weighted examples, on features that explanations may have shifted."""

    nodes: np.ndarray  # (n,) distinct positions
    targets: np.ndarray  # (n,)
    weights: np.ndarray  # (n,) 1 for a label, less for a guess
    shift: Shift = NO_SHIFT

    def plus(self, nodes: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Evidence:
        """With these examples last. They replace any that the same nodes had."""
        kept = ~np.isin(self.nodes, nodes)
        pairs = (self.nodes, nodes), (self.targets, targets), (self.weights, weights)
        nodes, targets, weights = (np.concatenate([old[kept], new]) for old, new in pairs)
        return Evidence(nodes, targets, weights, self.shift)


class Fit(Protocol):
    @property
    def outputs(self) -> np.ndarray:
        """(N, C) logits, or (N, 1) for a number."""

    def weight_hypergradient(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """How the validation loss would move if each of these examples weighed more, up to a factor."""


class Learner(Protocol):
    def fit(self, evidence: Evidence) -> Fit: ...
