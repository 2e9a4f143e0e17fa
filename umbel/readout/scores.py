"""What a readout returns, and the predictions made from it."""

from collections.abc import Callable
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
            f"Cross-validated on {self.labels:,} of this site's labels: {self.federated:.1%} right with the "
            f"federation and {self.alone:.1%} alone, a gain of {100 * (self.federated - self.alone):+.1f} points."
        )


@dataclass(frozen=True, eq=False)
class Scores:
    classes: tuple[str, ...]
    logits: np.ndarray  # (N, C). The highest wins, and their softmax is the probability of each class,
    sharpness: Callable[[], float] = lambda: 1.0  # after multiplying by this.
    gain: Callable[[], Gain | None] = lambda: None  # Both are functions, to cost nothing unless used.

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
        odds = scores.logits - np.take_along_axis(scores.logits, scores.winners[:, None], axis=1)
        odds = np.exp(odds * np.float32(scores.sharpness()), dtype=np.float32)
        return cls(ids, scores.classes, scores.winners, (1 / odds.sum(axis=1)).round(4))

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The columns of `predictions.csv`; `pandas.DataFrame` takes them as they are."""
        names = np.array(self.classes, object)[self.winners]
        return {"id": self.ids, "prediction": names, "confidence": self.confidence}


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = logits - logits.max(axis=1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def standardized(scores: np.ndarray) -> np.ndarray:
    """Scores with a mean of 0 at each node and a variance of 1 overall."""
    scores = _centred(scores)
    scores /= _root_mean_square(scores)
    return scores


def spread(scores: np.ndarray) -> float:
    """The standard deviation of scores about each node's mean."""
    return _root_mean_square(_centred(scores))


def _centred(scores: np.ndarray) -> np.ndarray:
    return scores - scores @ np.full((scores.shape[1], 1), 1 / scores.shape[1], np.float32)


def _root_mean_square(scores: np.ndarray) -> float:
    return float(np.sqrt(np.vecdot(scores, scores).mean() / scores.shape[1])) + 1e-12
