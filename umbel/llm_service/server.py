"""Any OpenAI-compatible server: vLLM, Ollama, OpenAI's own and their kin."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, replace
from typing import Any

from umbel.errors import RunError, SettingsError
from umbel.llm_service.chat import Chat, Outcome, guess_tokens, size_in_bytes
from umbel.llm_service.dialect import Dialect, shows_thinking
from umbel.llm_service.endpoint import Endpoint, Refused
from umbel.llm_service.options import LlmOptions
from umbel.llm_service.questions import Messages, Question, Unanswered
from umbel.llm_service.store import key_of

TEMPLATE_TOKENS = 64  # What a chat template may add.
THINKING_TOKENS = 2048  # Beside the answer's, for a model that cannot be stopped from thinking.
TOO_LONG = re.compile(r"context (length|size|window)|too long|too many tokens", re.IGNORECASE)


class Server(Chat):
    """Building one checks the address, the key and the model, and sends no text."""

    def __init__(self, url: str, question: Question, options: LlmOptions) -> None:
        self.endpoint, self.options = Endpoint(url, options.timeout, options.retries), options
        card = self._model_card(options.llm_model)
        super().__init__(card["id"], question)
        self.limit = card.get("max_model_len")  # Only vLLM and its kin state one.
        self.dialect = Dialect(template_switch=True if self.limit else None)
        self.fatal: RunError | None = None
        self._fitted("", self._room, self._count, with_samples=not self.limit)

    def _model_card(self, wanted: str | None) -> dict[str, Any]:
        cards = self.endpoint.models()
        if wanted is None and len(cards) == 1:
            (wanted,) = cards
        if not (card := cards.get(str(wanted)) or cards.get(f"{wanted}:latest")):  # Ollama's default tag.
            problem = f"has no model '{wanted}'" if wanted else "needs --llm-model"
            raise SettingsError(
                f"The server at {self.endpoint.url} {problem}. It serves: {', '.join(cards) or 'none'}."
            )
        return card

    def probe(self) -> None:
        """Settle the dialect on a made-up text. Refusals cost nothing, and the outcome is stored."""
        key = key_of("dialect", self.endpoint.url, self.model, self.options.answer_tokens)
        for _, stored in self.store.find([key]):
            self.dialect = Dialect(**json.loads(stored))
            return
        try:
            self._complete(next(iter(self.question.samples())), insist=False)
        except Refused as refusal:
            raise RunError(f"{self.model} at {self.endpoint.url} cannot be used: {refusal}") from None
        except Unanswered:  # A busy server, or one still loading its model, may yet answer.
            return
        self.store.save({key: json.dumps(asdict(self.dialect)).encode()})

    def _generate(self, texts: list[str]) -> Iterator[tuple[str, Outcome]]:
        pool = ThreadPoolExecutor(self.options.concurrency)
        try:
            asked = {pool.submit(self._ask, text): text for text in texts}
            for future in as_completed(asked):
                yield asked[future], future.result()
        finally:
            pool.shutdown(cancel_futures=True)  # What is in flight is paid for, so let it be stored.

    def _ask(self, text: str) -> Outcome:
        prompt_tokens = completion_tokens = 0
        for insist in (False, True)[: 1 + self.options.retries]:  # An unusable reply gets one more try.
            try:
                body = self._complete(text, insist)
            except Unanswered as failure:  # The endpoint has retried already.
                return Outcome(None, str(failure), prompt_tokens, completion_tokens)
            try:
                usage = body.get("usage") or {}
                prompt_tokens += usage.get("prompt_tokens") or 0
                completion_tokens += usage.get("completion_tokens") or 0
                choice = body["choices"][0]
                answer = self._accept(text, choice["message"].get("content"), choice.get("finish_reason"))
                return Outcome(answer, "", prompt_tokens, completion_tokens)
            except Unanswered as failure:
                reason = str(failure)
            except LookupError, TypeError, AttributeError:
                reason = "the reply was no chat completion"
        return Outcome(None, reason, prompt_tokens, completion_tokens)

    def _complete(self, text: str, insist: bool) -> Any:
        """To insist is to tighten vLLM's schema, and to show samples to a server that may ignore schemas."""
        brief, with_samples = (insist, False) if self.limit else (False, insist)
        while not self.fatal:
            dialect, tokens = self.dialect, self.options.answer_tokens + self._thinking_tokens
            messages = self._fitted(text, self._room, self._count, with_samples=with_samples)
            parameters = dialect.parameters(tokens, self.question.schema(brief=brief))
            try:
                body = self.endpoint.complete({"model": self.model, "messages": messages, **parameters})
            except RunError as error:
                self.fatal = error  # So that no other thread sends a further request.
            except Refused as refusal:
                if text and TOO_LONG.search(str(refusal)):
                    text = text[: min(len(text), len(messages[-1]["content"])) // 2]
                elif fallback := dialect.after(str(refusal)):
                    self.dialect = fallback
                else:
                    raise
            else:
                if shows_thinking(body):
                    self.dialect = replace(self.dialect, thinks=True)
                return body
        raise self.fatal

    @property
    def _thinking_tokens(self) -> int:
        spare = (self.limit - self.options.answer_tokens) // 2 if self.limit else THINKING_TOKENS
        return min(spare, THINKING_TOKENS) if self.dialect.thinks else 0

    @property
    def _room(self) -> int:
        """Tokens for the prompt."""
        context = self.options.context_tokens
        if self.limit:
            context = min(context, self.limit - self._thinking_tokens)
        return context - self.options.answer_tokens

    def _count(self, messages: Messages) -> int:
        """Tokens, or a bound on them that fits. vLLM lets a long prompt eat the answer's room, unreported."""
        if not self.limit:
            return guess_tokens(messages)
        if (at_most := size_in_bytes(messages) + TEMPLATE_TOKENS) <= self._room:
            return at_most
        counted = self.endpoint.count_tokens({"model": self.model, "messages": messages})
        return counted or guess_tokens(messages) * 3 // 2
