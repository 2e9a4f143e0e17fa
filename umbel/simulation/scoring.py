"""Put the sites' predictions together, and score them against labels that no method saw."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from umbel.graph import UNLABELLED, Graph, Split
from umbel.graph.classes import match_classes
from umbel.readout.metrics import accuracy, calibration_error, macro_f1
from umbel.readout.prediction import Prediction
from umbel.readout.ranking import auc, average_precision
from umbel.simulation.scenario import Scenario

NO_PREDICTION = -1


@dataclass(frozen=True, eq=False)
class Labelling:
    """One method's answer for every node of the whole graph."""

    winners: np.ndarray  # (N,) positions in the graph's classes, or NO_PREDICTION
    confidence: np.ndarray

    @classmethod
    def whole(cls, graph: Graph, prediction: Prediction) -> Labelling:
        return cls(
            match_classes(prediction.classes, graph.classes)[prediction.winners], prediction.confidence
        )

    @classmethod
    def gather(cls, scenario: Scenario, predictions: Mapping[str, Prediction]) -> Labelling:
        graph = scenario.graph
        gathered = cls(np.full(graph.num_nodes, NO_PREDICTION), np.zeros(graph.num_nodes, np.float32))
        for site, prediction in predictions.items():
            part, nodes = cls.whole(graph, prediction), scenario.parts[site]
            gathered.winners[nodes], gathered.confidence[nodes] = part.winners, part.confidence
        return gathered

    def probability(self, of: int, nodes: np.ndarray) -> np.ndarray:
        """These nodes' probability of one class of two."""
        return np.where(self.winners[nodes] == of, self.confidence[nodes], 1 - self.confidence[nodes])


def rare_class(graph: Graph) -> int | None:
    """The rarer of two classes, which is the one to rank. A graph with any other number has none."""
    if len(graph.classes) != 2:
        return None
    return int(np.bincount(graph.labels[graph.labels != UNLABELLED], minlength=2).argmin())


def held_out(scenario: Scenario, split: Split) -> dict[str, np.ndarray]:
    """Each site's labelled nodes of one split."""
    graph = scenario.graph
    chosen = (graph.split == split) & (graph.labels != UNLABELLED)
    return {site: nodes[chosen[nodes]] for site, nodes in scenario.parts.items()}


def score(scenario: Scenario, at_sites: Labelling | None, full_graph: Labelling | None) -> dict[str, Any]:
    """Every measure over the test nodes, at the sites and on the full graph, and two over the validation nodes."""
    graph, scores = scenario.graph, dict[str, Any]()
    at_sites = None if scenario.settings.unseen else at_sites

    def measured(split: Split, labelling: Labelling | None, *, by_site: bool) -> dict[str, float | None]:
        groups = held_out(scenario, split).values() if by_site else [graph.labelled(split)]
        return _measures(
            graph, labelling or Labelling.gather(scenario, {}), list(groups) if labelling else []
        )

    for where, labelling in ("at_sites", at_sites), ("full_graph", full_graph):
        tested = measured(Split.TEST, labelling, by_site=where == "at_sites")
        scores |= {f"{name}_{where}": value for name, value in tested.items()}
    validated = measured(Split.VALIDATION, at_sites or full_graph, by_site=bool(at_sites))
    return scores | {f"validation_{name}": validated[name] for name in ("accuracy", "auc")}


def _measures(graph: Graph, labelling: Labelling, groups: list[np.ndarray]) -> dict[str, float | None]:
    nodes = np.concatenate([np.empty(0, int), *groups])
    truth, winners = graph.labels[nodes], labelling.winners[nodes]
    return {
        "accuracy": accuracy(truth, winners),
        "macro_f1": macro_f1(truth, winners),
        "calibration_error": calibration_error(truth == winners, labelling.confidence[nodes]),
        "auc": _ranked(auc, graph, labelling, groups),
        "average_precision": _ranked(average_precision, graph, labelling, groups),
    }


def _ranked(
    measure: Callable[[np.ndarray, np.ndarray], float],
    graph: Graph,
    labelling: Labelling,
    groups: Iterable[np.ndarray],
) -> float | None:
    """A site ranks only its own nodes, so this is a mean over the groups with both classes, weighted by size."""
    if (rare := rare_class(graph)) is None:
        return None
    mixed = [nodes for nodes in groups if len(np.unique(graph.labels[nodes])) == 2]
    values = [measure(graph.labels[nodes] == rare, labelling.probability(rare, nodes)) for nodes in mixed]
    return float(np.average(values, weights=list(map(len, mixed)))) if mixed else None


def confusion(graph: Graph, labelling: Labelling, where: str) -> dict[str, Any]:
    """A true class, a predicted class and a count, for each pair that occurs among the test nodes."""
    nodes, width = graph.labelled(Split.TEST), len(graph.classes)
    nodes = nodes[labelling.winners[nodes] != NO_PREDICTION]
    pairs, counts = np.unique(
        graph.labels[nodes] * np.int64(width) + labelling.winners[nodes], return_counts=True
    )
    return {"where": where, "cells": np.column_stack([*np.divmod(pairs, width), counts]).tolist()}
