"""What is predicted: a class or a number. Everything that differs between the two is here.

Targets are floats in both cases: a class's position, or the number, and NaN where unknown.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special

from umbel.readout.metrics import accuracy, macro_f1


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.names)

    def target(self, verdict: str | float) -> float:
        return self.names.index(str(verdict))

    def coded(self, targets: np.ndarray) -> np.ndarray:
        """As a model learns them: (n, C) probabilities."""
        return (targets[:, None] == np.arange(self.width)).astype(np.float32)

    def losses(self, outputs: torch.Tensor, coded: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(outputs, coded.to(outputs.dtype), reduction="none")

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def uncertainty(self, outputs: np.ndarray) -> np.ndarray:
        return special.entr(special.softmax(outputs, axis=1)).sum(axis=1)

    def errors(self, targets: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return targets != predicted

    def scores(self, targets: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
        truth = targets.astype(int)
        return {"accuracy": accuracy(truth, predicted), "macro_f1": macro_f1(truth, predicted)}

    def columns(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "prediction": np.array(self.names, object)[self.predict(outputs)],
            "confidence": np.exp(outputs.max(axis=1) - special.logsumexp(outputs, axis=1)),
        }


@dataclass(frozen=True)
class Number:
    """L1 regression on (y − median) / spread, so that an output of 0 is the best constant."""

    median: float
    spread: float
    floor: float  # 0 if no training target is negative, as for counts and prices.

    width = 1

    @classmethod
    def of(cls, training_targets: np.ndarray) -> Number:
        median = float(np.median(training_targets))
        spread = float(np.abs(training_targets - median).mean()) or 1.0
        return cls(median, spread, 0 if training_targets.min() >= 0 else -np.inf)

    def target(self, verdict: str | float) -> float:
        return float(verdict)

    def coded(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def losses(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return (outputs[:, 0] - ((targets - self.median) / self.spread).to(outputs.dtype)).abs()

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return (self.median + self.spread * outputs[:, 0].astype(float)).clip(self.floor)

    def uncertainty(self, outputs: np.ndarray) -> np.ndarray:
        """A point estimate has no entropy. Its distance from the median stands in: errors grow with it."""
        return np.abs(outputs[:, 0])

    def errors(self, targets: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.abs(targets - predicted)

    def scores(self, targets: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
        guesses = {"mae": predicted, "mae_constant": np.full(len(targets), self.median)}
        return {
            name: float(self.errors(targets, g).mean()) if len(g) else None for name, g in guesses.items()
        }

    def columns(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        # As text, since a table of results rounds floats to six digits, which is too few for money.
        predicted = np.array([f"{value:.12g}" for value in self.predict(outputs).round(6)], object)
        return {"prediction": predicted, "confidence": np.full(len(outputs), "", object)}


Objective = Classes | Number
