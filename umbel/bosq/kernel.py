"""The default classifier: kernel ridge on smoothed embeddings.

With k(a, b) = exp(a·b − 1) between unit rows and up to M landmarks, it minimises
Σ wₙ ‖kₙ β − yₙ‖² + λ βᵀ K β. That is exact kernel ridge while the examples number M or fewer, and
Nyström's approximation beyond. It has a closed form, and so has its hypergradient.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import linalg, special

from umbel.bosq.learner import Evidence
from umbel.bosq.network import Network, Shift
from umbel.bosq.smoothing import DEEP, LIGHT, NONE, Depth
from umbel.bosq.task import Task
from umbel.graph import Split
from umbel.llm_service.progress import heartbeat

LANDMARKS = 1024
RIDGE = 0.75
ROWS_AT_ONCE = 8192
HELD_OUT_AT_MOST = 20_000
SHARPNESS = 8 * np.exp(np.linspace(-2, 2, 41))  # Factors from scores to logits; the middle one is the prior.


class KernelLearner:
    """Smooths deeply, unless held-out labels show clearly that less is better."""

    def __init__(self, task: Task, network: Network, labels: Evidence, seed: int) -> None:
        self.task, self.network, self.seed = task, network, seed
        self.depth = DEEP
        self._shifted: tuple[Shift, np.ndarray] | None = None
        best = KernelFit(task, network.smoothed, labels, seed).held_out_hits()
        for depth in (LIGHT, NONE):
            hits = KernelFit(task, self._smoothed(labels.shift, depth), labels, seed).held_out_hits()
            won, lost = np.sum(hits & ~best), np.sum(best & ~hits)
            if won - lost > 2 * np.sqrt(won + lost):  # McNemar's test
                self.depth, best = depth, hits

    def fit(self, evidence: Evidence) -> KernelFit:
        if self._shifted is None or self._shifted[0] is not evidence.shift:
            self._shifted = evidence.shift, self._smoothed(evidence.shift, self.depth)
        return KernelFit(self.task, self._shifted[1], evidence, self.seed)

    def _smoothed(self, shift: Shift, depth: Depth) -> np.ndarray:
        network = self.network
        if depth == DEEP and not len(shift.nodes):
            return network.smoothed
        return network.smoother(shift.applied(network.features[network.entity]), depth)


class KernelFit:
    def __init__(self, task: Task, rows: np.ndarray, evidence: Evidence, seed: int) -> None:
        self.task, self.rows, self.evidence = task, rows, evidence
        self.landmarks = rows[np.random.default_rng(seed).permutation(evidence.nodes)[:LANDMARKS]]
        # The jitter keeps the system definite when two landmarks coincide.
        system = RIDGE * (self._kernel(self.landmarks) + 1e-4 * np.eye(len(self.landmarks)))
        for part, kernel in self._kernels(evidence.nodes):
            scaled = kernel * np.sqrt(evidence.weights[part, None], dtype=float)
            system += scaled.T @ scaled
        self.factor = linalg.cho_factor(system)
        self.coefficients = self._solve(
            evidence.nodes, evidence.weights[:, None] * self._coded(evidence.targets)
        )

    @cached_property
    @heartbeat("Predicting")
    def outputs(self) -> np.ndarray:
        return self._times(np.arange(len(self.rows)), self.sharpness * self.coefficients)

    @cached_property
    def sharpness(self) -> float:
        """Temperature scaling on the held-out labels, with a prior for when they are few."""
        scores, truth = self._held_out
        losses = [
            -special.log_softmax(s * scores, axis=1)[np.arange(len(truth)), truth].sum() for s in SHARPNESS
        ]
        return float(SHARPNESS[np.argmin(losses + 2 * np.log(SHARPNESS / np.median(SHARPNESS)) ** 2)])

    def held_out_hits(self) -> np.ndarray:
        scores, truth = self._held_out
        return scores.argmax(axis=1) == truth

    def weight_hypergradient(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        validation = self.task.labelled(Split.VALIDATION)
        logits = self.sharpness * self._times(validation, self.coefficients)
        slopes = special.softmax(logits, axis=1)
        slopes[np.arange(len(validation)), self.task.targets[validation].astype(int)] -= 1
        residuals = self._coded(targets) - self._times(nodes, self.coefficients)
        return self.sharpness * (self._times(nodes, self._solve(validation, slopes)) * residuals).sum(axis=1)

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Scores and classes of the validation nodes or, with none, of each training node when left out."""
        validation = self.task.labelled(Split.VALIDATION)
        nodes = validation if len(validation) else self.task.labelled(Split.TRAIN)
        nodes = nodes[:: 1 + len(nodes) // HELD_OUT_AT_MOST]
        scores, truth = self._times(nodes, self.coefficients), self.task.targets[nodes].astype(int)
        if not len(validation):
            for part, kernel in self._kernels(nodes):
                leverage = (kernel * linalg.cho_solve(self.factor, kernel.T).T).sum(axis=1, keepdims=True)
                scores[part] = (scores[part] - leverage * self._coded(truth[part])) / (1 - leverage)
        return scores, truth

    def _coded(self, targets: np.ndarray) -> np.ndarray:
        classes = self.task.objective.width
        return (targets[:, None] == np.arange(classes)) - 1 / classes

    def _solve(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(Kᵀ W K + λ K)⁻¹ Σ kₙᵀ valuesₙ."""
        total = np.zeros((len(self.landmarks), values.shape[1]))
        for part, kernel in self._kernels(nodes):
            total += kernel.T @ values[part]
        return linalg.cho_solve(self.factor, total)

    def _times(self, nodes: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        product = np.empty((len(nodes), coefficients.shape[1]), np.float32)
        for part, kernel in self._kernels(nodes):
            product[part] = kernel @ coefficients.astype(np.float32)
        return product

    def _kernels(self, nodes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(nodes), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            yield part, self._kernel(self.rows[nodes[part]])

    def _kernel(self, rows: np.ndarray) -> np.ndarray:
        cosines = rows @ self.landmarks.T
        cosines -= 1
        return np.exp(cosines, out=cosines)
