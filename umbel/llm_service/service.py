"""The one door to the LLM. It holds the budget, so nothing that asks through it can overspend."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from umbel.errors import DataError, RunError
from umbel.llm_service.chat import Chat, Outcome, guess_tokens
from umbel.llm_service.options import EMBEDDED_MODEL, LlmOptions
from umbel.llm_service.progress import Progress
from umbel.llm_service.questions import Answer, Question
from umbel.llm_service.recorded import Recorded

log = logging.getLogger(__name__)

Backend = Chat | Recorded
FAILURES_IN_A_ROW = 20  # After which the fault is the LLM's, not the nodes'.


@dataclass(frozen=True)
class Usage:
    calls: int = 0  # Distinct nodes asked about, however they were answered.
    reused: int = 0  # Of those, answered from the store, at no cost.
    failed: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Usage:
        return cls(
            len(outcomes),
            sum(outcome.reused for outcome in outcomes),
            sum(outcome.answer is None for outcome in outcomes),
            sum(outcome.prompt_tokens for outcome in outcomes),
            sum(outcome.completion_tokens for outcome in outcomes),
        )


def connect(question: Question, options: LlmOptions, device: str = "cpu") -> Backend:
    """The back end that the options name. If it cannot work, this says why."""
    if options.explanations:
        return Recorded(options.explanations.expanduser(), question)
    if options.url:
        from umbel.llm_service.server import Server

        return Server(options.url, question, options)
    from umbel.llm_service.embedded import Embedded

    return Embedded(options.llm or EMBEDDED_MODEL, question, options, device)


def estimate_usage(question: Question, sample: Sequence[str], calls: int, options: LlmOptions) -> Usage:
    """For `calls` texts like these. The answers' tokens are their cap; the prompts' are a guess."""
    room = options.context_tokens - options.answer_tokens
    prompt = sum(min(guess_tokens(question.messages(text)), room) for text in sample) / max(len(sample), 1)
    return Usage(calls, prompt_tokens=round(calls * prompt), completion_tokens=calls * options.answer_tokens)


class Explainer:
    """Asks about at most `budget` distinct nodes in its life. A node that got no answer counts too."""

    def __init__(
        self,
        backend: Backend | None,
        budget: int,
        ids: np.ndarray,
        describe: Callable[[int], str],
        describable: np.ndarray,
    ) -> None:
        self.backend, self.ids, self.describe = backend, ids, describe
        if isinstance(backend, Recorded):
            self.askable = np.flatnonzero([str(name) in backend.lines for name in ids.tolist()])
            lack = f"{backend.model} explains none of the graph's nodes. Its ids must be the graph's."
        else:
            self.askable = np.flatnonzero(describable)
            lack = "No node has text to ask about. Name its column with --text, or give --explanations."
        if budget and not len(self.askable):
            raise DataError(lack)
        if budget > len(self.askable):
            log.info("Only %d nodes can be asked about, which is fewer than the budget.", len(self.askable))
        self.budget = min(budget, len(self.askable))
        self.outcomes: dict[int, Outcome] = {}  # By node position, in the order asked.
        self._failures = 0

    @cached_property
    def _progress(self) -> Progress:
        return Progress("Asking the LLM", self.budget)

    @property
    def remaining(self) -> int:
        return self.budget - len(self.outcomes)

    @property
    def answers(self) -> dict[int, Answer]:
        return {node: outcome.answer for node, outcome in self.outcomes.items() if outcome.answer}

    def warn_of_strangers(self) -> None:
        if isinstance(self.backend, Recorded) and (count := len(self.backend.lines) - len(self.askable)):
            log.warning("%s: %d ids name no node of the graph, and are unused.", self.backend.model, count)

    def probe(self) -> None:
        if self.budget and isinstance(self.backend, Chat):
            self.backend.probe()

    def ask(self, nodes: Iterable[int]) -> None:
        new = [node for node in dict.fromkeys(map(int, nodes)) if node not in self.outcomes]
        if len(new) > self.remaining:
            raise RunError(f"Asked about {len(new)} new nodes, with {self.remaining} left in the budget.")
        if self.backend is None or not new:
            return
        if isinstance(self.backend, Recorded):
            self.outcomes |= {node: self.backend.outcome(str(self.ids[node])) for node in new}
            return
        arrived, progress = {}, self._progress
        for position, outcome in self.backend.outcomes([self.describe(node) for node in new]):
            arrived[position] = outcome
            progress.advance()
            self._failures = 0 if outcome.answer else self._failures + 1
            if self._failures >= FAILURES_IN_A_ROW:
                raise self._useless(f"{self._failures} nodes in a row", arrived.values())
        self.outcomes |= {node: arrived[position] for position, node in enumerate(new)}

    def finish(self) -> Usage:
        """The bill. Failures are logged, and nothing but failures is an error."""
        usage = Usage.of(list(self.outcomes.values()))
        if usage.failed and usage.failed == usage.calls:
            raise self._useless(f"any of {usage.calls} nodes", self.outcomes.values())
        if usage.failed:
            log.warning(
                "%d of %d nodes got no answer: %s.",
                usage.failed,
                usage.calls,
                _reasons(self.outcomes.values()),
            )
        return usage

    def _useless(self, which: str, outcomes: Iterable[Outcome]) -> RunError:
        return RunError(
            f"The LLM gave no usable answer for {which}: {_reasons(outcomes)}. "
            "Any good answers are stored, and the next run will not pay for them again."
        )


def _reasons(outcomes: Iterable[Outcome]) -> str:
    counts = Counter(outcome.failure for outcome in outcomes if outcome.failure)
    return "; ".join(f"{reason} ({count})" for reason, count in counts.most_common(3))
