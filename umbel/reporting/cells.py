"""Tables as the templates take them."""

from collections.abc import Sequence
from dataclasses import dataclass

from umbel.reporting.figures import percent


@dataclass(frozen=True)
class Cell:
    """A table cell that is more than its text."""

    text: str
    style: str = ""  # A CSS class: good, bad, chosen or prose.
    note: str = ""  # Smaller and fainter, after the text.
    bar: float | None = None  # A share from 0 to 1, drawn under the text.


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    words: Sequence[int] = (0,)  # The positions of the columns that hold words. The others hold numbers.


def share_cell(share: float | None) -> Cell:
    return Cell(percent(share), bar=share)
