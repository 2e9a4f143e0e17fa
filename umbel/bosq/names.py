"""What the class names say about each node, before any label or LLM."""

import numpy as np

from umbel.bosq.learner import Evidence
from umbel.bosq.smoothing import unit_rows

EXEMPLARS = 3  # The nodes nearest to a name, which show what it means in this graph.
EXEMPLARS_SHARE = 0.7
STRENGTH = 1.3  # From cosines to the scale of a label.
STAND_IN_WEIGHT = 0.3


def name_directions(names: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(C, D): how each name's embedding differs from the others', in units of the texts' own spread.

    They are not made unit vectors. Names that the encoder cannot tell apart, such as codes, stay short.
    """
    spread = np.sqrt(features[:, : names.shape[1]].var(axis=0).sum())
    return (names - names.mean(axis=0)) / max(spread, 1e-6)


def exemplars(rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(C, EXEMPLARS) positions."""
    return np.argsort(-(directions @ rows[:, : directions.shape[1]].T), kind="stable")[:, :EXEMPLARS]


def name_scores(rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(N, C) scores that sum to zero in each row: the mean of two readings, which err in different ways.

    One writes a node as a mixture of the names, by ridge regression, so that overlapping names share no
    credit. The other does the same with each name's exemplars, as in Rocchio's relevance feedback.
    """
    if np.abs(directions).max() < 1e-4:
        return np.zeros((len(rows), len(directions)), np.float32)
    text = rows[:, : directions.shape[1]]
    centres = unit_rows(text[exemplars(rows, directions)].mean(axis=1))
    scores = (1 - EXEMPLARS_SHARE) * _mixture(text, directions, 0.1)
    scores += EXEMPLARS_SHARE * _mixture(text, centres - centres.mean(axis=0), 1)
    return STRENGTH * (text @ directions.T).std() * scores


def _mixture(rows: np.ndarray, parts: np.ndarray, ridge: float) -> np.ndarray:
    """The weights of `parts` in each row, scaled to a standard deviation of one."""
    gram = parts @ parts.T
    gram += (ridge * gram.diagonal().mean() + 1e-6) * np.eye(len(gram), dtype=gram.dtype)
    weights = rows @ np.linalg.solve(gram, parts).T
    return weights / max(weights.std(), 1e-6)


def with_stand_ins(labels: Evidence, rows: np.ndarray, directions: np.ndarray) -> Evidence:
    """For a model with no prior mean: a class that has no label gets its name's exemplars instead."""
    for position in np.flatnonzero(~labels.targets.any(axis=0)):
        free = np.setdiff1d(np.arange(len(rows)), labels.nodes)
        nodes = free[exemplars(rows[free], directions[[position]])[0]]
        targets = np.eye(len(directions))[np.full(len(nodes), position)]
        labels = labels.plus(nodes, targets, np.full(len(nodes), STAND_IN_WEIGHT))
    return labels
