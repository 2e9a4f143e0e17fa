"""A class and a confidence for every node, and what else people decide with."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from umbel.errors import SettingsError
from umbel.graph.classes import match_classes
from umbel.graph.threads import in_row_blocks
from umbel.readout.gain import Gain
from umbel.readout.scores import Scores, softmax

Blocks = Callable[[], Iterable[np.ndarray]]  # Makes the logits (N, C), a block of classes at a time.


@dataclass(frozen=True, eq=False)
class Prediction:
    """`pandas.DataFrame(prediction.columns)` is the table that `umbel predict` writes."""

    ids: np.ndarray  # (N,)
    classes: tuple[str, ...]
    winners: np.ndarray  # (N,) positions in `classes`
    confidence: np.ndarray  # (N,) the probability that the winner is right
    logits: Blocks = field(default=list, repr=False)
    judge: Callable[[], Gain | str] = field(default=lambda: "no readout was fitted to this site", repr=False)
    # Columns after the first three.
    further: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, ids: np.ndarray, scores: Scores) -> Prediction:
        sharpness = np.float32(scores.sharpness())
        return cls.of_logits(
            ids,
            scores.classes,
            lambda: [scores.logits * sharpness if sharpness != 1 else scores.logits],
            scores.winners,
        )

    @classmethod
    def of_logits(
        cls, ids: np.ndarray, classes: tuple[str, ...], logits: Blocks, winners: np.ndarray | None = None
    ) -> Prediction:
        """With many classes no more than a block is held, and `probabilities` works them out again."""
        best, highest, total = (
            np.zeros(len(ids), np.intp),
            np.full(len(ids), -np.inf, np.float32),
            np.zeros(len(ids), np.float32),
        )
        first = 0
        for block in logits():

            def fold_in(rows: slice, block: np.ndarray = block, first: int = first) -> None:
                found = block[rows].argmax(axis=1)
                top = np.take_along_axis(block[rows], found[:, None], axis=1)[:, 0]
                np.copyto(best[rows], first + found, where=top > highest[rows])
                top = np.maximum(top, highest[rows])
                odds = block[rows] - top[:, None]
                total[rows] = total[rows] * np.exp(highest[rows] - top) + np.einsum(
                    "ij->i", np.exp(odds, out=odds)
                )
                highest[rows] = top

            in_row_blocks(fold_in, block.shape, block.size)
            first += block.shape[1]
        kept = (lambda: [block]) if block.shape[1] == len(classes) else logits
        return cls(ids, classes, best if winners is None else winners, (1 / total).round(6), kept)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(N, C), in the order of `classes`."""
        return softmax(np.hstack(list(self.logits())))

    @property
    def gain(self) -> Gain | None:
        """What the federation gained at this site. It is cross-validated when first asked for."""
        return None if isinstance(self._verdict, str) else self._verdict

    @property
    def gain_note(self) -> str:
        """The gain in words, or why it cannot be told."""
        return describe_gain(self._verdict)

    @cached_property
    def _verdict(self) -> Gain | str:
        return self.judge()

    @property
    def columns(self) -> dict[str, np.ndarray]:
        names = np.array(self.classes, object)[self.winners]
        return {"id": self.ids, "prediction": names, "confidence": self.confidence, **self.further}

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> Prediction:
        return replace(self, further={**self.further, **columns})

    def position_of(self, name: str) -> int:
        if (found := int(match_classes([name], self.classes)[0])) < 0:
            listed = ", ".join(map(repr, self.classes[:20])) + ", …" * (len(self.classes) > 20)
            raise SettingsError(f"The model has no class {name!r}. It has: {listed}.")
        return found

    def ranking(self, position: int) -> np.ndarray:
        """The rows, from the likeliest of a class down. Log-odds still differ where probabilities round to 1."""
        own, rest = np.zeros(len(self.ids)), np.full(len(self.ids), -np.inf)
        for block in self.logits():
            if 0 <= position < block.shape[1]:
                own, block = block[:, position], np.delete(block, position, axis=1)
                position = -1
            position -= block.shape[1]
            if block.size:
                top = block.max(axis=1)
                rest = np.logaddexp(rest, top + np.log(np.exp(block - top[:, None]).sum(axis=1, dtype=float)))
        return np.argsort(rest - own, kind="stable")

    def at(self, rows: np.ndarray) -> Prediction:
        return replace(
            self,
            ids=self.ids[rows],
            winners=self.winners[rows],
            confidence=self.confidence[rows],
            logits=lambda: (block[rows] for block in self.logits()),
            further={name: values[rows] for name, values in self.further.items()},
        )


def describe_gain(verdict: Gain | str) -> str:
    return f"No gain is reported: {verdict}." if isinstance(verdict, str) else str(verdict)
