"""Rules: what sites compute, how the server combines it, and how a model labels nodes."""

from umbel.rules.base import AdditiveRule, Rule
from umbel.rules.lookup import find_rule
from umbel.rules.trained import TrainedRule

__all__ = ["AdditiveRule", "Rule", "TrainedRule", "find_rule"]
