"""A table's cells as features that mean the same at every site: each is a fixed function of one cell.

A number x is put on the scale s = sign(x) log(1 + |x|), and s on circles of rising frequency, as
(cos ωs, sin ωs). A column then has about the same length whatever its unit, and one of the circles
suits its spread, be it amounts of money or body temperatures. Words are hashed, with a sign, into
their column's own buckets (Weinberger et al. 2009).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
from scipy import sparse

from umbel.graph.features import BUCKETS, CIRCLES, EMPTY, FIRST_CIRCLE, SIZE, FeatureSpace, Matrix, as_dense
from umbel.graph.threads import in_row_blocks

FREQUENCIES = 0.5 * 4 ** np.arange(CIRCLES, dtype=np.float32)
RADII = 0.8 ** np.arange(CIRCLES, dtype=np.float32)
RADII /= np.linalg.norm(RADII)
UNIT = 1 / 16  # Of the slots SIZE and EMPTY, which must not outweigh the circles in a row's length.


@dataclass(frozen=True, eq=False)
class Words:
    """Which words each node has, before hashing merges some. It never leaves a site."""

    counts: sparse.csr_array  # (N, V) float32
    slots: np.ndarray  # (V,) each word's feature
    signs: np.ndarray  # (V,)
    spellings: np.ndarray  # (V,) str objects

    @classmethod
    def of(cls, space: FeatureSpace, columns: Mapping[str, tuple[sparse.csr_array, Sequence[str]]]) -> Words:
        """From each text column's counts and vocabulary."""
        starts, digests, spellings = [], [], list[str]()
        for name, (_, vocabulary) in columns.items():
            starts += [space.blocks[name].start] * len(vocabulary)
            digests += [blake2b(word.encode(errors="replace"), digest_size=4).digest() for word in vocabulary]
            spellings += vocabulary
        hashes = np.frombuffer(b"".join(digests), "<i4")
        return cls(
            sparse.hstack([counts for counts, _ in columns.values()], format="csr"),
            np.array(starts, np.int32) + hashes % BUCKETS,
            np.where(hashes < 0, np.float32(-1), np.float32(1)),
            np.array(spellings, object),
        )

    def at(self, nodes: np.ndarray) -> Words:
        return replace(self, counts=self.counts[nodes])

    def hashed(self, block: slice, kept: np.ndarray | bool = True) -> sparse.csr_array:
        """One column's rows, of length 1, from the words that are `kept`. A word weighs the root of its count."""
        (words,) = (kept & (self.slots >= block.start) & (self.slots < block.stop)).nonzero()
        cells = (self.signs[words], (words.astype(np.int32), self.slots[words] - block.start))
        rows = self.counts.sqrt() @ sparse.csr_array(cells, (len(self.slots), BUCKETS))
        rows.sort_indices()  # So that rounding does not depend on the order in which words were met.
        rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
        return rows


def on_scale(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(values)), values)


def off_scale(sizes: np.ndarray) -> np.ndarray:
    return np.copysign(np.expm1(np.abs(sizes)), sizes)


def resultants(circles: np.ndarray) -> np.ndarray:
    """From mean rows' circles (n, 2 CIRCLES): how much of each circle's radius is left, against the fullest."""
    lengths = np.hypot(circles[:, ::2], circles[:, 1::2]) / RADII
    return lengths / np.maximum(lengths.max(axis=1, keepdims=True), 1e-9)


def spread_on_circles(circles: np.ndarray) -> np.ndarray:
    """The deviation σ of s, from the first circle whose mean has shrunk: its length is exp(−ω²σ² / 2)."""
    lengths = resultants(circles)
    first = np.where((lengths < 0.9).any(axis=1), (lengths < 0.9).argmax(axis=1), CIRCLES - 1)
    shrunk = np.maximum(lengths[np.arange(len(first)), first], 0.05)
    return np.sqrt(-2 * np.log(shrunk)) / FREQUENCIES[first] * circles.any(axis=1)


def sizes_in(features: Matrix, space: FeatureSpace) -> np.ndarray:
    """(N, numbers) each number's s, read back from its slots, with NaN for an empty cell."""
    starts = np.array([block.start for _, block in space.numbers()], int)
    sizes, empty = np.split(as_dense(features[:, np.r_[starts + SIZE, starts + EMPTY]]), 2, axis=1)
    return np.where(empty > 0, np.nan, sizes / UNIT)


def encode(space: FeatureSpace, sizes: Sequence[np.ndarray], texts: Mapping[str, sparse.csr_array]) -> Matrix:
    """A table's features, from each number's s, in the order of `space.numbers()`, and the hashed texts."""
    blocks = [block for _, block in space.numbers()]
    numbers = _encode_numbers(sizes, [block.stop - block.start for block in blocks]) if blocks else None
    if numbers is not None and not texts:
        return numbers
    parts, done = [], 0
    for number, (name, block) in enumerate([*space.texts().items(), ("", slice(space.width, None))]):
        upto = block.start - number * BUCKETS
        if numbers is not None and upto > done:
            parts.append(_every_cell(numbers[:, done:upto]))
        parts += [texts[name]] if name else []
        done = upto
    return sparse.hstack(parts, format="csr")


def _encode_numbers(sizes: Sequence[np.ndarray], widths: Sequence[int]) -> np.ndarray:
    features = np.empty((len(sizes[0]), sum(widths)), np.float32)
    starts, has_circles = np.cumsum(widths) - widths, np.array(widths) > FIRST_CIRCLE
    cosines = starts[has_circles, None] + FIRST_CIRCLE + 2 * np.arange(CIRCLES)

    def fill(rows: slice) -> None:
        values = np.stack([column[rows] for column in sizes]).astype(np.float32, copy=False)
        empty, slots = np.isnan(values), np.empty((features.shape[1], values.shape[1]), np.float32)
        values[empty] = 0
        slots[starts + SIZE], slots[starts + EMPTY] = UNIT * values, np.float32(UNIT) * empty
        angles = FREQUENCIES[:, None] * values[has_circles, None]
        radii = RADII[:, None] * ~empty[has_circles, None]
        slots[cosines], slots[cosines + 1] = np.cos(angles) * radii, np.sin(angles) * radii
        features[rows] = slots.T

    in_row_blocks(fill, features.shape, features.size)
    return features


def _every_cell(dense: np.ndarray) -> sparse.csr_array:
    """As a sparse matrix, without the search for zeros, of which there are few."""
    rows, columns = dense.shape
    kind = np.int32 if dense.size < 2**31 else np.int64
    positions = np.tile(np.arange(columns, dtype=kind), rows), np.arange(rows + 1, dtype=kind) * columns
    return sparse.csr_array((dense.ravel(), *positions), shape=dense.shape)
