"""Feature matrices, and what their columns mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy import sparse

type Matrix = np.ndarray | sparse.csr_array

ENCODING = 2  # Of tables. Models made with version 1 are still read with it.
NUMBERS, VECTOR, DATES, TEXT, STRUCTURE = "numbers", "vector", "dates", "text", "structure"
CIRCLES = 6
BUCKETS = 4096
DATE_PARTS = ("", " (time of year)", " (weekday)", " (hour)")
# A number's slots are its size, whether it is empty, and then a cosine and a sine for each circle.
SIZE, EMPTY, FIRST_CIRCLE, NUMBER_SLOTS = 0, 1, 2, 2 + 2 * CIRCLES
SLOTS = {
    NUMBERS: NUMBER_SLOTS,
    STRUCTURE: NUMBER_SLOTS,
    VECTOR: FIRST_CIRCLE,
    DATES: len(DATE_PARTS) * NUMBER_SLOTS,
    TEXT: BUCKETS,
}


@dataclass(frozen=True)
class FeatureSpace:
    """What a graph's feature columns mean. Sites pool summaries over the part that they share.

    It travels in uploads and models, so it holds names from a header and never a cell's value.
    """

    width: int
    columns: tuple[tuple[str, str], ...] = ()  # (name, kind) of each table column used, sorted by name.
    encoder: str = ""  # The text encoder that made the features, if one did.
    encoding: int = 1

    @classmethod
    def of_table(cls, columns: tuple[tuple[str, str], ...]) -> FeatureSpace:
        return cls(sum(SLOTS[kind] for _, kind in columns), columns, encoding=ENCODING)

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """The slots of each table column. Empty for a matrix, and for version 1, whose columns share slots."""
        sizes = [SLOTS.get(kind, 0) for _, kind in self.columns]
        if self.encoding != ENCODING or sum(sizes) != self.width or 0 in sizes:
            return {}
        ends = zip(self.columns, sizes, accumulate(sizes), strict=True)
        return {name: slice(end - size, end) for (name, _), size, end in ends}

    def numbers(self) -> Iterator[tuple[str, slice]]:
        """The name and the slots of each number in a table's row. A date is several."""
        for name, kind in self.columns if self.blocks else ():
            block = self.blocks[name]
            if kind == DATES:
                starts = range(block.start, block.stop, NUMBER_SLOTS)
                for part, start in zip(DATE_PARTS, starts, strict=True):
                    yield name + part, slice(start, start + NUMBER_SLOTS)
            elif kind != TEXT:
                yield name, block

    def texts(self) -> dict[str, slice]:
        return {name: self.blocks[name] for name, kind in self.columns if kind == TEXT and self.blocks}

    def shared_with(self, other: FeatureSpace) -> FeatureSpace:
        """The columns that both tables have. A vector's slots are the first of a number's."""
        theirs = dict(other.columns)
        kinds = ((name, kind, theirs.get(name)) for name, kind in self.columns)
        shared = (
            (name, kind if kind == its else VECTOR)
            for name, kind, its in kinds
            if kind == its or {kind, its} == {NUMBERS, VECTOR}
        )
        return replace(FeatureSpace.of_table(tuple(shared)), encoder=self.encoder)

    def slots_of(self, part: FeatureSpace) -> np.ndarray:
        """Where each slot of `part`, which must be shared with this space, is found in it."""
        return np.concatenate(
            [self.blocks[name].start + np.arange(SLOTS[kind]) for name, kind in part.columns]
        )

    def holds(self, part: FeatureSpace) -> bool:
        return self == part or (bool(self.blocks and part.blocks) and self.shared_with(part) == part)

    def difference(self, other: FeatureSpace) -> str:
        """How `other` differs from this space, in words; empty if it does not."""
        if self.columns and other.columns and self.encoding != other.encoding:
            return (
                f"its columns are in encoding {other.encoding}, not {self.encoding}; "
                "summarize every site with this release or, to predict, pass the table itself and not a loaded graph"
            )
        mine, theirs = dict(self.columns), dict(other.columns)
        found = [f"it lacks the column {name!r}" for name in mine if name not in theirs]
        for name, kind in theirs.items():
            if name not in mine:
                found.append(f"it has the extra column {name!r}")
            elif kind != mine[name]:
                found.append(f"its column {name!r} holds {kind}, not {mine[name]}")
        if other.encoder != self.encoder:
            found.append(f"its encoder is {other.encoder or 'none'}, not {self.encoder or 'none'}")
        if not found and other.width != self.width:
            found.append(f"it has {other.width} features, not {self.width}")
        return "; ".join(found[:5]) + (f"; and {len(found) - 5} more" if len(found) > 5 else "")


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
