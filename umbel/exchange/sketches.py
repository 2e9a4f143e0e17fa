"""What a server keeps of each upload in order to screen it: prototypes folded down to a bounded size."""

from dataclasses import replace

import numpy as np

from umbel.sketching import probes
from umbel.strategies.screening import suspects
from umbel.summary import Summary

WIDEST, NARROWEST = 1024, 32
MOST_CELLS = 2**19  # Over all sites. The more sites, the narrower each one's sketch.


class Sketches:
    """Adding columns in pairs, under random signs, roughly keeps inner products."""

    def __init__(self) -> None:
        self._by_site: dict[str, Summary] = {}
        self._rows, self._width = 0, WIDEST

    def add(self, site: str, summary: Summary, features: int) -> None:
        """Only the first `features` columns count."""
        self._rows += len(summary.classes)
        while self._rows * self._width > MOST_CELLS and self._width > NARROWEST:
            self._width //= 2
            self._by_site = {name: self._folded(earlier) for name, earlier in self._by_site.items()}
        rows = summary.prototypes[:, :features]
        signed = np.zeros((len(rows), 2 ** rows.shape[1].bit_length()), np.float32)
        signed[:, : rows.shape[1]] = rows * probes(rows.shape[1], 1).T
        self._by_site[site] = self._folded(Summary(summary.classes, summary.counts, signed))

    def suspects(self) -> list[str]:
        names = sorted(self._by_site)
        return [names[index] for index in suspects([self._by_site[name] for name in names])]

    def _folded(self, summary: Summary) -> Summary:
        rows = summary.prototypes
        while (half := rows.shape[1] // 2) >= self._width:
            rows = rows[:, :half] + rows[:, half:]
        return replace(summary, prototypes=rows)
