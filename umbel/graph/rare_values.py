"""The rule on rare values: an upload depends on a cell only through what k of the site's nodes share.

That is a word, a category, an exact number or a range. The model is DataSHIELD's disclosure filters.
A site applies the rule to what it sends, and keeps its exact values for its own use.
"""

import re
from dataclasses import replace
from string import ascii_lowercase

import numpy as np
from scipy import sparse

from umbel.graph.encoding import Words, encode, off_scale, on_scale, sizes_in
from umbel.graph.features import DATE_PARTS, DATES, Matrix
from umbel.graph.graph import Graph

ENOUGH_RANGES = 8  # Ranges are halved until this many are shared, which leaves about 2% of the variance.
WIDTHS = 0.5 ** np.arange(15)  # Of a range, on the scale of s. The last is a 16,000th of the value.
SHORT = 4  # The most words in an identifier, of which one is the whole cell. Titles and initials are free.
TITLES = {"mr", "mrs", "ms", "miss", "dr", "prof", "jr", "sr", "van", "von", "de", *ascii_lowercase}
# Headings of people's names, which identify however many share them, and of columns that do if most cells differ.
PERSON = re.compile(
    r"(^|[ _.-])(sur|fore|nick|first|middle|last|full|given|family|maiden|user|patient|customer|client)[ _.-]?names?$"
)
IDENTIFIER = re.compile(
    r"(^|[ _.-])(name|patient|customer|client|e-?mail|(tele)?phone|mobile|ssn|iban|passport|address|mrn|uuid|id"
    r"|(account|card|patient|customer|member|phone|passport)[ _]?(id|no|num|number))$"
)


def without_rare_values(graph: Graph, fewest: int) -> Graph:
    """The graph with the features and the edges' weights that may shape an upload."""
    if fewest <= 1:
        return graph
    graph = replace(graph, adjacency=_shared_weights(graph.adjacency, fewest * (1 if graph.as_stored else 2)))
    space, words = graph.space, graph.words
    if not space.blocks:
        return replace(graph, features=_common_features(graph.features, fewest))
    identifiers = identifier_columns(graph)
    names, columns = [name for name, _ in space.numbers()], sizes_in(graph.features, space).T
    for first in (names.index(name) for name, kind in space.columns if kind == DATES):
        _blur_rare_dates(columns[first : first + len(DATE_PARTS)], fewest)
    sizes = [
        np.full_like(column, np.nan) if name in identifiers else shared_sizes(column, fewest)
        for name, column in zip(names, columns, strict=True)
    ]
    texts = {
        name: words.hashed(block, (_holders(words.counts) >= fewest) & (name not in identifiers))
        if words
        else sparse.csr_array(_common_features(graph.features[:, block], fewest))
        for name, block in space.texts().items()
    }
    return replace(graph, features=encode(space, sizes, texts), words=None)


def identifier_columns(graph: Graph) -> list[str]:
    """The columns that name a node more than they describe it. No upload depends on them."""
    space, found = graph.space, []
    if any(IDENTIFIER.search(name) for name, _ in space.numbers()):
        for (name, _), sizes in zip(space.numbers(), sizes_in(graph.features, space).T, strict=True):
            filled = sizes[~np.isnan(sizes)]
            if IDENTIFIER.search(name) and 2 * len(np.unique(filled)) > len(filled):
                found.append(name)
    if graph.words:
        found += [name for name, block in space.texts().items() if _names_nodes(graph.words, name, block)]
    return sorted(found)


