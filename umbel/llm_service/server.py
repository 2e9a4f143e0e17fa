"""Any OpenAI-compatible server, with vLLM as the target."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from umbel.errors import RunError, SettingsError, needs_extra
from umbel.llm_service.chat import Chat, Outcome, guess_tokens, size_in_bytes
from umbel.llm_service.options import KEY_VARIABLE, LlmOptions, api_key
from umbel.llm_service.questions import Messages, Question, Unanswered

with needs_extra("text"):
    import openai

TEMPLATE_TOKENS = 64  # What a chat template may add.
TOO_LONG = re.compile(r"context (length|size|window)|too long|too many tokens", re.IGNORECASE)


class Server(Chat):
    """Building one checks the address, the key and the model's name, and sends no node's text."""

    def __init__(self, url: str, question: Question, options: LlmOptions) -> None:
        self.url = url.rstrip("/") + ("" if urlsplit(url).path.strip("/") else "/v1")
        self.options = options
        self.client = openai.OpenAI(
            base_url=self.url,
            api_key=api_key() or "none",  # Given None, it would send OPENAI_API_KEY.
            timeout=options.timeout,
            max_retries=options.retries,
        )
        card = self._model_card(options.llm_model)
        super().__init__(card["id"], question)
        self.limit = card.get("max_model_len")  # Only vLLM and its kin state one.
        self.room = min(self.limit or options.context_tokens, options.context_tokens) - options.answer_tokens
        self._fitted("", self.room, self._count, with_samples=not self.limit)

    def _model_card(self, wanted: str | None) -> dict[str, Any]:
        try:
            client = self.client.with_options(timeout=min(self.options.timeout, 10), max_retries=0)
            cards = {
                card["id"]: card
                for card in client.models.with_raw_response.list().http_response.json()["data"]
            }
        except openai.APIError as error:
            raise self._fatal(error) from error
        except (ValueError, KeyError, TypeError) as error:
            raise RunError(f"{self.url}/models gave no list of models. Is this an LLM server?") from error
        if wanted is None and len(cards) == 1:
            (wanted,) = cards
        if wanted not in cards:
            problem = f"has no model '{wanted}'" if wanted else "needs --llm-model"
            raise SettingsError(
                f"The server at {self.url} {problem}. It serves: {', '.join(cards) or 'none'}."
            )
        return cards[wanted]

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
            except Unanswered as failure:  # The client has retried already.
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
        schema = {"name": "answer", "strict": True, "schema": self.question.schema(brief=brief)}
        request: dict[str, Any] = {
            "model": self.model,
            "temperature": 0,
            "max_tokens": self.options.answer_tokens,
            "response_format": {"type": "json_schema", "json_schema": schema},
            # Thinking would use up the answer's tokens. Hosted APIs refuse this field of vLLM's.
            "extra_body": {"chat_template_kwargs": {"enable_thinking": False}} if self.limit else None,
        }
        while True:
            request["messages"] = self._fitted(text, self.room, self._count, with_samples=with_samples)
            try:
                return self.client.chat.completions.with_raw_response.create(**request).http_response.json()
            except ValueError:
                raise Unanswered("the reply was no chat completion") from None
            except openai.APITimeoutError:
                raise Unanswered(f"no reply came in {self.options.timeout:g} s (see --timeout)") from None
            except (openai.InternalServerError, openai.RateLimitError) as error:
                raise Unanswered(f"the server answered {error.status_code}") from None
            except openai.BadRequestError as error:
                if not (text and TOO_LONG.search(error.message)):
                    raise Unanswered(f"the server refused the request: {error.message:.300}") from None
                text = text[: min(len(text), len(request["messages"][-1]["content"])) // 2]
            except openai.APIError as error:
                raise self._fatal(error) from error

    def _count(self, messages: Messages) -> int:
        """Tokens, or a bound on them that fits. vLLM lets a long prompt eat the answer's room, unreported."""
        if not self.limit:
            return guess_tokens(messages)
        at_most = size_in_bytes(messages) + TEMPLATE_TOKENS
        if at_most > self.room:
            with suppress(openai.APIError, ValueError, KeyError, TypeError):  # A proxy may hide /tokenize.
                body = {"model": self.model, "messages": messages}
                reply: Any = self.client.post(
                    f"{self.url.removesuffix('/v1')}/tokenize", body=body, cast_to=object
                )
                return int(reply["count"])
            return guess_tokens(messages) * 3 // 2
        return at_most

    def _fatal(self, error: openai.APIError) -> RunError:
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            state = "refused the key in" if api_key() else "needs an API key. Put it in"
            return RunError(f"The server at {self.url} {state} {KEY_VARIABLE}.")
        if isinstance(error, openai.APIConnectionError):
            return RunError(f"Cannot reach the LLM server at {self.url}: {error.__cause__ or error}")
        return RunError(f"The server at {self.url} failed on {error.request.url.path}: {error.message:.300}")
