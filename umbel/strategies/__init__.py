"""Flower strategies. The arithmetic that they apply is in `umbel.rules`, which needs no Flower."""

from umbel.strategies.spear import Address, Spear

__all__ = ["Address", "Spear"]
