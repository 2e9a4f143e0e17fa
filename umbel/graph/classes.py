"""When two spellings name the same class."""

import unicodedata
from collections.abc import Sequence

import numpy as np


def class_key(name: str) -> str:
    """What is left of a name without its case and spacing. Names with equal keys are one class."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def match_classes(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """The position of each name among the others, or -1."""
    position = {class_key(name): index for index, name in enumerate(among)}
    return np.array([position.get(class_key(name), -1) for name in names], np.int32)
