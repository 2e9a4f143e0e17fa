"""Ask an LLM about a few nodes: prompts, back ends, the answer store and the budget."""

from umbel.llm_service.options import LlmOptions
from umbel.llm_service.questions import Answer, ClassQuestion, NumberQuestion, Question
from umbel.llm_service.service import Explainer, Usage, connect, estimate_usage

__all__ = [
    "Answer",
    "ClassQuestion",
    "Explainer",
    "LlmOptions",
    "NumberQuestion",
    "Question",
    "Usage",
    "connect",
    "estimate_usage",
]
