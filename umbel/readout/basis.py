"""The features that a site works with, as a sparse linear map of the ones that all sites agree on.

The agreed encoding cannot know a column's spread. A site can, so it keeps the circles that suit the
spread and standardises the number itself. Where its nodes are too few to tell, the model's means do.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from umbel.graph import FeatureSpace, Matrix
from umbel.graph.encoding import FREQUENCIES, RADII, UNIT, resultants, spread_on_circles
from umbel.graph.features import CIRCLES, EMPTY, FIRST_CIRCLE, SIZE, as_dense
from umbel.readout.class_means import ClassMeans

PRIOR_NODES = 20  # The model's idea of a variance is rough, so among n nodes it counts as 20 / n more.
RARITY = 0.25  # A sparse feature is weighted by its frequency to minus this power, as by IDF.
SMALLEST_UNIT = 0.1  # A dense feature's variance is raised to this share of the usual, lest it drown.
TURNS = (0.7, 4.0)  # A circle is kept if a standard deviation turns it by so many radians.
CIRCLE_WEIGHT, WORD_WEIGHT = 0.7, 1.5  # Against a standardised number.
LEAST_SPREAD = 0.4  # A number that is mostly zero is scaled as if its spread were this share of its size.
ELSEWHERE = 0.7  # How much of the variance that a number has in the federation, and lacks here, is restored.


@dataclass(frozen=True, eq=False)
class Basis:
    matrix: sparse.csr_array  # (F, D)
    prior_variance: np.ndarray  # (D,) as the model's means suggest
    filled: np.ndarray  # (D,) the share of the site's nodes at which each is not zero
    elsewhere: np.ndarray  # (D,) variance that other sites seem to have, and this one lacks

    def narrowed(self, most_sparse: int, most: int) -> Self:
        """Only the commonest features."""
        order = np.argsort(-self.filled, kind="stable")
        kept = np.sort(order[: min(np.count_nonzero(self.filled > 0.1) + most_sparse, most)])
        return type(self)(
            self.matrix[:, kept], self.prior_variance[kept], self.filled[kept], self.elsewhere[kept]
        )


def fit_basis(rows: Matrix, space: FeatureSpace, model: ClassMeans, *, is_noisy: bool) -> Basis:
    """`rows` are a fair sample of the site's. No label chooses among the features that they have."""
    columns = Columns(rows, model, space.width, 0 if is_noisy else RARITY)  # Rare features are mostly noise.
    return _of_table(columns, space) if space.blocks else _of_matrix(columns)


def circle_weights(spread: np.ndarray) -> np.ndarray:
    """(numbers, CIRCLES) for numbers with these deviations of s: a circle's weight, or 0 if it does not suit."""
    turns = FREQUENCIES * spread[:, None]
    return ((turns >= TURNS[0]) & (turns < TURNS[1])) * CIRCLE_WEIGHT / RADII


class Columns:
    """What the site's rows, and the model's class means, say of each feature."""

    def __init__(self, rows: Matrix, model: ClassMeans, width: int, rarity: float) -> None:
        self._power = -rarity
        self.rows, self.nodes, self.has_offsets = rows, rows.shape[0], model.has_offsets
        self.means, self.counts = model.means[0, :, :width], model.counts[0]
        self.centre = model.shares[0] @ self.means
        self.between = model.shares[0] @ (self.means - self.centre) ** 2
        if isinstance(rows, np.ndarray):
            self.mean, self.variance = rows.mean(axis=0), rows.var(axis=0)
            self.filled = np.count_nonzero(rows, axis=0) / self.nodes
        else:
            cells = rows.data.astype(float)
            self.mean, squares, self.filled = (
                np.bincount(rows.indices, each, width) / self.nodes for each in (cells, cells**2, cells != 0)
            )
            self.variance = np.maximum(squares - self.mean**2, 0)
        labels = self.counts.sum()
        self.size = np.abs(self.nodes * self.mean + labels * self.centre) / (self.nodes + labels)

    def rarity(self, block: slice = slice(None)) -> np.ndarray:
        size = self.size[block]
        return (size + 0.3 * size.sum() / max(np.count_nonzero(size), 1) + 1e-12) ** self._power

    def word_variance(self, block: slice = slice(None)) -> np.ndarray:
        """Of features that are mostly zero: the model's mean, times the size of a cell that is not."""
        squares = self.variance[block] + self.mean[block] ** 2
        return np.abs(self.centre[block]) * np.sqrt(squares.sum() / max(self.filled[block].sum(), 1e-9))

    @property
    def telling(self) -> np.ndarray:
        """The features that one class is known for, and another for their absence."""
        sizes = np.abs(self.means)
        return (sizes.min(axis=0) < 0.2 * sizes.max(axis=0)) & (
            (self.counts[:, None] * sizes).max(axis=0) > 5
        )


def _of_matrix(columns: Columns) -> Basis:
    filled, is_sparse = columns.filled, columns.filled.mean() < 0.5
    spare = max(1 - columns.centre @ columns.centre, 1e-9)  # The variance that rows of length 1 must have.
    prior = columns.between + (columns.word_variance() if is_sparse else spare / len(filled))
    weight = PRIOR_NODES / columns.nodes
    variance = (columns.nodes * columns.variance + weight * prior) / (columns.nodes + weight)
    units = variance / np.maximum(filled, 1e-9)
    lift = np.clip(SMALLEST_UNIT * np.average(units, weights=filled + 1e-9) / (units + 1e-12), 1, 1e8)
    scale = np.where((filled > 0.5) & (variance > 1e-12), np.sqrt(lift), 1) * (
        columns.rarity() if is_sparse else 1
    )
    scale /= np.sqrt(np.average(scale**2, weights=variance + 1e-30))
    positions = np.arange(len(scale) + 1, dtype=np.int32)
    matrix = sparse.csr_array((scale.astype(np.float32), positions[:-1], positions), (len(scale), len(scale)))
    return Basis(matrix, prior * scale**2, filled, np.zeros(len(scale)))


