"""Features that mean the same at every site: each is a fixed function of one node's own cells."""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from itertools import count

import numpy as np
from scipy import sparse

from umbel.datasets.tabular.headers import fold
from umbel.graph import Matrix

NARROW = 15  # More columns of numbers than this are taken for one vector: word counts, an embedding.
CIRCLES = ((0.25, 2 / 3), (1.0, 2 / 3), (4.0, 1 / 3))  # Frequency and radius. The squared radii sum to 1.
AT_ONCE = 4096  # Rows whose temporaries stay in the processor's cache.
BUCKETS = 4096
CATEGORY = 40  # A cell of up to this many characters also counts as a word, whole.

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # Written without spaces, so each counts as a word.
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]+|[\u0900-\u0963\u0971-\u0dff])+")
# No site may weigh words by their frequency in its own rows, so the commonest English ones are listed.
_STOP_WORDS = frozenset(
    """a about also an and are as at be been but by can for from had has have how however i if in into is
    it its more no not of on one or other our so some such than that the their then there these they this
    those to two us use used using was we were what when which while who will with you""".split()  # noqa: SIM905
)


def encode_numbers(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Place numbers on the scale s = sign(x) log(1 + |x|). An empty cell, given as NaN, becomes zeros.

    In a narrow table, s becomes the points r (cos ωs, sin ωs) on three circles. Every column then has
    length 1 whatever its unit, and two rows' product depends only on the differences of their s.
    """
    is_narrow = len(columns) <= NARROW
    features = np.empty((len(columns[0]), len(columns) * (2 * len(CIRCLES) if is_narrow else 1)), np.float32)
    for start in range(0, len(features), AT_ONCE):
        values = np.stack([column[start : start + AT_ONCE] for column in columns])
        block = np.copysign(np.log1p(np.abs(values)), values)
        if is_narrow:
            points = [
                radius * wave(frequency * block) for frequency, radius in CIRCLES for wave in (np.cos, np.sin)
            ]
            block = np.stack(points, axis=1).reshape(-1, block.shape[1])
        block[np.isnan(block)] = 0
        features[start : start + AT_ONCE] = block.T
    return features


def encode_text(column: str, cells: Sequence[str]) -> sparse.csr_array:
    """Hash each cell's words, with a sign, into a row of length 1 (Weinberger et al. 2009).

    A word weighs the square root of its count. Categories are short texts, so that no two sites can
    disagree on which of the two a column holds.
    """
    vocabulary: defaultdict[str, int] = defaultdict(count().__next__)
    words, ends = array("i"), array("q", [0])
    for cell in cells:
        words.extend(map(vocabulary.__getitem__, _words(fold(cell))))
        ends.append(len(words))
    counts = sparse.csr_array((np.ones(len(words), np.float32), words, ends), (len(cells), len(vocabulary)))
    counts.sum_duplicates()
    digests = (blake2b(f"{column}\0{word}".encode(), digest_size=4).digest() for word in vocabulary)
    hashes = np.frombuffer(b"".join(digests), "<i4")
    signs = np.where(hashes < 0, np.float32(-1), np.float32(1))
    buckets = sparse.csr_array((signs, hashes % BUCKETS, np.arange(len(hashes) + 1)), (len(hashes), BUCKETS))
    return _with_length(counts.sqrt() @ buckets, 1)


def combine(numbers: Sequence[np.ndarray], texts: Sequence[sparse.csr_array]) -> Matrix:
    """The numbers, then one block that all columns of text share."""
    if not texts:
        return encode_numbers(numbers)
    words = sum(texts[1:], texts[0])
    if not numbers:
        return words
    block = sparse.csr_array(encode_numbers(numbers))
    if len(numbers) > NARROW:  # A vector has no natural length, and must not drown the text.
        block = _with_length(block, NARROW**0.5)
    return sparse.hstack([block, words], format="csr")


def _words(cell: str) -> list[str]:
    words = [word for word in _WORD.findall(cell) if word not in _STOP_WORDS]
    return [*words, cell] if 0 < len(cell) <= CATEGORY else words


def _with_length(matrix: sparse.csr_array, length: float) -> sparse.csr_array:
    matrix.sort_indices()  # So that rounding does not depend on the order in which words were met.
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data *= np.repeat(length / np.maximum(lengths, 1e-12), np.diff(matrix.indptr))
    return matrix
