"""The trip before a masked upload, in which sites add up capped counts of each class.

The total tells a site whether a class too small for it to send alone will be hidden among other
sites' labels. A server that could change the total could draw such a class out. So each site seals
its masked counts for each peer, with AES-GCM, and the server only passes them on.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from umbel.errors import PolicyError
from umbel.exchange.totals import ONE, Totals

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    from umbel.exchange.privacy.keys import Keys

Sealed = Mapping[str, bytes]  # A site's messages, by the peer that each goes to or came from.

NONCE = 12


@dataclass(frozen=True, eq=False)
class Census:
    """One site's entry, or the sum of all, with a row for each public class."""

    fewest: int  # The min-class-count; in a sum, the highest of any site.
    # Labels, capped at the site's min-class-count; whether it has any; whether it reaches the cap;
    # and then the strategy's `census_terms`.
    table: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, fewest: int, terms: np.ndarray) -> Census:
        columns = np.minimum(counts, fewest), np.minimum(counts, 1), counts >= fewest, terms
        return cls(fewest, np.column_stack(columns).astype(float))

    @property
    def pooled(self) -> np.ndarray:
        """(C,) whether every holder sends the class, however few its own labels.

        All sites must decide alike, since each relies on the others' labels being sent. They send if
        `fewest` labels remain without any one site, for any site can take its own out of the model.
        """
        labels, holders, full = self.table[:, :3].T
        largest = np.where(full > 0, self.fewest, self.fewest - 1)
        return np.maximum(labels - largest, holders - 1) >= self.fewest

    @property
    def terms(self) -> np.ndarray:
        """The strategy's sums. They are zero where a site that they count may withhold the class."""
        return self.table[:, 3:] * self.pooled[:, None]


def seal(entry: Census, keys: Keys, binding: bytes) -> dict[str, bytes]:
    """A site's entry, masked, and sealed for each site on the roster. It keeps its own copy that way too."""
    from umbel.exchange.privacy.masking import mask

    masked = mask(Totals.of((), entry.table, {}, len(keys.roster)), keys, binding).table
    message, sealed = np.append(masked, entry.fewest).astype("<i8").tobytes(), {}
    for peer in keys.roster:
        nonce, about = os.urandom(NONCE), _about(keys.site, peer, entry)
        sealed[peer] = nonce + _cipher(keys, peer, binding).encrypt(nonce, message, about)
    return sealed


def add_up(received: Sealed, entry: Census, keys: Keys, binding: bytes) -> Census:
    """The sum over the whole roster, if every message is its sender's and `entry` is what this site sent."""
    from cryptography.exceptions import InvalidTag

    messages = []
    for peer in keys.roster:
        sealed, about = received.get(peer, b""), _about(peer, keys.site, entry)
        try:
            message = _cipher(keys, peer, binding).decrypt(sealed[:NONCE], sealed[NONCE:], about)
        except InvalidTag, ValueError:
            cause = "its labels changed during the run" if peer == keys.site else "their rosters differ"
            raise PolicyError(
                f"The counts of {peer!r} were lost or altered on the way to this site, or {cause}."
            ) from None
        messages.append(np.frombuffer(message, "<i8"))
    words = np.stack(messages)
    return Census(int(words[:, -1].max()), words[:, :-1].sum(axis=0).reshape(entry.table.shape) / ONE)


def _about(sender: str, receiver: str, entry: Census) -> bytes:
    """What a seal vouches for, besides its message."""
    own = (entry.fewest, entry.table.tolist()) if sender == receiver else None
    return ascii((sender, receiver, entry.table.shape, own)).encode()


def _cipher(keys: Keys, peer: str, binding: bytes) -> AESGCM:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(keys.derive(peer, binding, b"umbel census seal 1"))
