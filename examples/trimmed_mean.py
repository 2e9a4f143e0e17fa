"""A plug-in that replaces only the server's rule.

umbel simulate --strategy examples/trimmed_mean.py --params "trim=0.3"
"""

import numpy as np

from umbel import Rule


class TrimmedMean(Rule):
    trim: float = 0.2  # The share of a class's holders to drop at each end, feature by feature.

    def combine(self, prototypes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        dropped = int(self.trim * len(prototypes))
        return np.sort(prototypes, axis=0)[dropped : len(prototypes) - dropped].mean(axis=0)
