"""Tables in memory, and what to predict from them. Times are microseconds since 1970, in UTC."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from umbel.graph import Split

DAY = 86_400_000_000
ALWAYS, NEVER = -(2**62), 2**62  # The time of a row in a table with no dates, and of one whose date is empty.
NO_ROW = -1


@dataclass(frozen=True, eq=False)
class Rows:
    """One table. It holds the listed columns and no other."""

    times: np.ndarray  # (n,) int64
    keys: np.ndarray | None = None  # (n,) str objects
    numbers: Mapping[str, np.ndarray] = field(default_factory=dict)  # NaN where empty
    categories: Mapping[str, np.ndarray] = field(default_factory=dict)  # str objects
    texts: Mapping[str, np.ndarray] = field(default_factory=dict)  # str objects


@dataclass(frozen=True, eq=False)
class Link:
    """A foreign key, indexed so that each parent's past is one slice of `history`."""

    child: str
    column: str
    parent: str
    parents: np.ndarray  # For each of the child's rows, a row of the parent or NO_ROW.
    times: np.ndarray  # Of the child's rows.

    @cached_property
    def history(self) -> np.ndarray:
        """The child's rows, by parent and then by time."""
        return np.lexsort((self.times, self.parents))

    def before(self, parents: np.ndarray, time: int) -> np.ndarray:
        """For each parent, the place in `history` after its last row that is earlier than `time`."""
        moments, places = self._index
        return np.searchsorted(places, parents * (len(moments) + 1) + np.searchsorted(moments, time))

    def count(self, parents: np.ndarray, start: int, end: int) -> np.ndarray:
        return self.before(parents, end) - self.before(parents, start)

    def total(self, parents: np.ndarray, values: np.ndarray, start: int, end: int) -> np.ndarray:
        """The sum of a column of the child's, over the rows that `count` counts."""
        kept = (self.times >= start) & (self.times < end) & (self.parents != NO_ROW) & ~np.isnan(values)
        return np.bincount(self.parents[kept], values[kept], parents.max(initial=0) + 1)[parents]

    def latest(self, parents: np.ndarray, time: int, most: int) -> np.ndarray:
        """Each parent's last `most` rows before `time`, newest first."""
        places = self.before(parents, time)[:, None] - 1 - np.arange(most)
        return self.history[places[places >= self.before(parents, ALWAYS)[:, None]]]

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        moments, ranks = np.unique(self.times, return_inverse=True)
        return moments, (self.parents * (len(moments) + 1) + ranks)[self.history]


@dataclass(frozen=True, eq=False)
class Cutoff:
    """The entities to predict for, knowing only the rows that are earlier than `time`."""

    time: int
    split: Split
    entities: np.ndarray  # Distinct rows of the entity's table.
    targets: np.ndarray  # NaN where unknown


@dataclass(frozen=True, eq=False)
class Forecast:
    name: str
    tables: Mapping[str, Rows]
    links: list[Link]
    entity: str
    about: str  # The target, in words.
    window: int
    cutoffs: list[Cutoff]
    dangling_keys: Mapping[str, int] = field(default_factory=dict)  # By table.column
    undated_rows: Mapping[str, int] = field(default_factory=dict)  # By table
    is_benchmark: bool = False  # So its test entities may be down-sampled too.

    def links_to(self, table: str) -> list[Link]:
        return [link for link in self.links if link.parent == table]

    def links_from(self, table: str) -> list[Link]:
        return [link for link in self.links if link.child == table]


def date_of(time: int) -> str:
    return str(np.datetime_as_string(np.datetime64(time, "us").astype("M8[s]"), unit="auto"))
