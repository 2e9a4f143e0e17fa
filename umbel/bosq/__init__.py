"""BOSQ (Peng, Qiu, Yao and He, arXiv 2602.09038): spend a small LLM budget where it helps most.

data → task → encoded network → no-LLM fit → selector ⇄ LLM → fit on labels and answers → result
"""

from typing import TYPE_CHECKING, Any, Unpack

from umbel.bosq.options import ExplainKeywords, ExplainOptions
from umbel.errors import needs_extra

if TYPE_CHECKING:
    from umbel.bosq.result import Explained

__all__ = ["ExplainOptions", "explain"]


def explain(data: Any, **options: Unpack[ExplainKeywords]) -> Explained:
    """Predict every node's class or number, asking an LLM about `budget` nodes at most.

    `data` is anything that `umbel.load` reads, or a relational task. See `ExplainOptions` for the rest.
    """
    settings = ExplainOptions.parse(options)
    with needs_extra("text"):
        from umbel.bosq.pipeline import run

    return run(data, settings)
