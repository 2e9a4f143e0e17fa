"""Four sites with ten LLM calls each, on a labelled text graph with stored explanations.

python benchmarks/bosq_sites.py FOLDER [SEEDS]
"""

import logging
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from bosq import paired

import umbel
from umbel.reporting.tables import markdown_table

COLUMNS = {
    "2% labels": {"train_share": 0.02},
    "2%, `--min-class-count 1`": {"train_share": 0.02, "min_class_count": 1},
    "No labels": {"train_share": 0},
}


def column(folder: Path, seeds: int, **options: float) -> list[str]:
    """Test accuracy at the sites. In brackets is the difference from the federation with calls."""
    graph = umbel.load(folder)
    graph = replace(graph, split=np.zeros_like(graph.split))

    def run(budget: int, seed: int) -> list[float]:
        given = {"budget": budget, "seed": seed, "explanations": folder / "explanations.jsonl", **options}
        methods = umbel.simulate(graph, sites=4, **given).record["methods"]
        return [100 * methods[position]["accuracy_at_sites"] for position in (0, -1)]

    federated, alone = np.transpose([run(10, seed) for seed in range(seeds)])
    rivals = [alone]
    if options["train_share"]:  # With neither labels nor calls, there is nothing to upload.
        rivals += list(np.transpose([run(0, seed) for seed in range(seeds)]))
    return [f"{federated.mean():.1f}", *(paired(rival, federated) for rival in rivals), "–", "–"][:4]


if __name__ == "__main__":
    logging.basicConfig(level="ERROR")
    folder, seeds = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10
    names = ["Federated, with calls", "Alone, with calls", "Federated, no calls", "Alone, no calls"]
    columns = [column(folder, seeds, **options) for options in COLUMNS.values()]
    print(markdown_table(["", *COLUMNS], [list(row) for row in zip(names, *columns, strict=True)]))
