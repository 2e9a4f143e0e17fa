"""What a strategy's `predict` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Scores:
    classes: tuple[str, ...]
    logits: np.ndarray  # (N, C). The highest wins, and their softmax is the probability of each class,
    sharpness: Callable[[], float] = lambda: 1.0  # once they are multiplied by this.

    @cached_property
    def winners(self) -> np.ndarray:
        return self.logits.argmax(axis=1)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis. With few classes NumPy reduces it slowly, so there it goes a class at a time."""
    classes = logits.shape[-1]
    if classes <= 16:
        highest = logits[..., 0].copy()
        for column in range(1, classes):
            np.maximum(highest, logits[..., column], out=highest)
    else:
        highest = logits.max(axis=-1)
    odds = logits - highest[..., None]
    np.exp(odds, out=odds)
    odds /= (odds.reshape(-1, classes) @ np.ones(classes, odds.dtype)).reshape(*odds.shape[:-1], 1)
    return odds


def spread(scores: np.ndarray) -> float:
    """The standard deviation of scores about each node's mean."""
    return float(np.sqrt(scores.var(axis=1).mean())) + 1e-12
