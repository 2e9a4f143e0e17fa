"""What every live model shares: fitting the prompt, checking the reply, and storing the answer."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from umbel.errors import SettingsError
from umbel.files import home
from umbel.llm_service.questions import Answer, Messages, Question, Unanswered
from umbel.llm_service.store import Store, key_of

BYTES_PER_TOKEN = 4  # About right for English.
CHARACTERS_PER_TOKEN_AT_MOST = 16


@dataclass(frozen=True)
class Outcome:
    """What came of asking about one node: an answer, or the reason for none."""

    answer: Answer | None
    failure: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reused: bool = False  # Paid for earlier.


class Chat(ABC):
    """A model that is sent prompts. No prompt is sent whose answer is in the store."""

    def __init__(self, model: str, question: Question) -> None:
        self.model, self.question = model, question
        self.store = Store(home() / "answers.sqlite")

    @abstractmethod
    def _generate(self, texts: list[str]) -> Iterator[tuple[str, Outcome]]:
        """Each text with its outcome, in any order. An implementation passes each reply to `_accept`."""

    def probe(self) -> None:  # noqa: B027
        """Raise now, before any costly work, if the model would refuse every request."""

    def outcomes(self, texts: Sequence[str]) -> Iterator[tuple[int, Outcome]]:
        """The outcome for each position, as it arrives."""
        waiting: dict[str, list[int]] = {}
        stored = dict(self.store.find([self._key(text) for text in texts]))
        for position, text in enumerate(texts):
            if position in stored:
                yield position, Outcome(Answer(**json.loads(stored[position])), reused=True)
            else:
                waiting.setdefault(text, []).append(position)
        for text, outcome in self._generate(list(waiting)) if waiting else ():
            first, *twins = waiting[text]
            yield first, outcome
            yield from ((twin, Outcome(outcome.answer, outcome.failure, reused=True)) for twin in twins)

    def _accept(self, text: str, reply: str | None, finish_reason: str | None) -> Answer:
        """Store the reply's answer at once, or raise `Unanswered`."""
        if finish_reason == "length":
            raise Unanswered("the reply was cut off (see --answer-tokens)")
        if finish_reason in ("abort", "error", "repetition", "content_filter"):
            raise Unanswered(f"the server ended the reply with '{finish_reason}'")
        if not reply or not reply.strip():
            raise Unanswered("the reply was empty")
        answer = self.question.parse(reply)
        record = {"explanation": answer.explanation, "verdict": answer.verdict}
        self.store.save({self._key(text): json.dumps(record).encode()})
        return answer

    def _fitted(
        self, text: str, room: int, count: Callable[[Messages], int], *, with_samples: bool = False
    ) -> Messages:
        """The prompt in `room` tokens. Only the text gives way: a server would cut the question instead."""
        prompt = partial(self.question.messages, with_samples=with_samples)
        text = text[: max(room, 1) * CHARACTERS_PER_TOKEN_AT_MOST]
        if (used := count(prompt(text))) > room:
            fixed = count(prompt(""))
            if fixed >= room:
                raise SettingsError(
                    f"The instructions take {fixed} tokens, and the answer leaves only {max(room, 0)}. "
                    "Lower --answer-tokens, or raise --context-tokens and the model's own limit."
                )
            while used > room:
                text = text[: int(0.9 * len(text) * room / used)]
                used = count(prompt(text))
        return prompt(text)

    def _key(self, text: str) -> bytes:
        return key_of(self.model, self.question.messages(text), self.question.schema())


def size_in_bytes(messages: Messages) -> int:
    return sum(len(message["content"].encode()) for message in messages)


def guess_tokens(messages: Messages) -> int:
    return size_in_bytes(messages) // BYTES_PER_TOKEN
