"""Version 1 of the encoding of tables, with which the models that were made from it must still be read."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b

import numpy as np
from scipy import sparse

from umbel.datasets.tabular.words import CATEGORY, STOP_WORDS, WORD, count_words
from umbel.graph.features import BUCKETS, NUMBERS, STRUCTURE, TEXT, FeatureSpace, Matrix

# Numbers are measurements, each in its own unit, unless they are one vector: an embedding, word counts.
FEWEST_IN_VECTOR = 16  # Of columns whose names differ only in their digits.
MOST_MEASUREMENTS = 64
# The slow circles tell amounts apart by their size, and the fast ones years, body temperatures or latitudes.
FREQUENCIES = 0.25 * 5 ** np.arange(6, dtype=np.float32)
RADII = 0.7 ** np.arange(6, dtype=np.float32)
RADII /= np.linalg.norm(RADII)
AT_ONCE = 4000  # Rows whose temporaries stay in the processor's cache. A power of two would collide there.


def encode_numbers(columns: Sequence[np.ndarray], *, as_vector: bool = False) -> np.ndarray:
    """Place numbers on the scale s = sign(x) log(1 + |x|). An empty cell, given as NaN, becomes zeros.

    Outside a vector, s becomes the points r (cos ωs, sin ωs) on six circles. Every column then has
    length 1 whatever its unit, and two rows' product depends only on the differences of their s.
    """
    features = np.empty((len(columns[0]), len(columns) * (1 if as_vector else 2 * len(RADII))), np.float32)
    for start in range(0, len(features), AT_ONCE):
        values = np.stack([column[start : start + AT_ONCE] for column in columns])
        empty = np.isnan(values)
        block = np.where(empty, 0, np.copysign(np.log1p(np.abs(values)), values))
        if not as_vector:
            angles, radii = FREQUENCIES[:, None] * block[:, None], RADII[:, None] * ~empty[:, None]
            block = np.empty((len(columns), len(RADII), 2, values.shape[1]), np.float32)
            for side, wave in enumerate((np.cos, np.sin)):
                np.multiply(wave(angles), radii, out=block[:, :, side])
        features[start : start + AT_ONCE] = block.reshape(-1, values.shape[1]).T
    return features


def encode_text(column: str, cells: Sequence[str]) -> sparse.csr_array:
    """Hash each cell's words, with a sign, into a row of length 1 (Weinberger et al. 2009).

    A word weighs the square root of its count. Categories are short texts, so that no two sites can
    disagree on which of the two a column holds.
    """
    counts, vocabulary = count_words(cells, _words)
    digests = (blake2b(f"{column}\0{word}".encode(), digest_size=4).digest() for word in vocabulary)
    hashes = np.frombuffer(b"".join(digests), "<i4")
    signs = np.where(hashes < 0, np.float32(-1), np.float32(1))
    buckets = sparse.csr_array((signs, hashes % BUCKETS, np.arange(len(hashes) + 1)), (len(hashes), BUCKETS))
    return _unit_rows(counts.sqrt() @ buckets)


def combine(numbers: Mapping[str, np.ndarray], texts: Sequence[sparse.csr_array]) -> Matrix:
    """The measurements, then the vector, then one block that all columns of text share."""
    measurements = _measurements(numbers)
    vector = [values for name, values in numbers.items() if name not in measurements]
    blocks: list[Matrix] = [encode_numbers(list(measurements.values()))] if measurements else []
    if vector:
        blocks.append(block := encode_numbers(vector, as_vector=True))
        if measurements or texts:  # A vector has no natural length, so it weighs as the shortest one would.
            block *= FEWEST_IN_VECTOR**0.5 / np.linalg.norm(block, axis=1, keepdims=True).clip(1e-12)
    if texts:
        return sparse.hstack([*map(sparse.csr_array, blocks), sum(texts[1:], texts[0])], format="csr")
    return np.hstack(blocks) if len(blocks) > 1 else blocks[0]


def described(space: FeatureSpace) -> dict[str, object]:
    """A space as version 1 described it, which is how a ledger knows the masks that were used for it."""
    columns = [(name, kind if kind in (TEXT, STRUCTURE) else NUMBERS) for name, kind in space.columns]
    numbers = {name: np.empty(0) for name, kind in columns if kind != TEXT}
    width = (
        len(numbers)
        + (2 * len(RADII) - 1) * len(_measurements(numbers))
        + BUCKETS * (len(columns) > len(numbers))
    )
    return {"width": width if space.blocks else space.width, "columns": columns, "encoder": space.encoder}


def _measurements(numbers: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    stems = {name: re.sub(r"\d+", "0", name) for name in numbers}
    sizes = Counter(stems.values())
    found = {name: values for name, values in numbers.items() if sizes[stems[name]] < FEWEST_IN_VECTOR}
    return found if len(found) <= MOST_MEASUREMENTS else {}


def _words(cell: str) -> list[str]:
    words = [word for word in WORD.findall(cell) if word not in STOP_WORDS and word not in ("no", "not")]
    return [*words, cell] if 0 < len(cell) <= CATEGORY else words


def _unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix.sort_indices()  # So that rounding does not depend on the order in which words were met.
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= np.repeat(np.maximum(lengths, 1e-12), np.diff(matrix.indptr))
    return matrix
