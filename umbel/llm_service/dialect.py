"""Which of the API's optional parameters a model takes. They are learnt from its refusals, not its name."""

import re
from dataclasses import dataclass, replace
from typing import Any

# Each parameter's words in a refusal, and the values to try in turn. None leaves it out.
# A refusal of one often mentions reasoning as well, so reasoning comes last.
FALLBACKS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "cap": ("max_completion_tokens|unsupported.*max_tokens", ("max_tokens", "max_completion_tokens")),
    "temperature": ("temperature", (0, None)),
    "response_format": ("response_format|json_schema", ("json_schema", "json_object", None)),
    "template_switch": ("chat_template_kwargs", (True, None)),
    "reasoning_effort": ("reasoning|think", ("none", "minimal", "low", None)),
}
UNKNOWN_PARAMETER = re.compile(
    r"(unrecognized|unknown|unsupported) (request argument|parameter)", re.IGNORECASE
)


@dataclass(frozen=True)
class Dialect:
    """It starts with greedy decoding, a schema, and no thinking, which would use up the answer's tokens."""

    cap: str = "max_tokens"
    temperature: int | None = 0
    response_format: str | None = "json_schema"
    template_switch: bool | None = None  # vLLM's own way to stop a model thinking.
    reasoning_effort: str | None = "none"
    thinks: bool = False  # Whether it does so all the same, and needs room for that.

    def parameters(self, tokens: int, schema: dict[str, Any]) -> dict[str, Any]:
        form: dict[str, Any] = {"type": self.response_format}
        if self.response_format == "json_schema":
            form["json_schema"] = {"name": "answer", "strict": True, "schema": schema}
        parameters = {
            self.cap: tokens,
            "temperature": self.temperature,
            "response_format": self.response_format and form,
            "chat_template_kwargs": self.template_switch and {"enable_thinking": False},
            "reasoning_effort": self.reasoning_effort,
        }
        return {name: value for name, value in parameters.items() if value is not None}

    def after(self, refusal: str) -> Dialect | None:
        """What to try next, if the refusal names a parameter that has a fallback."""
        for name, (words, values) in FALLBACKS.items():
            later = values[values.index(getattr(self, name)) + 1 :]
            if later and re.search(words, refusal, re.IGNORECASE):
                changed = replace(self, **{name: later[-1 if UNKNOWN_PARAMETER.search(refusal) else 0]})
                return replace(changed, thinks=changed.reasoning_effort in ("minimal", "low"))
        return None


def shows_thinking(completion: Any) -> bool:
    match completion:
        case {"usage": {"completion_tokens_details": {"reasoning_tokens": int(tokens)}}} if tokens:
            return True
        case {"choices": [{"message": {"content": None | ""}, "finish_reason": "length"}, *_]}:
            return True  # Its tokens went on something unseen.
        case {"choices": [{"message": dict(message)}, *_]}:
            thoughts = message.get("reasoning") or message.get("reasoning_content")
            return bool(
                thoughts or re.match(r"\s*<think>|.*</think>", str(message.get("content")), re.DOTALL)
            )
    return False
