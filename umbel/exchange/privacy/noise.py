"""Node-level differential privacy for class sums and counts, by the Gaussian mechanism.

The upload is not smoothed, so no edge touches it. Adding or removing a node then moves one class's
sum by a row of length at most 1, and its count by 1. Counts need less precision than sums, so they
are released at the weight COUNT_WEIGHT, which leaves nearly all of the budget to the sums.
"""

import math
import os
from collections.abc import Sequence
from functools import cache
from types import ModuleType

import numpy as np

from umbel.errors import SettingsError
from umbel.exchange.totals import ONE, Totals
from umbel.summary import COUNT_WEIGHT

SENSITIVITY = 1.0001 * math.hypot(1, COUNT_WEIGHT)  # The margin covers float32 row lengths.
GRID = 2**20  # Outputs are rounded to 2⁻¹², so that their low bits say nothing of the input's.


def _accounting() -> ModuleType:
    try:
        import dp_accounting
    except ModuleNotFoundError as error:
        raise SettingsError(
            f"--epsilon needs dp-accounting, which has no wheels for Python 3.15 ({error}). Use Python 3.14."
        ) from None
    return dp_accounting


@cache
def noise_multiplier(epsilon: float, delta: float) -> float:
    """The standard deviation, per unit of sensitivity, that gives (ε, δ)."""
    return float(_accounting().get_sigma_gaussian(epsilon, delta))


def epsilon_spent(multipliers: Sequence[float], delta: float) -> float:
    """The ε of several releases together. Gaussian releases compose exactly: their precisions add."""
    return float(_accounting().get_epsilon_gaussian(sum(value**-2 for value in multipliers) ** -0.5, delta))


def noise_scale(epsilon: float, delta: float) -> float:
    """The standard deviation of the noise on each entry of a class sum."""
    return SENSITIVITY * noise_multiplier(epsilon, delta)


def noise_share(epsilon: float, delta: float, roster: int) -> float:
    """The standard deviation that one site adds, if `roster` sites mask their uploads together.

    A site can take its own noise out of the sum, so that of the others must be enough.
    """
    return noise_scale(epsilon, delta) / math.sqrt(max(roster - 1, 1))


def beyond_threshold(counts: np.ndarray, fewest: int) -> np.ndarray:
    """The weights m = max(n − fewest + 1, 0) at which a site sends its class means, to withhold small classes.

    Under a plain threshold one node could bring in a whole class. Here a new row x moves mμ by
    ((m + 1) x + (n − m) μ) / (n + 1), which is no longer than 1, so the sensitivity stands.
    """
    return np.maximum(counts - fewest + 1, 0)


def add_noise(totals: Totals, scale: float) -> Totals:
    """Add noise from the operating system's randomness to a table of counts and class sums."""
    from scipy.special import ndtri

    bits = np.frombuffer(os.urandom(totals.table.nbytes), np.uint64).reshape(totals.table.shape)
    noise = scale * ndtri(((bits >> 12) + 0.5) / 2**52)
    noise[:, 0] /= COUNT_WEIGHT
    table = totals.table + np.rint(noise * ONE).astype(np.int64)
    return Totals(totals.classes, (table + GRID // 2) // GRID * GRID, {})
