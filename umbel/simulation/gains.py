"""What the federation gained over working alone, with a 95% interval.

Both sides label the same test nodes, so the intervals are paired. They cover the chance in which nodes
were tested, and not that in the partition or the training labels: a benchmark's seeds cover those.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from umbel.graph import Graph, Split
from umbel.readout.metrics import accuracy
from umbel.readout.ranking import paired_accuracies, paired_aucs
from umbel.simulation.scenario import Scenario
from umbel.simulation.scoring import Labelling, held_out, rare_class

Z_95 = 1.96


def site_gains(scenario: Scenario, federated: Labelling, alone: Labelling | None) -> dict[str, Any]:
    """The record's `gain`, over the sites that have labels to work alone with, and its `sites`."""
    graph, sites = scenario.graph, []
    trained, tested = held_out(scenario, Split.TRAIN), held_out(scenario, Split.TEST)
    for site, nodes in scenario.parts.items():
        counts, test = np.bincount(graph.labels[trained[site]]).tolist(), tested[site]
        own = alone if counts else None
        sites.append(
            {
                "name": site,
                "nodes": len(nodes),
                "labels": {graph.classes[label]: count for label, count in enumerate(counts) if count},
                "test_nodes": len(test),
                "accuracy": accuracy(graph.labels[test], federated.winners[test]),
                "accuracy_alone": own and accuracy(graph.labels[test], own.winners[test]),
                "gain": own and gain(graph, federated, own, [test]),
                "attacker": site in scenario.attackers,
            }
        )
    compared = [tested[site] for site in scenario.parts if len(trained[site])]
    return {"gain": alone and gain(graph, federated, alone, compared), "sites": sites}


def gain(
    graph: Graph, federated: Labelling, alone: Labelling, groups: Iterable[np.ndarray]
) -> dict[str, Any] | None:
    """In AUC if there are two classes, since accuracy says little of a rare one. Otherwise, in accuracy."""
    rare, groups = rare_class(graph), [nodes for nodes in groups if len(nodes)]
    if rare is not None:
        groups = [nodes for nodes in groups if len(np.unique(graph.labels[nodes])) == 2]
    if not groups:
        return None
    sizes = np.array([len(nodes) for nodes in groups])
    if rare is None:
        nodes = np.concatenate(groups)
        ours, theirs, variance = paired_accuracies(
            *(graph.labels[nodes] == s.winners[nodes] for s in (federated, alone))
        )
    else:
        figures = [
            paired_aucs(
                graph.labels[nodes] == rare, *(side.probability(rare, nodes) for side in (federated, alone))
            )
            for nodes in groups
        ]
        shares = (sizes / sizes.sum())[:, None] ** [1, 1, 2]  # Variances add with squared weights.
        ours, theirs, variance = np.sum(shares * figures, axis=0).tolist()
    margin = Z_95 * variance**0.5
    return {
        "measure": "accuracy" if rare is None else "auc",
        "federated": ours,
        "alone": theirs,
        "low": max(ours - theirs - margin, -1.0),
        "high": min(ours - theirs + margin, 1.0),
        "test_nodes": int(sizes.sum()),
    }
