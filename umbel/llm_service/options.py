"""The options that say which LLM to ask, and how."""

import os
import re
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from umbel.errors import SettingsError
from umbel.options import Options
from umbel.settings import PathText

KEY_VARIABLE = "UMBEL_LLM_API_KEY"  # Never an option, so the key reaches no shell history or result.json.
EMBEDDED_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


class LlmOptions(Options):
    llm: PathText | None = Field(
        None,
        description=f"An OpenAI-compatible server's URL (its key goes in {KEY_VARIABLE}), or a model's name "
        f"or folder to run in this process.  [default: {EMBEDDED_MODEL}]",
    )
    llm_model: str | None = Field(None, description="The model to ask for, if the server has several.")
    explanations: Path | None = Field(None, description="A .jsonl of stored answers, in place of an LLM.")
    concurrency: int = Field(8, ge=1, le=256, description="The most requests in flight at once.")
    timeout: float = Field(120, gt=0, description="Seconds to wait for one reply from a server.")
    retries: int = Field(2, ge=0, description="Further tries after a timeout or a server's fault.")
    answer_tokens: int = Field(256, ge=16, description="The longest answer to allow.")
    context_tokens: int = Field(4096, ge=64, description="The most tokens of prompt and answer together.")

    @property
    def url(self) -> str | None:
        return self.llm if self.llm and "://" in self.llm else None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.llm and self.explanations:
            raise ValueError("Give --llm or --explanations, not both.")
        if re.match(r"[\w.-]+:\d+(/|$)", self.llm or ""):
            raise ValueError(f"A server's address needs its scheme, as in http://{self.llm}")
        if self.llm_model and not self.url:
            raise ValueError("--llm-model names a model on a server, so --llm must be the server's URL.")
        if self.url:
            _check_url(self.url)
        return self


def api_key() -> str:
    """Checked here, since the HTTP client's own complaint about a header would quote the key."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise SettingsError(f"{KEY_VARIABLE} holds a character that no API key has.")
    return key


def _check_url(url: str) -> None:
    """No message quotes the URL, which may hold a key."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("--llm is no server's address. One looks like http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError(f"The URL is saved with the results. Put the key in {KEY_VARIABLE}, not in it.")
