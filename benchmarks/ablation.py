"""The default readout with one part taken out at a time: nine graphs, Louvain, 10 sites, three seeds.

python benchmarks/ablation.py
"""

import logging
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

import umbel
from umbel.readout import adaptive, transfer, whitening
from umbel.settings import Settings
from umbel.simulation.local import run_locally
from umbel.simulation.scenario import Scenario
from umbel.simulation.simulate import run_scenario
from umbel.stopwatch import Stopwatch

GRAPHS = ["cora", "citeseer", "pubmed", "texas", "chameleon", "actor", "computers", "photo", "coauthor-cs"]
SEEDS = (42, 0, 1)


def silenced(*kinds):
    return patch.dict(adaptive.WEIGHTS, dict.fromkeys(kinds, (0, 1e-6)))


WITHOUT = {
    "nothing": nullcontext(),
    "the metric": patch.object(whitening.Metric, "__call__", lambda self, vectors: vectors.copy()),
    "smoothing": patch.object(transfer.Edges, "smoothing", (0.0, 0)),
    "choosing the smoothing (always 0.9, 9)": patch.object(transfer.Edges, "smoothing", (0.9, 9)),
    "self-training": patch.object(transfer, "SELF_TRAINING_LABELS", 0),
    "class priors": patch.object(transfer, "PRIOR_LABELS", 1e9),
    "the heterophilous regression": patch.object(
        transfer.Transfer, "_from_neighbours", lambda self, belief: 0
    ),
    "the site's own prototypes": silenced("own_prototypes"),
    "the site's two regressions": silenced("own_features", "neighbours_features", "class_shares"),
    "labels nearby and two hops away": silenced("labels_nearby", "labels_two_hops_away"),
    "fitting the weights": patch.object(adaptive, "stack", lambda evidence, labels, usual, doubt: usual),
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    scenarios = [
        Scenario.draw(graph, Settings.parse({"seed": seed, "compare": False}))
        for graph in map(umbel.load, GRAPHS)
        for seed in SEEDS
    ]
    print(
        "| Without | At sites | Full graph | Calibration error at sites | Largest loss |\n|---|--:|--:|--:|---|"
    )
    whole = None
    for part, removed in WITHOUT.items():
        with removed:
            records = [run_scenario(scenario, run_locally, Stopwatch()).record for scenario in scenarios]
        keys = ("accuracy_at_sites", "accuracy_full_graph", "calibration_error_at_sites")
        table = 100 * np.array([[record[key] for key in keys] for record in records])
        table = table.reshape(len(GRAPHS), len(SEEDS), -1).mean(axis=1)
        whole = table if whole is None else whole
        losses = (whole - table)[:, :2].max(axis=1)
        worst = f"{losses.max():.1f} on {GRAPHS[losses.argmax()]}" if losses.any() else ""
        print(
            f"| {part} | {' | '.join(f'{mean:.1f}' for mean in table.mean(axis=0))} | {worst} |", flush=True
        )
