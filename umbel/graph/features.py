"""Feature matrices, and what their columns mean."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class FeatureSpace:
    """What a graph's feature columns mean. Sites can pool summaries only if their spaces are equal.

    It travels in uploads and models, so it holds names from a header and never a cell's value.
    """

    width: int
    columns: tuple[tuple[str, str], ...] = ()  # (name, kind) of each table column used, sorted by name.
    encoder: str = ""  # The text encoder that made the features, if one did.

    def difference(self, other: "FeatureSpace") -> str:
        """How `other` differs from this space, in words; empty if it does not."""
        mine, theirs = dict(self.columns), dict(other.columns)
        found = [f"it lacks the column '{name}'" for name in mine if name not in theirs]
        for name, kind in theirs.items():
            if name not in mine:
                found.append(f"it has the extra column '{name}'")
            elif kind != mine[name]:
                found.append(f"its column '{name}' holds {kind}, not {mine[name]}")
        if other.encoder != self.encoder:
            found.append(f"its encoder is {other.encoder or 'none'}, not {self.encoder or 'none'}")
        if not found and other.width != self.width:
            found.append(f"it has {other.width} features, not {self.width}")
        return "; ".join(found[:5]) + (f"; and {len(found) - 5} more" if len(found) > 5 else "")
