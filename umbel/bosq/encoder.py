"""The frozen language model that turns text into features."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from umbel.bosq.options import DEFAULT_ENCODER
from umbel.bosq.pooling import Pooling
from umbel.errors import SettingsError
from umbel.files import home
from umbel.llm_service.models import pretrained
from umbel.llm_service.progress import Progress
from umbel.llm_service.store import Store, key_of

TEXTS_AT_ONCE = 1024  # Tokenised together, and saved together.
TOKENS_AT_ONCE = {"cpu": 1024, "cuda": 32_768}  # On a CPU, a batch is quickest while it fits the cache.
CHARACTERS_PER_TOKEN = 50  # Far above any real text's: it spares tokenising the rest of a book.


class Encoder:
    """Unit-length embeddings, cached by text, model, pooling and length limit."""

    def __init__(self, name: str, max_tokens: int, device: str = "cpu") -> None:
        self.source, self.max_tokens, self.device = pretrained(name), max_tokens, device
        # The default's pooling is known, which spares a site with no network from fetching it.
        self.pooling = Pooling() if name == DEFAULT_ENCODER else Pooling.of(name, self.source)
        unusual = (
            "" if self.pooling == Pooling() else f", {self.pooling.mode} pooling of '{self.pooling.prompt}…'"
        )
        self.identity = f"{self.source.identity} ({max_tokens} tokens{unusual})"
        self.store = Store(home() / "embeddings.sqlite")

    def encode(self, texts: Sequence[str] | np.ndarray) -> np.ndarray:
        """(len(texts), D) float32."""
        rows: dict[str, int] = {}
        row_of_text = [rows.setdefault(text, len(rows)) for text in texts]
        distinct = list(rows)
        keys = [key_of(self.identity, text) for text in distinct]
        vectors = {row: np.frombuffer(value, "<f4") for row, value in self.store.find(keys)}
        vectors = {
            row: vector for row, vector in vectors.items() if abs(vector @ vector - 1) < 0.01
        }  # Intact.
        missing = sorted(set(rows.values()) - set(vectors), key=lambda row: -len(distinct[row]))
        progress = Progress("Encoding texts", len(missing))
        for start in range(0, len(missing), TEXTS_AT_ONCE):
            chunk = np.array(missing[start : start + TEXTS_AT_ONCE])
            for batch, embeddings in self._embed([distinct[row] for row in chunk]):
                vectors.update(zip(chunk[batch].tolist(), embeddings, strict=True))
                progress.advance(len(batch))
            self.store.save({keys[row]: vectors[row].astype("<f4").tobytes() for row in chunk})
        return np.stack([vectors[row] for row in row_of_text])

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """Loaded on first need, which a run with every text in the cache never has."""
        tokenizer, model = self.source.load("AutoModel", self.device)
        if self.max_tokens > tokenizer.model_max_length:
            raise SettingsError(f"encoder-tokens: this encoder reads {tokenizer.model_max_length} at most.")
        return tokenizer, model

    def _embed(self, texts: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions and their embeddings, in batches of like length so that little is spent on padding."""
        tokenizer, model = self._loaded
        heads = [self.pooling.prompt + text[: CHARACTERS_PER_TOKEN * self.max_tokens] for text in texts]
        tokens = tokenizer(heads, truncation=True, max_length=self.max_tokens)["input_ids"]
        waiting = np.argsort([-len(ids) for ids in tokens], kind="stable")
        while len(waiting):
            size = TOKENS_AT_ONCE[torch.device(self.device).type] // max(len(tokens[waiting[0]]), 1)
            batch, waiting = np.split(waiting, [max(size, 1)])
            inputs = tokenizer.pad(
                {"input_ids": [tokens[i] for i in batch]}, padding_side="right", return_tensors="pt"
            )
            with torch.inference_mode():
                states = model(**inputs.to(self.device)).last_hidden_state.float()
                pooled = self.pooling(states, inputs["attention_mask"])
            yield batch, pooled.cpu().numpy()
