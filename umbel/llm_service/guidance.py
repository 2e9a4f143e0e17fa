"""Steer a model in this process, token by token: to the reply's schema, and past its own favourite class."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import llguidance.hf
import torch

from umbel.llm_service.questions import Question

Tokens = tuple[int, ...]
LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}  # As json.dumps.


class Guide:
    """A small model gives most texts the one class whose name it likes best. So wherever class names part,
    the logits that an empty text would get are subtracted, and the text alone decides.

    `blank_logits` gives those logits, for a reply that has begun with some tokens.
    """

    def __init__(
        self, question: Question, tokenizer: Any, blank_logits: Callable[[Tokens], torch.Tensor]
    ) -> None:
        vocabulary = llguidance.hf.from_tokenizer(tokenizer)
        grammar = llguidance.LLMatcher.grammar_from_json_schema(question.schema(brief=True), overrides=LAYOUT)
        self.matcher, self.end = llguidance.LLMatcher(vocabulary, grammar), tokenizer.eos_token_id
        self.blank_logits = cache(blank_logits)
        self.branches: dict[Tokens, set[int]] = defaultdict(set)
        for opening in map(vocabulary.tokenize_str, question.openings()):
            for length, token in enumerate(opening):
                self.branches[tuple(opening[:length])].add(token)

    def processor(
        self, rows: int, prompt_length: int
    ) -> Callable[[torch.Tensor, torch.Tensor], torch.Tensor]:
        """A logits processor for one batch."""
        matchers = [self.matcher.deep_copy() for _ in range(rows)]

        def process(tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            replies = tokens[:, prompt_length:].tolist()
            biases = [
                self._bias(m, tuple(r), logits.shape[1]) for m, r in zip(matchers, replies, strict=True)
            ]
            return logits + torch.stack(biases).to(logits.device)

        return process

    def _bias(self, matcher: llguidance.LLMatcher, reply: Tokens, width: int) -> torch.Tensor:
        """What to add to the logits of the next token. It is −∞ for one that may not come."""
        if reply and not matcher.is_stopped():
            matcher.consume_token(reply[-1])
        bias = torch.full((width,), -torch.inf)
        if matcher.is_stopped():
            bias[self.end] = 0
        elif choices := list(self.branches.get(reply, ())):
            bias[choices] = -self.blank_logits(reply)[choices] if len(choices) > 1 else 0
        else:
            allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)[:width]
            bias[: len(allowed)].masked_fill_(allowed > 0, 0)
        return bias
