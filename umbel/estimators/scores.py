"""What a readout returns, and the predictions made from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Gain:
    """Accuracy on a site's own labels, each predicted as if it were unknown."""

    labels: int
    federated: float
    alone: float

    def __str__(self) -> str:
        return (
            f"Cross-validated on this site's {self.labels:,} labels: {self.federated:.1%} right with the "
            f"federation and {self.alone:.1%} alone, a gain of {100 * (self.federated - self.alone):+.1f} points."
        )


@dataclass(frozen=True, eq=False)
class Scores:
    classes: tuple[str, ...]
    logits: np.ndarray  # (N, C). Their softmax is the probability of each class.
    gain: Gain | None = None

    @cached_property
    def winners(self) -> np.ndarray:
        return self.logits.argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A class and a confidence for every node of a graph."""

    ids: np.ndarray  # (N,)
    classes: tuple[str, ...]
    winners: np.ndarray  # (N,) positions in `classes`
    confidence: np.ndarray  # (N,) the probability that the winner is right
    gain: Gain | None = None

    @classmethod
    def of(cls, ids: np.ndarray, scores: Scores) -> "Prediction":
        winners = scores.winners
        odds = scores.logits - np.take_along_axis(scores.logits, winners[:, None], axis=1)
        return cls(ids, scores.classes, winners, 1 / np.exp(odds, out=odds).sum(axis=1), scores.gain)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The columns of `predictions.csv`; `pandas.DataFrame` takes them as they are."""
        names = np.array(self.classes, object)[self.winners]
        return {"id": self.ids, "prediction": names, "confidence": self.confidence}
