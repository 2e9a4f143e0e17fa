"""Flower strategies. The arithmetic that they apply is in `umbel.rules`, which needs no Flower."""

from umbel.strategies.spear import Address, Spear
from umbel.strategies.trained import strategy_for

__all__ = ["Address", "Spear", "strategy_for"]
