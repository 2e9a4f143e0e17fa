"""The paper's selector, tuned, against random nodes: a GCN that uses the explanations' text.

python benchmarks/bosq_selector.py FOLDER...

Nine settings form an orthogonal array over the outer steps, inner steps, rate and temperatures. The one that
is best on the tuning nodes of all the graphs is then tested on the other nodes, with other seeds.
"""

import logging
import sys
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from bosq import few_labels, is_for_tuning, paired

import umbel
from umbel.bosq.bilevel import Bilevel
from umbel.graph import Split
from umbel.reporting.tables import markdown_table

LABELS = 3  # A class, for training, and as many for validation.
TUNING_SEEDS, TEST_SEEDS = range(100, 103), range(10)
OUTER, INNER, RATES = (3, 6, 12), (5, 10, 20), (0.3, 1, 3)
TEMPERATURES = (2, 0.5), (0.5, 0.1), (0.1, 0.02)
SETTINGS = [
    Bilevel(OUTER[a], INNER[b], RATES[(a + b) % 3], TEMPERATURES[(a + 2 * b) % 3])
    for a, b in product(range(3), repeat=2)
]


def accuracies(folder: Path, selector: Any, seeds: range) -> np.ndarray:
    """In %, with the LLM and without, for each seed."""
    graph, rows = umbel.load(folder), []
    truth = np.array(graph.classes, object)[graph.labels]
    options = {"budget": "1%", "explanations": folder / "explanations.jsonl", "model": "gcn", "use": "text"}
    for seed in seeds:
        data = few_labels(graph, LABELS, seed, validation=LABELS)
        predictions = umbel.explain(data, selector=selector, seed=seed, **options).predictions
        scored = data.split == Split.TEST
        if seeds is TUNING_SEEDS:
            scored = is_for_tuning(graph) & (data.split == Split.UNMARKED)
        rows.append([np.mean((predictions[k] == truth)[scored]) for k in ("prediction", "no_llm_prediction")])
    return 100 * np.transpose(rows)


if __name__ == "__main__":
    logging.basicConfig(level="ERROR")
    folders, tuned, rows = list(map(Path, sys.argv[1:])), {}, []
    for selector in ["random", *SETTINGS]:
        tuned[selector] = np.mean([accuracies(folder, selector, TUNING_SEEDS)[0] for folder in folders])
        print(f"{tuned[selector]:.2f} {selector}", flush=True)
    best = max(SETTINGS, key=tuned.__getitem__)
    for folder in folders:
        (bosq, no_llm), (random, _) = (accuracies(folder, s, TEST_SEEDS) for s in (best, "random"))
        rows.append([folder.name, f"{no_llm.mean():.1f}", f"{random.mean():.1f}", paired(bosq, random)])
    print(best, markdown_table(["", "no LLM", "random", "tuned, and its gain over random"], rows), sep="\n")
