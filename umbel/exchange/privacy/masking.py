"""Pairwise masks that cancel in the sum (Bonawitz et al. 2017, without recovery from dropouts).

Each pair of sites derives a key from X25519 and HKDF, and expands it with AES-256 in counter mode.
One adds the stream to its terms and the other subtracts it, modulo 2⁶⁴.
"""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from umbel.errors import RunError
from umbel.exchange.privacy.keys import Keys
from umbel.exchange.totals import Totals

CHECK = "mask check"  # Zeros under the mask. Their sum is zero only if every mask has cancelled.
WORDS_IN_CACHE = 16_384


def mask(totals: Totals, keys: Keys, binding: bytes) -> Totals:
    """Hide one site's terms. `binding` is a digest of the roster, the settings and the round."""
    extras = {**totals.extras, CHECK: np.zeros(2, np.int64)}
    masked = {name: extras[name].copy() for name in sorted(extras)}
    table = totals.table.copy()
    streams = [
        (np.add if keys.site < peer else np.subtract, _stream(keys, peer, binding).encryptor())
        for peer in keys.roster
        if peer != keys.site
    ]
    zeros, buffer = memoryview(bytes(8 * WORDS_IN_CACHE)), bytearray(8 * WORDS_IN_CACHE + 16)
    for array in (table, *masked.values()):
        for start in range(0, array.size, WORDS_IN_CACHE):
            words = array.reshape(-1)[start : start + WORDS_IN_CACHE]
            for apply, stream in streams:
                stream.update_into(zeros[: words.nbytes], buffer)
                apply(words, np.frombuffer(buffer, "<i8", len(words)), out=words)
    return Totals(totals.classes, table, masked)


def unmasked(total: Totals) -> Totals:
    """The sum of all sites' masked terms, once the masks are seen to have cancelled."""
    if CHECK not in total.extras or total.extras[CHECK].any():
        raise RunError(
            "The masks did not cancel: a site used another key or round, or an upload was altered."
        )
    return Totals(total.classes, total.table, {k: v for k, v in total.extras.items() if k != CHECK})


def _stream(keys: Keys, peer: str, binding: bytes) -> Cipher[modes.CTR]:
    key = keys.derive(peer, binding, b"umbel pairwise mask 1")
    return Cipher(algorithms.AES(key), modes.CTR(bytes(16)))  # A key serves once, so the counter starts at 0.
