"""A transformers model in this process, held to the reply's schema by llguidance."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from umbel.errors import SettingsError, needs_extra
from umbel.llm_service.chat import Chat, Outcome
from umbel.llm_service.models import pretrained
from umbel.llm_service.options import LlmOptions
from umbel.llm_service.questions import Messages, Question, Unanswered

with needs_extra("text"):
    import llguidance.hf
    import torch
    from transformers import AutoTokenizer


class Embedded(Chat):
    """Building one finds the model and checks that it can chat. Its weights load on first need."""

    def __init__(self, name: str, question: Question, options: LlmOptions, device: str) -> None:
        self.source, self.options, self.device = pretrained(name), options, device
        if not AutoTokenizer.from_pretrained(self.source.folder).chat_template:
            raise SettingsError(f"{name} has no chat template. Use an instruction-tuned model.")
        super().__init__(self.source.identity, question)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, llguidance.LLMatcher]:
        tokenizer, model = self.source.load("AutoModelForCausalLM", self.device)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        schema = self.question.schema(brief=True)
        layout: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, overrides=layout)
        return tokenizer, model, llguidance.LLMatcher(llguidance.hf.from_tokenizer(tokenizer), grammar)

    def _generate(self, texts: list[str]) -> Iterator[tuple[str, Outcome]]:
        texts = sorted(texts, key=len)
        for start in range(0, len(texts), self.options.concurrency):
            yield from self._batch(texts[start : start + self.options.concurrency])

    def _batch(self, texts: list[str]) -> list[tuple[str, Outcome]]:
        tokenizer, model, matcher = self._loaded
        limit = min(self.options.context_tokens, getattr(model.config, "max_position_embeddings", 1 << 30))
        room = limit - self.options.answer_tokens
        prompts = [self._tokens(self._fitted(text, room, lambda m: len(self._tokens(m)))) for text in texts]
        inputs = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")
        guide = _Guide([matcher.deep_copy() for _ in texts], tokenizer.eos_token_id)
        generated = model.generate(
            **inputs.to(self.device),
            do_sample=False,
            max_new_tokens=self.options.answer_tokens,
            logits_processor=[guide],
            eos_token_id=tokenizer.eos_token_id,
            pad_token_id=tokenizer.eos_token_id,
        )
        outcomes = []
        for text, prompt, row in zip(texts, prompts, generated[:, max(map(len, prompts)) :], strict=True):
            tokens = row[row != tokenizer.eos_token_id]
            finish_reason = "stop" if len(tokens) < len(row) else "length"
            try:
                answer, failure = self._accept(text, tokenizer.decode(tokens), finish_reason), ""
            except Unanswered as reason:
                answer, failure = None, str(reason)
            outcomes.append((text, Outcome(answer, failure, len(prompt), len(tokens))))
        return outcomes

    def _tokens(self, messages: Messages) -> list[int]:
        return self._loaded[0].apply_chat_template(
            messages, add_generation_prompt=True, enable_thinking=False, return_dict=False
        )


class _Guide:
    """A logits processor that forbids, in each row, the tokens that would break the grammar."""

    def __init__(self, matchers: list[llguidance.LLMatcher], end: int) -> None:
        self.matchers, self.end, self.started = matchers, end, False

    def __call__(self, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        forbidden = torch.ones(logits.shape, dtype=torch.bool)
        for row, matcher in enumerate(self.matchers):
            if self.started and not matcher.is_stopped():
                matcher.consume_token(int(tokens[row, -1]))
            if matcher.is_stopped():
                forbidden[row, self.end] = False
            else:
                allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
                forbidden[row, : len(allowed)] = allowed[: logits.shape[1]] == 0
        self.started = True
        return logits.masked_fill(forbidden.to(logits.device), -torch.inf)
