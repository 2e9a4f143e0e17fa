"""The paper's readout: a node gets the class whose prototype has the highest cosine with its row of H."""

import numpy as np

from umbel.graph import UNLABELLED, Graph
from umbel.graph.propagation import Walk
from umbel.graph.threads import one_blas_thread
from umbel.graph.unit_rows import UnitRows
from umbel.readout.adaptive import gain_over_alone
from umbel.readout.own_labels import OwnLabels
from umbel.readout.scores import Gain, Scores, spread
from umbel.readout.separation import separation
from umbel.summary import Summary


def cosine_scores(model: Summary, graph: Graph, alpha: float, hops: int) -> Scores:
    """S (X̂ Gᵀ) for unit prototypes G. A row's length does not change its winner, so H is not needed."""
    rows, walk = UnitRows(graph.features), Walk(graph)
    scores = walk.smooth(rows.times(model.directions), alpha, hops)

    @one_blas_thread()
    def sharpness() -> float:
        return 0.8 * separation(model, rows) / spread(scores)

    def gain() -> Gain | None:
        if np.count_nonzero(graph.labels != UNLABELLED) < 2:
            return None
        own, right = OwnLabels(model, graph, alpha, hops), []
        known = np.isin(own.model.classes, model.classes)
        for fold in own.folds():
            held_out = walk.smooth(rows.times(fold.model.directions), alpha, hops)[own.nodes[fold.held_out]]
            held_out[:, ~known | (fold.model.counts < 1)] = -np.inf
            right.append(held_out.argmax(axis=1) == own.labels[fold.held_out])
        return gain_over_alone(float(np.concatenate(right).mean()), graph, alpha, hops)

    return Scores(model.classes, scores, sharpness, gain)
