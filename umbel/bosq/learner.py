"""What the pipeline needs of a model, be it a GNN or the kernel."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from umbel.bosq.network import NO_SHIFT, Shift
from umbel.bosq.task import Task
from umbel.graph import Split


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a model learns from: weighted examples, on features that explanations may have shifted."""

    nodes: np.ndarray  # (n,) distinct positions
    targets: np.ndarray  # As the objective codes them: (n, C) probabilities, or (n,) numbers.
    weights: np.ndarray  # (n,) 1 for a label, less for a guess
    shift: Shift = NO_SHIFT
    names_support: float = 0  # The verdicts' log Bayes factor for the class names meaning anything.

    @classmethod
    def of_labels(cls, task: Task) -> Evidence:
        """Training and validation labels alike. A model that stops early leaves the latter out itself."""
        nodes = np.concatenate([task.labelled(Split.TRAIN), task.labelled(Split.VALIDATION)])
        return cls(nodes, task.objective.coded(task.targets[nodes]), np.ones(len(nodes)))

    def plus(self, nodes: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Evidence:
        """With these examples last. They replace any that the same nodes had."""
        kept = ~np.isin(self.nodes, nodes)
        pairs = (self.nodes, nodes), (self.targets, targets), (self.weights, weights)
        nodes, targets, weights = (np.concatenate([old[kept], new]) for old, new in pairs)
        return replace(self, nodes=nodes, targets=targets, weights=weights)


class Fit(Protocol):
    @property
    def outputs(self) -> np.ndarray:
        """(N, C) logits, or (N, 1) for a number."""

    def weight_hypergradient(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """How the labels' loss would move if each of these examples weighed more, up to a factor."""


class Learner(Protocol):
    def fit(self, evidence: Evidence) -> Fit: ...
