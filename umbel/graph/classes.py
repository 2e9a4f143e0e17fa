"""When two spellings name the same class."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from decimal import Decimal
from functools import lru_cache

import numpy as np

# Codes such as 007 and 2E1 are not numbers.
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,30})(\.\d{1,30})?(e[-+]\d\d?)?", re.IGNORECASE | re.ASCII)
_TRUTH = dict.fromkeys(("true", "yes"), "1") | dict.fromkeys(("false", "no"), "0")
_INITIALS = {word[0]: number for word, number in _TRUTH.items()}
# Accents, quotes, a closing mark, what joins two words, and leading zeros.
_INCIDENTAL = re.compile(r"[\u0300-\u036f'\"]|(?<=\w)[.,;:!]+$|(?<=[a-z])[-_](?=[a-z])|^0+(?=\d+$)")


@lru_cache(2**14)
def class_key(name: str) -> str:
    """What is left of a name without its case and spacing. Names with equal keys are one class.

    Stored uploads and models record these keys, so they cannot change.
    """
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


@lru_cache(2**14)
def class_name(spelling: str) -> str:
    """The name that readers give a class. A number has one spelling: 1.0, +1 and 1e+00 are all 1."""
    if not _NUMBER.fullmatch(spelling := spelling.strip()):
        return spelling
    digits = f"{Decimal(spelling) or Decimal():f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def look_alikes(names: Collection[str]) -> list[str]:
    """Each group of names that may mean the same, such as 1, True and yes, in words for a message."""
    truth = _TRUTH | (_INITIALS if len(names) < 10 else {})  # Among many, a letter is only a letter.
    groups = defaultdict(list)
    for name in sorted(names):
        key = _INCIDENTAL.sub("", unicodedata.normalize("NFD", class_key(class_name(name))))
        groups[truth.get(key, key)].append(name)
    return [" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1]


def match_classes(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """The position of each name among the others, or -1. Failing its own spelling, a number finds another."""
    position = {class_key(class_name(name)): index for index, name in enumerate(among)}
    position |= {class_key(name): index for index, name in enumerate(among)}
    found = (position.get(class_key(name), position.get(class_key(class_name(name)), -1)) for name in names)
    return np.fromiter(found, np.int32, len(names))
