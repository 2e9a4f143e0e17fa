"""A site labels its own nodes with the model that came back. Nothing here leaves it."""

from dataclasses import replace

from umbel.errors import DataError
from umbel.exchange.upload import Model
from umbel.graph import Graph
from umbel.readout.scores import Prediction
from umbel.strategies import Rule


def label_nodes(graph: Graph, model: Model, rule: Rule, *, with_gain: bool = False) -> Prediction:
    """Held-out labels are erased before the rule sees the graph."""
    if difference := model.protocol.space.difference(graph.space):
        raise DataError(f"{graph.name} does not have the model's features: {difference}.")
    scores = rule.predict(model.summary, graph.for_training())
    return replace(Prediction.of(graph.ids, scores), gain=scores.gain() if with_gain else None)
