"""One kind of evidence about a node's class: how it scored on the sample, and how it scores any node."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from umbel.readout.sample import Filter


@dataclass(frozen=True, eq=False)
class Evidence:
    """Its scores are Σ filter(N) X weights + votes(N) (Y − shares) + log(1 + degree) · by_degree + bias."""

    kind: str
    held_out: np.ndarray  # (labelled, C): each from a fit that lacked that node's label.
    unlabelled: np.ndarray  # (unlabelled, C): from the fit to every label.
    terms: Sequence[tuple[Filter, np.ndarray]] = ()  # Each with weights (F, C).
    bias: np.ndarray | float = 0
    by_degree: np.ndarray | float = 0
    votes: Filter = ()
    trees: Sequence[str] = field(default=(), repr=False)  # Or else they are the mean of these ensembles.
    share: float = 1  # Of its usual weight, where two kinds say the same thing.
