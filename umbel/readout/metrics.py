"""Scores of predictions. Classes are integers here; a prediction of -1 is simply wrong."""

import numpy as np


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float | None:
    return float(np.mean(truth == predicted)) if len(truth) else None


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float | None:
    """The mean F1 over the classes that are true of, or predicted for, some node."""
    if not len(truth):
        return None
    mentions = np.bincount(np.concatenate([truth, predicted[predicted >= 0]]))
    hits = np.bincount(truth[truth == predicted], minlength=len(mentions))
    return float(np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]))


def calibration_error(correct: np.ndarray, confidence: np.ndarray, bins: int = 10) -> float | None:
    """The expected calibration error: the mean gap between confidence and accuracy over equal-width bins."""
    if not len(correct):
        return None
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, correct - confidence)).sum() / len(correct))
