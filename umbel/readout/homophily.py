"""How alike the two ends of an edge are, and the smoothing that follows."""

from dataclasses import dataclass

import numpy as np

from umbel.graph.propagation import restarts
from umbel.readout.sample import DEEPEST, Sample

STRONG = 0.33  # Neighbours' scores follow a node's own at least this closely on a homophilous graph.
INFORMATIVE = 0.35  # A node's scores follow its neighbours' mean at least this closely if smoothing helps.
HALF_NOISE = (
    0.012  # Where this share of a score's noise is left after one hop, the walk goes on half the time.
)
MOST_ALPHA = 0.85
NEGLIGIBLE = 0.02  # A hop that adds less than this share of the signal is left out.


@dataclass(frozen=True)
class Homophily:
    slope: float = 0  # Of the neighbours' mean score on a node's own.
    information: float = 0  # The slope the other way round.
    slope_at_two_hops: float = 0
    degree: float = 0

    @property
    def is_strong(self) -> bool:
        return self.slope >= STRONG

    @property
    def smoothing(self) -> list[float]:
        """The more noise is left after averaging over neighbours once, the further the walk goes."""
        fades = self.slope > self.slope_at_two_hops  # Faint homophily still fades with distance.
        if not self.is_strong and not (fades and self.information >= INFORMATIVE):
            return [1.0]
        noise = max(1 - self.slope, 0.01) / self.degree
        alpha = float(np.clip(noise / (noise + HALF_NOISE), 0.5, MOST_ALPHA))
        return restarts(alpha, int(np.clip(1 / (1 - alpha) - 0.5, 2, DEEPEST)))


def measure_homophily(sample: Sample, hops: list[np.ndarray]) -> Homophily:
    """From the scores (n, C) at zero, one and two hops."""
    linked = np.arange(len(sample.nodes))[sample.crowd]
    linked = linked[sample.degree[linked] > 0]
    if not len(linked):
        return Homophily()
    own, near, far = (scores[linked] - scores[linked].mean(axis=1, keepdims=True) for scores in hops)
    squares, shared = np.vecdot(own, own), float(np.vdot(own, near))
    returns = sample.neighbours.returns(sample.nodes[linked])  # Walks that end where they began are left out.
    return Homophily(
        slope=shared / float(squares.sum() + 1e-20),
        information=shared / float(np.vdot(near, near) + 1e-20),
        slope_at_two_hops=float((np.vdot(own, far) - returns @ squares) / (squares @ (1 - returns) + 1e-20)),
        degree=float(sample.degree[linked].mean()),
    )


def fitted_smoothing(sample: Sample, hops: list[np.ndarray]) -> list[float]:
    """For a site with many labels: Fisher's discriminant over the hops, from their held-out scores (n, C)."""
    scores = np.stack(hops, dtype=float)
    scores -= scores.mean(axis=2, keepdims=True)
    truth = (sample.labels[:, None] == np.arange(scores.shape[2])) - 1 / scores.shape[2]
    signal = np.tensordot(scores, truth, 2) / np.vdot(truth, truth)
    noise = (scores - signal[:, None, None] * truth).reshape(len(hops), -1)
    covariance = noise @ noise.T
    weights = np.linalg.solve(covariance + 1e-3 * np.diag(covariance.diagonal() + 1e-12), signal)
    weights[np.abs(weights * signal) < NEGLIGIBLE * (weights @ signal)] = (
        0  # Each hop is a pass over the edges.
    )
    return np.trim_zeros(weights / (np.abs(weights).sum() + 1e-30), "b").tolist() or [1.0]
