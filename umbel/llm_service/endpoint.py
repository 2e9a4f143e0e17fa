"""HTTP to an OpenAI-compatible server: the key, retries, and what its errors mean."""

import os
import random
import time
from typing import Any
from urllib.parse import urlsplit

import httpx

from umbel.errors import RunError
from umbel.llm_service.options import KEY_VARIABLE, api_key
from umbel.llm_service.questions import Unanswered

OPENAI_HOST = "api.openai.com"
OPENAI_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
CONNECT_TIMEOUT = 10  # Seconds. A busy server accepts at once, though even its list of models may be slow.
LONGEST_WAIT = 60  # Seconds between tries, whatever the server asks.
ERROR_LENGTH = 300


class Refused(Unanswered):
    """The server will not take this request as it is."""


class Endpoint:
    """A fault of one request raises `Unanswered`. One that every request would meet raises `RunError`."""

    def __init__(self, url: str, timeout: float, retries: int) -> None:
        self.url = url.rstrip("/") + ("" if urlsplit(url).path.strip("/") else "/v1")
        self.timeout, self.retries, self.key = timeout, retries, api_key()
        headers = {"Authorization": f"Bearer {self.key or 'none'}"}
        if urlsplit(url).hostname == OPENAI_HOST:
            headers |= {name: value for name, key in OPENAI_ACCOUNT.items() if (value := os.getenv(key))}
        waits = httpx.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT))
        self.client = httpx.Client(headers=headers, timeout=waits, limits=httpx.Limits(max_connections=None))

    def models(self) -> dict[str, dict[str, Any]]:
        try:
            listing = self._send(f"{self.url}/models", None, retries=0)
            return {card["id"]: card for card in listing["data"]}
        except (Unanswered, KeyError, TypeError) as error:
            reason = f" ({error})" if isinstance(error, Unanswered) else ""
            raise RunError(
                f"{self.url}/models gave no list of models{reason}. Is this an LLM server?"
            ) from None

    def complete(self, request: dict[str, Any]) -> Any:
        return self._send(f"{self.url}/chat/completions", request, self.retries)

    def count_tokens(self, request: dict[str, Any]) -> int | None:
        """vLLM's count for a prompt, unless a proxy hides it."""
        try:
            return int(self._send(f"{self.url.removesuffix('/v1')}/tokenize", request, 0)["count"])
        except Unanswered, RunError, KeyError, TypeError, ValueError:
            return None

    def _send(self, url: str, body: dict[str, Any] | None, retries: int) -> Any:
        for attempt in range(retries + 1):
            failure: Exception
            wait = 0.5 * 2**attempt * random.uniform(0.75, 1)
            try:
                reply = self.client.request("POST" if body else "GET", url, json=body)
            except httpx.ReadTimeout, httpx.WriteTimeout:
                failure = Unanswered(f"no reply came in {self.timeout:g} s (see --timeout)")
            except httpx.RequestError as error:
                failure = RunError(f"Cannot reach the LLM server at {self.url}: {error}")
            else:
                if reply.is_success:
                    return _json(reply)
                failure, wait = self._passing_fault(reply), _retry_after(reply) or wait
            if attempt < retries:
                time.sleep(min(wait, LONGEST_WAIT))
        raise failure

    def _passing_fault(self, reply: httpx.Response) -> Unanswered:
        """A fault that another try may cure. Any other is raised."""
        status, said = reply.status_code, self._error_text(reply)
        if status in (401, 403):
            state = "refused the key in" if self.key else "needs an API key. Put it in"
            raise RunError(f"The server at {self.url} {state} {KEY_VARIABLE}. It answered {status}: {said}")
        if status == 402 or "insufficient_quota" in reply.text:
            raise RunError(
                f"The quota at {self.url} is used up. The answers so far are stored. It answered {status}: {said}"
            )
        if status in (400, 413, 422):
            raise Refused(f"the server refused the request: {said}")
        if status in (408, 409, 429) or status >= 500:
            return Unanswered(f"the server answered {status}: {said}")
        raise RunError(f"The server at {self.url} answered {status} to {reply.url.path}: {said}")

    def _error_text(self, reply: httpx.Response) -> str:
        """The server's own words, on one line, and without the key, which some servers echo."""
        match _json(reply):
            case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
                pass
            case _:
                text = reply.text or reply.reason_phrase
        text = text.replace(self.key, "[key]") if self.key else text
        return "".join(filter(str.isprintable, " ".join(text.split())))[:ERROR_LENGTH]


def _json(reply: httpx.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        return None


def _retry_after(reply: httpx.Response) -> float | None:
    for header, seconds in (("Retry-After-Ms", 0.001), ("Retry-After", 1)):
        if (value := reply.headers.get(header, "")).isdecimal():
            return int(value) * seconds
    return None
