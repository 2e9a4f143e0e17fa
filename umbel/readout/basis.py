"""The features that a site works with, as a sparse linear map of the ones that all sites agree on.

The agreed encoding cannot know a column's spread. A site can, so it keeps the circles that suit the
spread and standardises the number itself. Where its nodes are too few to tell, the model's means do.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.graph import FeatureSpace, Matrix
from umbel.graph.encoding import FREQUENCIES, RADII, UNIT, resultants, spread_on_circles
from umbel.graph.features import CIRCLES, EMPTY, FIRST_CIRCLE, SIZE, as_dense
from umbel.readout.class_means import ClassMeans

PRIOR_NODES = 20  # The model's idea of a variance counts as this many of the site's nodes.
RARITY = 0.2  # A sparse feature is weighted by its frequency to minus this power, as by IDF.
SMALLEST_UNIT = (
    0.1  # A dense feature's variance is raised to this share of the usual, so that it cannot drown.
)
TURNS = (0.7, 4.0)  # A circle is kept if a standard deviation turns it by so many radians.
CIRCLE_WEIGHT, WORD_WEIGHT = 0.7, 1.5  # Against a standardised number.
LEAST_SPREAD = 0.4  # A number that is mostly zero is scaled as if its spread were this share of its size.


@dataclass(frozen=True, eq=False)
class Basis:
    matrix: sparse.csr_array  # (F, D)
    prior_variance: np.ndarray  # (D,) as the model's means suggest
    filled: np.ndarray  # (D,) the share of the site's nodes at which each is not zero

    def narrowed(self, most_sparse: int, most: int) -> Basis:
        """Only the commonest features."""
        order = np.argsort(-self.filled, kind="stable")
        kept = np.sort(order[: min(np.count_nonzero(self.filled > 0.1) + most_sparse, most)])
        return Basis(self.matrix[:, kept], self.prior_variance[kept], self.filled[kept])


def fit_basis(rows: Matrix, space: FeatureSpace, model: ClassMeans) -> Basis:
    """`rows` are a fair sample of the site's. The model's labels never choose among the features that they have."""
    nodes, means, counts = rows.shape[0], model.means[0, :, : space.width], model.counts[0]
    centre = model.shares[0] @ means
    mean, variance, filled = _column_statistics(rows)
    between = model.shares[0] @ (means - centre) ** 2
    size = np.abs(nodes * mean + counts.sum() * centre) / (nodes + counts.sum())
    rarity = (size + 0.3 * size[size > 0].mean() + 1e-12) ** -RARITY if size.any() else np.ones_like(size)
    if not space.blocks:
        variance = (nodes * variance + PRIOR_NODES * between) / (nodes + PRIOR_NODES)
        scale = _lifted(variance, filled) * (rarity if filled.mean() < 0.5 else 1)
        scale /= np.sqrt(np.average(scale**2, weights=variance + 1e-30))
        return Basis(sparse.diags_array(scale.astype(np.float32), format="csr"), between * scale**2, filled)
    # A word that the site lacks matters only if a class is known for it and another for its absence.
    largest = np.abs(means).max(axis=0)
    telling = (np.abs(means).min(axis=0) < 0.2 * largest) & (
        (counts[:, None] * np.abs(means)).max(axis=0) > 5
    )
    scale, prior = np.zeros(space.width), largest / 2
    for block in space.texts().values():
        weights = rarity[block] / np.sqrt(np.average(rarity[block] ** 2, weights=size[block] + 1e-30))
        scale[block] = WORD_WEIGHT * weights * ((filled[block] > 0) | telling[block])
    starts, stops = (
        np.array([(block.start, block.stop) for _, block in space.numbers()], int).reshape(-1, 2).T
    )
    cells, empty = as_dense(rows[:, starts + SIZE]).astype(float), as_dense(rows[:, starts + EMPTY]) > 0
    known = (~empty).sum(axis=0)
    usual = cells.sum(axis=0) / np.maximum(known, 1)
    scatter = (((cells - usual) * ~empty) ** 2).sum(axis=0)
    has_circles = stops - starts > FIRST_CIRCLE
    cosines = starts[has_circles, None] + FIRST_CIRCLE + 2 * np.arange(CIRCLES)
    circles = centre[cosines[:, :1] + np.arange(2 * CIRCLES)]
    row_scale = _row_scale(rows, cosines)
    prior[starts + SIZE] = 2 * between[starts + SIZE]
    prior[starts[has_circles] + SIZE] = (row_scale * UNIT * spread_on_circles(circles)) ** 2
    # The model's spread includes the differences between sites, so it gives way quickly.
    weight = PRIOR_NODES / np.maximum(known, 1)
    spread = np.sqrt((scatter + weight * prior[starts + SIZE]) / (known + weight))
    prior[starts + SIZE] = np.minimum(prior[starts + SIZE], spread**2 * np.maximum(weight, 1))
    nonzero = np.sqrt((cells**2).sum(axis=0) / np.maximum((cells != 0).sum(axis=0), 1))
    unit = np.maximum(spread, LEAST_SPREAD * nonzero * (filled[starts + SIZE] < known / nodes / 2))
    varies = (unit > 1e-6 * np.abs(usual) + 1e-12) & (known > 0)
    scale[starts + SIZE] = varies / np.maximum(unit, 1e-12)
    scale[starts + EMPTY] = ((known < nodes) | telling[starts + EMPTY]) * (known > 0) / (row_scale * UNIT)
    prior[starts + EMPTY] = row_scale * UNIT * np.abs(centre[starts + EMPTY])
    turns = FREQUENCIES * (spread * varies)[has_circles, None] / (row_scale * UNIT)
    for side in cosines, cosines + 1:
        scale[side] = ((turns >= TURNS[0]) & (turns < TURNS[1])) * CIRCLE_WEIGHT / (row_scale * RADII)
        prior[side] = (row_scale * RADII) ** 2 * (1 - resultants(circles) ** 2) / 2
    (kept,) = scale.nonzero()
    if not len(kept):
        kept = np.zeros(1, int)
    # An empty cell takes the column's usual size, and its own feature says that it was empty.
    sized = starts[varies]
    entries = np.r_[scale[kept], scale[sized + SIZE] * usual[varies] / (row_scale * UNIT)].astype(np.float32)
    places = np.r_[kept, sized + EMPTY], np.r_[np.arange(len(kept)), kept.searchsorted(sized + SIZE)]
    matrix = sparse.csr_array((entries, tuple(np.array(places, np.int32))), (space.width, len(kept)))
    return Basis(matrix, (prior * scale**2)[kept], filled[kept])


def _row_scale(rows: Matrix, cosines: np.ndarray) -> float:
    """The factor by which rows were scaled since they were encoded: 1, unless they were made unit rows."""
    lengths = np.hypot(as_dense(rows[:, cosines[:1, 0]]), as_dense(rows[:, cosines[:1, 0] + 1]))
    return float(np.median(lengths[lengths > 0]) / RADII[0]) if lengths.any() else 1.0


def _lifted(variance: np.ndarray, filled: np.ndarray) -> np.ndarray:
    units = variance / np.maximum(filled, 1e-9)
    lift = np.sqrt(
        np.clip(SMALLEST_UNIT * np.average(units, weights=filled + 1e-9) / (units + 1e-12), 1, 1e8)
    )
    return np.where((filled > 0.5) & (variance > 1e-12), lift, 1)


def _column_statistics(rows: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, its variance, and the share of its cells that are not zero."""
    nodes, width = rows.shape
    if isinstance(rows, np.ndarray):
        return rows.mean(axis=0), rows.var(axis=0), np.count_nonzero(rows, axis=0) / nodes
    cells = rows.data.astype(float)
    mean, squares, filled = (
        np.bincount(rows.indices, each, width) / nodes for each in (cells, cells**2, cells != 0)
    )
    return mean, np.maximum(squares - mean**2, 0), filled
