"""How a site can tell whether its own labels are already in a model.

It must know: otherwise it would count them twice, or cross-validate on labels that the model has seen.
A model carries a Bloom filter with an entry for each prototype that went into it. An entry is a hash
of the class, its count, and one middle bit of each of a few projections. Rounding almost never reaches
those bits, and they cannot be guessed from the global prototype, so a masked sum gives no count away.
"""

import hashlib
from dataclasses import replace

import numpy as np

from umbel.graph.classes import class_key
from umbel.graph.products import product
from umbel.readout.linear import probes
from umbel.summary import Summary

RECEIPTS = "receipts"
SLOTS = 4096
BITS, FINENESS = 32, 200


def receipts(summary: Summary, width: int) -> np.ndarray:
    """(SLOTS,) counters, which add up over sites, under masks too. Only the first `width` columns count."""
    return np.bincount(
        _slots(replace(summary, prototypes=summary.prototypes[:, :width])).ravel(), minlength=SLOTS
    )


def as_filter(counters: np.ndarray) -> np.ndarray:
    return np.packbits(counters > 0)


def received(model: Summary, own: Summary) -> np.ndarray:
    """For each of a site's classes, whether the model holds that very prototype."""
    if RECEIPTS not in model.extras:
        return np.zeros(len(own.classes), bool)
    return np.unpackbits(model.extras[RECEIPTS].astype(np.uint8), count=SLOTS)[_slots(own)].all(axis=1)


def _slots(summary: Summary) -> np.ndarray:
    projections = product(summary.prototypes, probes(summary.prototypes.shape[1], BITS))
    bits = (FINENESS * projections + 0.37) % 2 < 1  # The offset keeps round values off the boundary.
    entries = zip(map(class_key, summary.classes), summary.counts.tolist(), bits.tolist(), strict=True)
    digests = b"".join(hashlib.shake_128(ascii(entry).encode()).digest(8) for entry in entries)
    return np.frombuffer(digests, "<u2").reshape(-1, 4) % SLOTS
