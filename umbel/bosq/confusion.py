"""The LLM as an annotator with a confusion matrix of its own (Dawid and Skene 1979).

    classₙ ~ pₙ,    verdictₙ ~ Π[classₙ],    Π[c] ~ Dirichlet(CONCENTRATION · (ρ onehot(c) + (1 − ρ) habit))

pₙ is what is believed of a node without its verdict, and `habit` is how often the LLM gives each verdict.
Its reliability ρ is how often it reads the text instead of following habit. A verdict that is a lone
exception moves its node. Where many nodes of one class get the same other verdict, Π explains them, and
they keep their class.
"""

from dataclasses import dataclass

import numpy as np

CONCENTRATION = 3  # Verdicts' worth, in each row of Π.
SWEEPS = 3
WITNESSES = 30  # Or four a class. The beliefs' own errors repeat, so more nodes say no more about Π.


def log_likelihoods(beliefs: np.ndarray, verdicts: np.ndarray, reliabilities: np.ndarray) -> np.ndarray:
    """Of the verdicts, for each ρ, with Π at its prior mean."""
    size, classes = beliefs.shape
    by_habit = np.bincount(verdicts)[verdicts] / (size - 1 + classes)  # Without the node's own verdict.
    by_reading = beliefs[np.arange(size), verdicts]
    return np.log(np.outer(reliabilities, by_reading - by_habit) + by_habit).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Confusion:
    posteriors: np.ndarray  # (n, C): each node's class, given every verdict.
    counts: np.ndarray  # (C, C): the expected number of nodes of each class with each verdict.

    @classmethod
    def infer(cls, beliefs: np.ndarray, verdicts: np.ndarray, reliability: float) -> Confusion:
        """Collapsed variational Bayes: each node is judged by the counts of the others.

        A node testifies about the LLM only as far as its belief is sure. Otherwise a run that knows nothing
        would pass for proof that the LLM knows nothing.
        """
        size, classes = beliefs.shape
        testimony = np.sqrt((np.square(beliefs).sum(axis=1) - 1 / classes).clip(0) / (1 - 1 / classes))
        testimony *= min(max(WITNESSES, 4 * classes) / size, 1)
        given = np.eye(classes)[verdicts]
        habit = (given.sum(axis=0) + 1) / (size + classes)
        expected = CONCENTRATION * (reliability * np.eye(classes) + (1 - reliability) * habit)
        posteriors = beliefs
        for _ in range(SWEEPS):
            own = testimony[:, None] * posteriors
            counts = expected + own.T @ given
            posteriors = beliefs * (counts[:, verdicts].T - own) / (counts.sum(axis=1) - own)
            posteriors /= posteriors.sum(axis=1, keepdims=True)
        return cls(posteriors, own.T @ given)