def _of_table(columns: Columns, space: FeatureSpace) -> Basis:
    scale, prior, elsewhere = np.zeros((3, space.width))
    wanted = (columns.filled > 0) | columns.telling  # What the site lacks is mostly another site's own.
    for block in space.texts().values():
        rarity = columns.rarity(block)
        rarity /= np.sqrt(np.average(rarity**2, weights=columns.size[block] + 1e-30))
        scale[block], prior[block] = WORD_WEIGHT * rarity * wanted[block], columns.word_variance(block)
    numbers = Numbers(columns, space)
    sizes, empties, unit = numbers.starts + SIZE, numbers.starts + EMPTY, numbers.row_scale * UNIT
    scale[sizes], prior[sizes], elsewhere[sizes] = numbers.scale, numbers.prior, numbers.elsewhere
    scale[empties], prior[empties] = (
        wanted[empties] * numbers.is_known / unit,
        unit * np.abs(columns.centre[empties]),
    )
    for side in numbers.cosines, numbers.cosines + 1:
        scale[side] = circle_weights(numbers.spread[numbers.has_circles] / unit) / numbers.row_scale
        prior[side] = (numbers.row_scale * RADII) ** 2 * (1 - resultants(numbers.circles) ** 2) / 2
        elsewhere[side] = ELSEWHERE * np.maximum(prior[side] - columns.variance[side], 0)
    kept = np.flatnonzero(scale) if scale.any() else np.zeros(1, int)
    # An empty cell takes the column's usual size, and its own feature says that it was empty.
    used = numbers.scale > 0
    entries = np.r_[scale[kept], (numbers.scale * numbers.usual)[used] / unit].astype(np.float32)
    places = np.r_[kept, empties[used]], np.r_[np.arange(len(kept)), kept.searchsorted(sizes[used])]
    matrix = sparse.csr_array((entries, tuple(np.array(places, np.int32))), (space.width, len(kept)))
    return Basis(matrix, (prior * scale**2)[kept], columns.filled[kept], (elsewhere * scale**2)[kept])


class Numbers:
    """The usual size and the spread of each number in a table, in the units of its SIZE slot."""

    def __init__(self, columns: Columns, space: FeatureSpace) -> None:
        rows, blocks = columns.rows, [(block.start, block.stop) for _, block in space.numbers()]
        self.starts, stops = np.array(blocks, int).reshape(-1, 2).T
        self.has_circles, sizes = stops - self.starts > FIRST_CIRCLE, self.starts + SIZE
        self.cosines = self.starts[self.has_circles, None] + FIRST_CIRCLE + 2 * np.arange(CIRCLES)
        self.circles = columns.centre[self.cosines[:, :1] + np.arange(2 * CIRCLES)]
        # Rows that were made unit rows have shrunk, and a circle's radius says by how much.
        radii = np.hypot(*(as_dense(rows[:, self.cosines[:1, 0] + side]) for side in (0, 1)))
        self.row_scale = float(np.median(radii[radii > 0]) / RADII[0]) if radii.any() else 1.0

        cells, empty = as_dense(rows[:, sizes]).astype(float), as_dense(rows[:, self.starts + EMPTY]) > 0
        known = np.count_nonzero(~empty, axis=0)
        self.is_known, known = known > 0, np.maximum(known, 1)
        self.usual = cells.sum(axis=0) / known
        variance = (((cells - self.usual) * ~empty) ** 2).sum(axis=0) / known
        gaps = np.abs(columns.mean - columns.centre)[sizes]
        # A vector has no circles to tell its spread, but its columns are alike, so they tell one another's,
        # by the median of a χ².
        alike = (variance + gaps**2)[~self.has_circles]
        prior = columns.between[sizes] + (
            np.median(alike) / (1 - 2 / (9 * columns.nodes)) ** 3 if len(alike) else 0
        )
        prior[self.has_circles] = (self.row_scale * UNIT * spread_on_circles(self.circles)) ** 2
        weight = PRIOR_NODES / known
        variance = (known * variance + weight * prior) / (known + weight)
        self.prior = np.minimum(prior, variance * np.maximum(weight, 1))
        self.elsewhere = ELSEWHERE * np.maximum(prior - variance, 0) * self.has_circles
        varies = self.is_known & (np.sqrt(variance) > 1e-6 * np.abs(self.usual) + 1e-12)
        self.spread = np.sqrt(variance) * varies

        nonzero = np.count_nonzero(cells, axis=0)
        least = (
            LEAST_SPREAD * np.sqrt((cells**2).sum(axis=0) / np.maximum(nonzero, 1)) * (2 * nonzero < known)
        )
        least = np.maximum(
            least, 1e-3 * (gaps + np.ptp(columns.means[:, sizes], axis=0))
        )  # Or float32 overflows.
        # One site with another unit moves pooled means without bound, but not its circles.
        reach = self.spread + np.ptp(columns.means[:, sizes], axis=0)
        spoilt = columns.has_offsets & self.has_circles & (gaps > reach) & (known > PRIOR_NODES)
        self.scale = (varies & ~spoilt) / np.maximum(np.sqrt(variance + self.elsewhere), least + 1e-12)