def shared_sizes(sizes: np.ndarray, fewest: int) -> np.ndarray:
    """A column in which each value, and NaN too, is that of at least `fewest` nodes.

    A common value stays. Any other moves to the nearest common value or middle of a shared range, so
    the few in a tail join the last range. Too few empty cells take the commonest value.
    """
    empty = np.isnan(sizes)
    values, counts = np.unique(sizes[~empty], return_counts=True)
    common = counts >= fewest
    middles = _shared_ranges(values[~common], counts[~common], fewest)
    if not len(allowed := np.union1d(values[common], middles).astype(sizes.dtype)):
        return np.full_like(sizes, np.nan)
    while True:  # A common value beside a range can take members from it, and leave it with too few.
        borders = (allowed[1:].astype(float) + allowed[:-1]) / 2
        members = np.bincount(borders.searchsorted(values), counts, len(allowed))
        if (members >= fewest).all() or len(allowed) == 1:
            break
        allowed = np.delete(allowed, members.argmin())
    filler = np.nan if empty.sum() >= fewest else allowed[members.argmax()]
    return np.where(empty, filler, allowed[borders.searchsorted(sizes)]).astype(sizes.dtype)


def _shared_ranges(values: np.ndarray, counts: np.ndarray, fewest: int) -> np.ndarray:
    """The middles of the ranges that hold `fewest` nodes, on the first grid with enough, or the most."""
    best = np.empty(0)
    for width in WIDTHS if len(values) else ():
        cells = np.round(values / width)
        starts = np.flatnonzero(np.diff(cells, prepend=-np.inf))
        middles = width * cells[starts[np.add.reduceat(counts, starts) >= fewest]]
        if len(middles) >= max(len(best), 1):
            best = middles
        if len(best) >= ENOUGH_RANGES or not len(middles):
            break
    return best


def _blur_rare_dates(parts: np.ndarray, fewest: int) -> None:
    """In place, keep only the month, the weekday and the hour of a time that too few nodes share.

    Each part may be common and yet together name the day, as a birthday and a weekday name the year.
    """
    _, moments, counts = np.unique(parts[[0, 1, 3]], axis=1, return_inverse=True, return_counts=True)
    rare = counts[moments] < fewest
    time, season, weekday, hour = off_scale(parts[:, rare].astype(float))
    month = np.floor(season + 1e-3) + 0.5
    months = np.floor(12 * time + month - season) + 0.5
    parts[:, rare] = on_scale(np.array([months / 12, month, np.round(weekday), np.floor(hour + 1e-3)]))


def _shared_weights(adjacency: sparse.csr_array, fewest: int) -> sparse.csr_array:
    """Each weight moved to one that `fewest` entries have, for a weight can be a payment's amount."""
    if adjacency.data.min(initial=1) == adjacency.data.max(initial=1):
        return adjacency
    weights = np.exp(np.nan_to_num(shared_sizes(np.log(adjacency.data), fewest)))
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


def _names_nodes(words: Words, name: str, block: slice) -> bool:
    if PERSON.search(name):
        return True
    own = (words.slots >= block.start) & (words.slots < block.stop)
    counts = words.counts[:, own]
    holders, filled = _holders(counts), np.count_nonzero(np.diff(counts.indptr))
    if IDENTIFIER.search(name):
        return bool(2 * np.count_nonzero(holders) > filled)
    length = counts.nnz - holders[[word in TITLES for word in words.spellings[own]]].sum()
    return bool(length <= SHORT * filled and np.count_nonzero(counts @ (holders == 1)) > 0.9 * filled > 0)


def _holders(matrix: sparse.csr_array) -> np.ndarray:
    return np.bincount(matrix.indices[matrix.data != 0], minlength=matrix.shape[1])


def _common_features(features: Matrix, fewest: int) -> Matrix:
    """A matrix without the columns that too few rows have. Dense vectors have none such."""
    if isinstance(features, np.ndarray):
        doubtful = np.flatnonzero(np.count_nonzero(features[: 100 * fewest], axis=0) < fewest)
        holders = np.count_nonzero(features[:, doubtful], axis=0)
        if len(features) < fewest or not len(rare := doubtful[(holders > 0) & (holders < fewest)]):
            return features
        features = features.copy()
        features[:, rare] = 0
        return features
    kept = (_holders(features) >= fewest)[features.indices]
    return sparse.csr_array((features.data * kept, features.indices, features.indptr), shape=features.shape)
