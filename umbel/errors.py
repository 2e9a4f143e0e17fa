"""The errors that a user can act on. The command line prints these without a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class UmbelError(Exception):
    """Something that the user can put right. The message says what, where and how."""

    def __str__(self) -> str:
        return printable(super().__str__())


class SettingsError(UmbelError):
    """An option is unknown, out of range or at odds with another."""


class DataError(UmbelError):
    """An input file or object cannot be used. The message may quote data, so it stays at its site."""


class UploadError(UmbelError):
    """An upload or model is damaged, foreign, impossible, or at odds with the others."""


class PolicyError(UmbelError):
    """A site's own policy forbids what was asked. The message never quotes data."""


class RunError(UmbelError):
    """A run could not finish."""


def printable(text: str) -> str:
    """Lines that a terminal shows and cannot obey. A message may quote names from another party's file."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on which of umbel's extras to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UmbelError(
            f"This needs {error.name}, which comes with the '{extra}' extra. "
            f"In umbel's checkout, run: pip install '.[{extra}]'"
        ) from error


def describe(error: Exception) -> str:
    """Our own errors as they are; any other with its type and the place that raised it."""
    if isinstance(error, UmbelError) or not error.__traceback__:
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
