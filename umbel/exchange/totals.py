"""Sums over sites, in fixed point.

Integer addition is exact, so a total does not depend on the order of its terms, replies can be
folded in as they arrive, and masks that cancel modulo 2⁶⁴ leave no trace.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from umbel.errors import UploadError
from umbel.graph.classes import class_key

ONE = 2.0**32
LARGEST = 2.0**31  # No total may reach this.


@dataclass(frozen=True, eq=False)
class Totals:
    """One site's terms, or the sum of several sites'. Every array is int64, in units of 1 / ONE."""

    classes: tuple[str, ...]
    table: np.ndarray  # (C, K): a row of terms for each class, which starts with its count.
    extras: Mapping[str, np.ndarray]

    @classmethod
    def of(
        cls, classes: tuple[str, ...], table: np.ndarray, extras: Mapping[str, np.ndarray], sites: int = 1
    ) -> Totals:
        """Convert real terms, leaving room for `sites` such to be added."""

        def fixed(values: np.ndarray) -> np.ndarray:
            if not magnitude(values) < LARGEST / sites:
                raise UploadError(f"a value is not finite, or would overflow a sum of {sites} uploads")
            return np.multiply(values, ONE, out=np.empty(values.shape, np.int64), casting="unsafe")

        return cls(classes, fixed(table), {name: fixed(values) for name, values in extras.items()})

    def over(self, classes: Sequence[str]) -> Totals:
        """The same terms, with a row for each of `classes`, which must include these."""
        position = {class_key(name): row for row, name in enumerate(classes)}
        table = np.zeros((len(classes), self.table.shape[1]), np.int64)
        table[[position[class_key(name)] for name in self.classes]] = self.table
        return Totals(tuple(classes), table, self.extras)


class RunningTotals:
    """Adds sites' terms class by class. Its size does not grow with the number of sites."""

    def __init__(self) -> None:
        self._rows: dict[str, np.ndarray] = {}
        self._extras: dict[str, np.ndarray] = {}

    def add(self, totals: Totals) -> None:
        rows = zip(map(class_key, totals.classes), totals.table, strict=True)
        for sums, terms in ((self._rows, rows), (self._extras, totals.extras.items())):
            for key, values in terms:
                if key in sums:
                    sums[key] += values
                else:
                    sums[key] = values.copy()

    def result(self, classes: tuple[str, ...]) -> Totals:
        return Totals(classes, np.stack([self._rows[class_key(name)] for name in classes]), self._extras)


def magnitude(values: np.ndarray) -> float:
    """The largest absolute value; NaN if there is one."""
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))
