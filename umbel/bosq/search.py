"""What a selector can see and do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from umbel.bosq.encoder import Encoder
from umbel.bosq.learner import Evidence, Fit
from umbel.bosq.network import Network, Shift
from umbel.bosq.options import ExplainOptions
from umbel.bosq.task import Task
from umbel.errors import DataError, SettingsError
from umbel.llm_service import Explainer
from umbel.stopwatch import Stopwatch


class Selector(ABC):
    """Ranks nodes. The best candidates are then asked about, until the budget is spent."""

    @abstractmethod
    def scores(self, search: Search) -> np.ndarray:
        """A score for each of the task's nodes; higher is better. It may call `search.ask` on the way."""


@dataclass(eq=False)
class Search:
    task: Task  # With no test labels.
    network: Network
    labels: Evidence  # What the no-LLM run learnt from.
    baseline: Fit  # The no-LLM run.
    candidates: np.ndarray  # The positions of the nodes that may be asked about.
    explainer: Explainer
    encoder: Encoder | None
    options: ExplainOptions
    watch: Stopwatch

    @property
    def budget(self) -> int:
        return self.explainer.budget

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)

    def ask(self, nodes: np.ndarray) -> None:
        """Spend budget on those of these candidates that are new. Overspending raises `RunError`."""
        if not np.isin(nodes, self.candidates).all():
            raise SettingsError("The selector asked about a node that is not among search.candidates.")
        with self.watch("llm"):
            self.explainer.ask(nodes)

    def best_unasked(self, scores: np.ndarray, count: int) -> np.ndarray:
        """Ties are broken at random, so that the order of the file's rows decides nothing."""
        fresh = self.rng.permutation(np.setdiff1d(self.candidates, list(self.explainer.outcomes), True))
        return fresh[np.argsort(-scores[fresh], kind="stable")[:count]]

    def shift(self) -> Shift:
        """x′ − x for the answers so far, where x′ embeds the explanation and the text together."""
        features, answers = self.network.features[self.task.entity], self.explainer.answers
        if self.encoder and (texts := self.task.texts.get(self.task.entity)) is not None and answers:
            with self.watch("encode_answers"):  # The explanation leads, so that truncation spares it.
                enriched = self.encoder.encode([f"{a.explanation}\n{texts[n]}" for n, a in answers.items()])
        else:
            answers = {node: answer for node, answer in answers.items() if answer.embedding}
            for node, answer in answers.items():
                if len(answer.embedding or ()) != features.shape[1]:
                    raise DataError(
                        f"The stored embedding of node {self.task.ids[node]} has {len(answer.embedding or ())} "
                        f"values, but the graph has {features.shape[1]} features."
                    )
            enriched = np.reshape([a.embedding for a in answers.values()], (-1, features.shape[1]))
        nodes, width = np.fromiter(answers, int), enriched.shape[1]
        deltas = np.zeros((len(nodes), features.shape[1]), np.float32)
        deltas[:, :width] = enriched - features[nodes, :width]
        return Shift(nodes, deltas)
