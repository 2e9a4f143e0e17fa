"""What BOSQ is asked to solve. A plain graph and a relational database both become one of these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from umbel.bosq.objectives import Objective
from umbel.graph import Split
from umbel.llm_service import Question

Relation = tuple[str, str, str]  # The kind of node that speaks, the link's name, the kind that listens.


@dataclass(frozen=True, eq=False)
class Task:
    """Nodes of one or more kinds. The N nodes of the kind `entity` have targets, and may be explained."""

    entity: str
    columns: Mapping[str, np.ndarray]  # By kind: (nodes, F) float32, where F may be 0.
    texts: Mapping[str, np.ndarray]  # By kind, for the kinds whose text is to be encoded.
    links: Mapping[Relation, sparse.csr_array]  # Row i lists the nodes that i listens to.
    objective: Objective
    question: Question
    targets: np.ndarray  # (N,) float, NaN where unknown
    split: np.ndarray  # (N,) values of Split
    ids: np.ndarray  # (N,) as `--explanations` and the output name them
    describe: Callable[[int], str]  # What the LLM is shown of a node.
    describable: np.ndarray  # (N,) bool: whether there is anything to show.
    wanted: np.ndarray  # (N,) bool: whether to report its prediction. The rest are only neighbours.
    data: Mapping[str, Any]  # Facts for result.json.
    tags: Mapping[str, np.ndarray] = field(default_factory=dict)  # More columns for predictions.csv.

    @property
    def size(self) -> int:
        return len(self.targets)

    def labelled(self, split: Split) -> np.ndarray:
        return np.flatnonzero((self.split == split) & ~np.isnan(self.targets))

    def without_test_labels(self) -> Task:
        return replace(self, targets=np.where(self.split == Split.TEST, np.nan, self.targets))
