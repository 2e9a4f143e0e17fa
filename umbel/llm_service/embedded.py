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
    import torch
    from transformers import AutoTokenizer

    from umbel.llm_service.guidance import Guide, Tokens


class Embedded(Chat):
    """Building one finds the model and checks that it can chat. Its weights load on first need."""

    def __init__(self, name: str, question: Question, options: LlmOptions, device: str) -> None:
        self.source, self.options, self.device = pretrained(name), options, device
        if not AutoTokenizer.from_pretrained(self.source.folder).chat_template:
            raise SettingsError(f"{name} has no chat template. Use an instruction-tuned model.")
        super().__init__(self.source.identity, question)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Guide]:
        tokenizer, model = self.source.load("AutoModelForCausalLM", self.device)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

        @torch.no_grad()
        def blank_logits(reply: Tokens) -> torch.Tensor:
            tokens = torch.tensor([[*self._tokens(self.question.messages("")), *reply]], device=self.device)
            return model(tokens).logits[0, -1].float().cpu()

        return tokenizer, model, Guide(self.question, tokenizer, blank_logits)

    def _generate(self, texts: list[str]) -> Iterator[tuple[str, Outcome]]:
        texts = sorted(texts, key=len)
        for start in range(0, len(texts), self.options.concurrency):
            yield from self._batch(texts[start : start + self.options.concurrency])

    def _batch(self, texts: list[str]) -> list[tuple[str, Outcome]]:
        tokenizer, model, guide = self._loaded
        limit = min(self.options.context_tokens, getattr(model.config, "max_position_embeddings", 1 << 30))
        room = limit - self.options.answer_tokens
        prompts = [self._tokens(self._fitted(text, room, lambda m: len(self._tokens(m)))) for text in texts]
        inputs = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")
        longest = max(map(len, prompts))
        generated = model.generate(
            **inputs.to(self.device),
            do_sample=False,
            max_new_tokens=self.options.answer_tokens,
            logits_processor=[guide.processor(len(texts), longest)],
            eos_token_id=tokenizer.eos_token_id,
            pad_token_id=tokenizer.eos_token_id,
        )
        outcomes = []
        for text, prompt, row in zip(texts, prompts, generated[:, longest:], strict=True):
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
