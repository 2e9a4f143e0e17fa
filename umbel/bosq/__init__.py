"""BOSQ (Peng, Qiu, Yao and He, arXiv 2602.09038): spend a small LLM budget where it helps most.

data → task → encoded network → no-LLM fit → selector ⇄ LLM → fit on labels and answers → result
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from umbel.bosq.options import ExplainKeywords, ExplainOptions
from umbel.errors import needs_extra

if TYPE_CHECKING:
    from umbel.bosq.result import Explained
    from umbel.graph import Graph

__all__ = ["ExplainOptions", "explain", "explain_part"]


def explain(data: Any, **options: Unpack[ExplainKeywords]) -> "Explained":  # noqa: UP037 (For `inspect`.)
    """Predict every node's class or number, asking an LLM about `budget` nodes at most.

    `data` is anything that `umbel.load` reads, or a relational task. See `ExplainOptions` for the rest.
    """
    return _pipeline()(data, ExplainOptions.parse(options))


def explain_part(part: Graph, options: ExplainOptions) -> Explained:
    """The same for a simulated site, whose stored answers also cover the other sites' nodes."""
    return _pipeline()(part, options, is_part=True)


def _pipeline() -> Callable[..., Explained]:
    with needs_extra("text"):
        from umbel.bosq.pipeline import run

    return run
