"""When two spellings name the same class."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

# Codes such as 007 and 2E1 are not numbers.
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,30})(\.\d{1,30})?(e[-+]\d\d?)?", re.IGNORECASE | re.ASCII)


def class_key(name: str) -> str:
    """What is left of a name without its case and spacing. Names with equal keys are one class.

    Stored uploads and models record these keys, so they cannot change.
    """
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def class_name(spelling: str) -> str:
    """The name that readers give a class. A number has one spelling: 1.0, +1 and 1e+00 are all 1."""
    if not _NUMBER.fullmatch(spelling := spelling.strip()):
        return spelling
    digits = f"{Decimal(spelling) or Decimal():f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def match_classes(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """The position of each name among the others, or -1. Failing its own spelling, a number finds another."""
    position = {class_key(class_name(name)): index for index, name in enumerate(among)}
    position |= {class_key(name): index for index, name in enumerate(among)}
    found = (position.get(class_key(name), position.get(class_key(class_name(name)), -1)) for name in names)
    return np.fromiter(found, np.int32, len(names))
