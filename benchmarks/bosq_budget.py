"""Accuracy against the LLM budget, on a labelled text graph with stored explanations.

python benchmarks/bosq_budget.py FOLDER [SEEDS]
"""

import logging
import sys
from pathlib import Path

import numpy as np
from bosq import few_labels, paired

import umbel
from umbel.reporting.tables import markdown_table

BUDGETS = ("0.3%", "1%", "3%", "10%")
LABELS = (3, 3)  # Training and validation labels of each class.
METHODS = {"default": {}, "default, random nodes": {"selector": "random"}, "BOSQ": {"selector": "bosq"}}


def row(folder: Path, options: dict[str, str], seeds: int) -> list[str]:
    """The accuracy with no LLM, and then each budget's gain over it, paired by seed."""
    graph, gains = umbel.load(folder), []
    for budget in BUDGETS:
        given = {"explanations": folder / "explanations.jsonl", "budget": budget, **options}
        runs = [
            umbel.explain(few_labels(graph, *LABELS, seed), seed=seed, **given).result
            for seed in range(seeds)
        ]
        helped, unhelped = 100 * np.array([(run["accuracy"], run["no_llm"]["accuracy"]) for run in runs]).T
        gains.append(paired(helped, unhelped))
    return [f"{unhelped.mean():.1f}", *gains]


if __name__ == "__main__":
    logging.basicConfig(level="ERROR")
    folder, seeds = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 5
    rows = [[name, *row(folder, options, seeds)] for name, options in METHODS.items()]
    print(markdown_table(["", "no LLM", *BUDGETS], rows))
