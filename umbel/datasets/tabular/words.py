"""The words in a column of text. Categories are short texts, so no two sites can disagree on which it holds."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from scipy import sparse

from umbel.datasets.tabular.headers import fold

CATEGORY = 40  # A cell of up to this many characters also counts as a word, whole.

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # Written without spaces, so each counts as a word.
WORD = re.compile(rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]+|[\u0900-\u0963\u0971-\u0dff])+")
# No site may weigh words by their frequency in its own rows, so the commonest English ones are listed.
STOP_WORDS = frozenset(
    """a about also an and are as at be been but by can for from had has have how however i if in into is
    it its more of on one or other our so some such than that the their then there these they this
    those to two us use used using was we were what when which while who will with you""".split()  # noqa: SIM905
)
NEGATIONS = frozenset(("no", "not", "never", "without"))


def words_of(cell: str) -> list[str]:
    """A negation also changes the next word, so 'benign, not malignant' differs from its reverse."""
    spelt_out = cell.replace("n't", " not").replace("n’t", " not")
    words = [word for word in WORD.findall(spelt_out) if word not in STOP_WORDS]
    if not NEGATIONS.isdisjoint(words):
        pairs = zip(["", *words], words, strict=False)
        words = [f"not {word}" if before in NEGATIONS else word for before, word in pairs]
    return [*words, cell] if 0 < len(cell) <= CATEGORY else words


def count_words(
    cells: Sequence[str], split: Callable[[str], list[str]] = words_of
) -> tuple[sparse.csr_array, list[str]]:
    """How often each cell has each word, and the words."""
    vocabulary: defaultdict[str, int] = defaultdict(count().__next__)
    words, ends = array("i"), array("q", [0])
    for cell in cells:
        words.extend(map(vocabulary.__getitem__, split(fold(cell))))
        ends.append(len(words))
    counts = sparse.csr_array((np.ones(len(words), np.float32), words, ends), (len(cells), len(vocabulary)))
    counts.sum_duplicates()
    return counts, list(vocabulary)
