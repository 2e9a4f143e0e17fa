"""When two spellings name the same class."""

import unicodedata


def class_key(name: str) -> str:
    """What is left of a name without its case and spacing. Names with equal keys are one class."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
