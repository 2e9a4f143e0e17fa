"""The paper's readout: a node gets the class whose prototype has the highest cosine with its row of H."""

import numpy as np

from umbel.estimators.scores import Scores
from umbel.estimators.summary import Summary
from umbel.graph import Graph
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows


def cosine_scores(model: Summary, graph: Graph, alpha: float, hops: int) -> Scores:
    """S (X̂ Gᵀ) for unit prototypes G. A row's length does not change its winner, so H is not needed."""
    directions = np.ascontiguousarray(UnitRows(model.prototypes.astype(np.float32)).rows().T)
    similarity = UnitRows(graph.features).times(directions)
    return Scores(model.classes, Walk(graph).smooth(similarity, alpha, hops))
