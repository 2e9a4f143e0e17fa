"""What `--strategy` names: one method a file, with its mathematics and no transport."""

from umbel.strategies.base import AdditiveRule, Rule
from umbel.strategies.lookup import find_rule

__all__ = ["AdditiveRule", "Rule", "find_rule"]
