"""Put the sites' predictions together, and score them against labels that no method saw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from umbel.graph import Graph, Split
from umbel.graph.classes import match_classes
from umbel.readout.metrics import accuracy, calibration_error, macro_f1
from umbel.readout.scores import Prediction
from umbel.simulation.scenario import Scenario

NO_PREDICTION = -1


@dataclass(frozen=True, eq=False)
class Labelling:
    """One method's answer for every node of the whole graph."""

    winners: np.ndarray  # (N,) positions in the graph's classes, or NO_PREDICTION
    confidence: np.ndarray

    @classmethod
    def whole(cls, graph: Graph, prediction: Prediction) -> "Labelling":
        return cls(
            match_classes(prediction.classes, graph.classes)[prediction.winners], prediction.confidence
        )

    @classmethod
    def gather(cls, scenario: Scenario, predictions: Mapping[str, Prediction]) -> "Labelling":
        graph = scenario.graph
        gathered = cls(np.full(graph.num_nodes, NO_PREDICTION), np.zeros(graph.num_nodes, np.float32))
        for site, prediction in predictions.items():
            part, nodes = cls.whole(graph, prediction), scenario.parts[site]
            gathered.winners[nodes], gathered.confidence[nodes] = part.winners, part.confidence
        return gathered


def score(graph: Graph, at_sites: Labelling | None, full_graph: Labelling | None) -> dict[str, float | None]:
    """Accuracy, macro-F1 and calibration error over the test nodes, at the sites and on the full graph."""
    scores = {}
    for where, labelling in ("at_sites", at_sites), ("full_graph", full_graph):
        nodes = graph.labelled(Split.TEST)[: None if labelling else 0]
        truth = graph.labels[nodes]
        winners, confidence = (
            (labelling.winners[nodes], labelling.confidence[nodes]) if labelling else (truth, truth)
        )
        scores[f"accuracy_{where}"] = accuracy(truth, winners)
        scores[f"macro_f1_{where}"] = macro_f1(truth, winners)
        scores[f"calibration_error_{where}"] = calibration_error(truth == winners, confidence)
    return scores


def site_records(scenario: Scenario, at_sites: Labelling, alone: Labelling | None) -> list[dict[str, object]]:
    """What each site holds, and how it fared with the federation and alone."""
    graph, records = scenario.graph, []
    fewest = 1 if scenario.settings.epsilon else scenario.settings.min_class_count
    training, tested = (
        np.isin(np.arange(graph.num_nodes), graph.labelled(s)) for s in (Split.TRAIN, Split.TEST)
    )
    for site, nodes in scenario.parts.items():
        counts = np.bincount(graph.labels[nodes[training[nodes]]]).tolist()
        held = {graph.classes[label]: count for label, count in enumerate(counts) if count}
        test = nodes[tested[nodes]]
        records.append(
            {
                "name": site,
                "nodes": len(nodes),
                "labels": held,
                "withheld": [name for name, count in held.items() if count < fewest],
                "test_nodes": len(test),
                "accuracy": accuracy(graph.labels[test], at_sites.winners[test]),
                "accuracy_alone": accuracy(graph.labels[test], alone.winners[test]) if alone else None,
                "attacker": site in scenario.attackers,
            }
        )
    return records
