"""What a simulation saves for its report. None of it counts as the method's time."""

from typing import Any

import numpy as np

from umbel.exchange.upload import Model
from umbel.graph import UNLABELLED, Graph, Split
from umbel.graph.classes import match_classes
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows
from umbel.simulation.scenario import Scenario
from umbel.simulation.scoring import NO_PREDICTION, Labelling
from umbel.strategies import find_rule
from umbel.summary import Summary

MAPPED_SITES = 100
MAPPED_NODES = 100_000  # No further site joins the map once its sites hold this many.
DOTS = 2500
LOCAL_PROTOTYPES = 400


def confusion(graph: Graph, labelling: Labelling, where: str) -> dict[str, Any]:
    """A true class, a predicted class and a count, for each pair that occurs among the test nodes."""
    nodes, width = graph.labelled(Split.TEST), len(graph.classes)
    nodes = nodes[labelling.winners[nodes] != NO_PREDICTION]
    pairs, counts = np.unique(
        graph.labels[nodes] * np.int64(width) + labelling.winners[nodes], return_counts=True
    )
    return {"where": where, "cells": np.column_stack([*np.divmod(pairs, width), counts]).tolist()}


def node_map(scenario: Scenario, model: Model) -> dict[str, Any] | None:
    """Nodes and prototypes under one linear map to the plane, for as many of the first sites as is cheap."""
    plain = scenario.under(strategy="pooled", params="", masked=False, epsilon=None)
    rule, sites, summaries = find_rule(plain.settings.method), [], []
    for site in plain.sites():
        summary = site.summarize(rule).content
        assert isinstance(summary, Summary)
        sites.append(site)
        summaries.append(summary)
        if len(sites) == MAPPED_SITES or sum(site.graph.num_nodes for site in sites) >= MAPPED_NODES:
            break
    classes, rng = scenario.graph.classes, np.random.default_rng(0)
    sent = model.summary.prototypes.shape[1] == scenario.graph.space.width
    if not sent and not any(summary.classes for summary in summaries):
        return None
    frame = model.summary if sent else rule.aggregate(summaries)
    axes, origin = _ring_map(frame.prototypes, rng)

    def placed(points: np.ndarray, *columns: Any) -> list[list[Any]]:
        coordinates = (points - origin).astype(float).round(3).T.tolist()
        return [
            list(row) for row in zip(*coordinates, *(np.asarray(c).tolist() for c in columns), strict=True)
        ]

    local, nodes, total = [], [], sum(site.graph.num_nodes for site in sites)
    for site, summary in zip(sites, summaries, strict=True):
        labels, graph = match_classes(summary.classes, classes), site.graph
        local += placed(summary.prototypes @ axes, labels, [site.name] * len(labels), summary.counts)
        points = Walk(graph).smooth(UnitRows(graph.features).times(axes), rule.method.alpha, rule.method.hops)
        labelled_first = np.argsort(rng.random(graph.num_nodes) + (graph.labels == UNLABELLED))
        drawn = labelled_first[: -(-DOTS * graph.num_nodes // total)]
        nodes += placed(points[drawn], graph.labels[drawn])
    anchors = placed(frame.prototypes @ axes, match_classes(frame.classes, classes))
    return {
        "sites": len(sites),
        "sent": sent,
        "global": [anchor for anchor in anchors if anchor[2] >= 0],
        "local": sorted(local, key=lambda row: -row[4])[:LOCAL_PROTOTYPES],
        "nodes": nodes,
    }


def _ring_map(prototypes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The shortest (F, 2) map, and its origin, that spaces the prototypes on the unit circle, alike ones adjacent."""
    centre = prototypes.mean(axis=0, dtype=float)
    centred = prototypes - centre
    gram = centred @ centred.T
    angles = np.zeros(len(gram))
    if len(gram) > 1:
        order = np.argsort(np.arctan2(*np.linalg.eigh(gram)[1][:, -2:].T))
        angles[order] = np.linspace(0, 2 * np.pi, len(gram), endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    axes = centred.T @ (np.linalg.pinv(gram, rtol=1e-6, hermitian=True) @ ring)
    if len(gram) < 3:  # So few prototypes span no plane, so a random direction spreads the nodes out.
        axes[:, 1] = rng.normal(scale=np.sqrt(np.mean(axes[:, 0] ** 2)) or 1, size=len(centre))
        axes[:, 1] -= axes[:, 0] * (axes[:, 0] @ axes[:, 1]) / max(axes[:, 0] @ axes[:, 0], 1e-12)
    return axes.astype(np.float32), centre @ axes
