"""The paper's readout: a node gets the class whose prototype has the highest cosine with its row of H."""

import numpy as np

from umbel.graph import Graph
from umbel.graph.propagation import Walk
from umbel.graph.threads import one_blas_thread
from umbel.graph.unit_rows import UnitRows, unit_rows_times
from umbel.readout.prototypes import SHARPNESS, SMOOTHED_SPREAD
from umbel.readout.scores import Scores, spread
from umbel.summary import Summary

MOST_NODES = 5000


def cosine_scores(model: Summary, graph: Graph, alpha: float, hops: int) -> Scores:
    """S (X̂ Gᵀ) for unit prototypes G. A row's length does not change its winner, so H is not needed."""
    scores = Walk(graph).smooth(unit_rows_times(graph.features, model.directions), alpha, hops)
    step = -(-graph.num_nodes // MOST_NODES)

    @one_blas_thread()
    def sharpness() -> float:
        return SHARPNESS * _separation(model, UnitRows(graph.features[::step])) / spread(scores[::step])

    return Scores(model.classes, scores, sharpness)


def _separation(model: Summary, rows: UnitRows) -> float:
    """The mean distance from a class to the centre, in standard deviations of the nodes' scores."""
    offsets = np.ascontiguousarray((model.prototypes - model.mean).T, np.float32)
    squares = np.vecdot(offsets.T, offsets.T)
    noise = (
        (1 - model.shares) * SMOOTHED_SPREAD * (1 - model.mean @ model.mean) / np.maximum(model.counts, 1e-6)
    )
    apart = np.maximum(squares - noise, 0)
    variance = rows.times(offsets).var(axis=0) + apart**2 * model.shares / 3  # A site may lack some classes.
    return float(model.shares @ (apart / np.sqrt(variance + 1e-24)))
