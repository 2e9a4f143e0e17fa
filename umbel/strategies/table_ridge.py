"""`ridge` for tables: the discriminant's rows, with the pooled covariance in place of a site's guess at it.

A node's row is z = [x, N x, N² x, log(1 + degree)], where x has the table's numbers and its words in a few
shared buckets. A site centres z on its own labelled nodes, which takes its offset out, and sends the class
means and the scatter of that. The server scales each feature by its pooled spread, and solves.
"""

from collections.abc import Mapping

import numpy as np
import scipy
from scipy import sparse

from umbel.errors import UploadError
from umbel.graph import FeatureSpace, Graph
from umbel.graph.encoding import UNIT
from umbel.graph.features import EMPTY, FIRST_CIRCLE, NUMBER_SLOTS, SIZE, as_dense
from umbel.graph.neighbours import Neighbours
from umbel.readout.basis import WORD_WEIGHT, circle_weights
from umbel.readout.class_means import HOPS
from umbel.readout.discriminant import DEGREE_WEIGHT, HOP_WEIGHT
from umbel.readout.sample import Filter
from umbel.summary import Summary, held_classes

MOST_WITH_CIRCLES, MOST_NUMBERS, WORD_BUCKETS = 20, 140, 131  # So that the scatter stays under 7 MB.
STRENGTH = 5.0  # λ, as a multiple of a row's mean squared length.
LARGEST = 44  # Of a centred feature: twice the logarithm of the largest degree.


def table_moments(graph: Graph) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each class's mean of the centred z, and the extras: its scatter, and how x is laid out."""
    (classes, nodes, labels), (folding, layout) = held_classes(graph), _folding(graph.space)
    neighbours, own = Neighbours(graph), np.ascontiguousarray(as_dense(graph.features @ folding))
    hops = [neighbours.rows(own, nodes, hop) for hop in range(len(HOPS))]
    rows = np.column_stack([*hops, np.log1p(neighbours.degree[nodes])])
    rows -= rows.sum(axis=0) / max(len(rows), 1)
    shares = np.eye(len(classes))[labels] / np.bincount(labels)
    return (shares.T @ rows).astype(np.float32), {
        "moments": (rows.T @ rows).astype(np.float32),
        "layout": layout,
    }


def check_table_moments(means: np.ndarray, summary: Summary) -> None:
    size, moments = means.shape[1], summary.extras.get("moments", np.empty(0))
    sites, *parts = summary.extras["layout"].tolist() if summary.extras["layout"].shape == (4,) else [0] * 4
    width = len(HOPS) * np.dot(parts, [NUMBER_SLOTS, FIRST_CIRCLE, 1]) + 1
    if (len(summary.extras), sites, moments.shape, width) != (2, 1, (size, size), size):
        raise UploadError("its extra arrays are not those that this strategy sends")
    if abs(means).max(initial=0) > LARGEST or abs(moments).max() > summary.counts.sum() * LARGEST**2:
        raise UploadError("its second moments are larger than its counts allow")


def solve_table(
    counts: np.ndarray, means: np.ndarray, extras: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The weights (D, C), and the fit: the labels behind it, none if each site has one class, and their leverage."""
    moments, labels = extras["moments"].astype(float), counts.sum()
    with_circles, plain, buckets = np.rint(extras["layout"][1:] / extras["layout"][0]).astype(int)
    starts = np.cumsum([0, *[NUMBER_SLOTS] * with_circles, *[FIRST_CIRCLE] * plain])
    spread = np.sqrt(np.maximum(moments.diagonal()[starts[:-1] + SIZE], 0) / labels)
    own = np.full(starts[-1] + buckets, WORD_WEIGHT)
    own[starts[:-1] + SIZE], own[starts[:-1] + EMPTY] = (spread > 1e-6) / np.maximum(spread, 1e-6), 1 / UNIT
    circles = starts[:with_circles, None] + np.arange(FIRST_CIRCLE, NUMBER_SLOTS)
    own[circles] = circle_weights(spread[:with_circles] / UNIT).repeat(2, axis=1)
    scale = np.r_[own, HOP_WEIGHT * own, HOP_WEIGHT * own, DEGREE_WEIGHT]
    scatter, targets = moments * np.outer(scale, scale), (counts[:, None] * means * scale).T
    ridge = STRENGTH * scatter.trace() / labels + 1e-9
    inverse = scipy.linalg.inv(scatter + ridge * np.eye(len(scale)))
    weights, leverage = scale[:, None] * (inverse @ targets), np.vdot(inverse, scatter) / labels
    behind = labels * (abs(targets).max() > 1e-4 * np.sqrt(labels * scatter.trace()))
    return {"weights": weights.astype(np.float32), "fit": np.array([behind, leverage])}


def table_terms(space: FeatureSpace, weights: np.ndarray) -> list[tuple[Filter, np.ndarray]]:
    """The weights of each hop, over the agreed features. The last row, for the degree, is not among them."""
    folding, _ = _folding(space)
    return [(hop, folding @ part) for hop, part in zip(HOPS, np.split(weights[:-1], len(HOPS)), strict=True)]


def _folding(space: FeatureSpace) -> tuple[sparse.csr_array, np.ndarray]:
    """The map (F, d) to x, and 1 followed by its numbers with circles, those without, and its buckets."""
    blocks = [block for _, block in space.numbers()]
    has_circles = [block.stop - block.start == NUMBER_SLOTS for block in blocks]
    full = (
        [b for b, has in zip(blocks, has_circles, strict=True) if has]
        if len(blocks) <= MOST_WITH_CIRCLES
        else []
    )
    plain = [block for block in blocks if block not in full][:MOST_NUMBERS]
    numbers = [slot for block in full for slot in range(block.start, block.stop)]
    numbers += [block.start + slot for block in plain for slot in range(FIRST_CIRCLE)]
    words = np.array(
        [slot for block in space.texts().values() for slot in range(block.start, block.stop)], int
    )
    buckets = WORD_BUCKETS * bool(len(words))
    places = np.r_[numbers, words], np.r_[np.arange(len(numbers)), len(numbers) + words % WORD_BUCKETS]
    entries = np.ones(len(places[0]), np.float32), tuple(np.array(places, np.int32))
    return sparse.csr_array(entries, (space.width, len(numbers) + buckets)), np.array(
        [1, len(full), len(plain), buckets]
    )
