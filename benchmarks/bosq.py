"""What 1% of calls gains, paired by seed, on a labelled text graph with stored explanations.

python benchmarks/bosq.py FOLDER [--table default|selectors|budgets] [--labels 0 1 2 3 6 20] [--seeds 10]
"""

import argparse
import json
import logging
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import umbel
from umbel.graph import UNLABELLED, Graph, Split
from umbel.reporting.tables import markdown_table

TABLES: dict[str, dict[str, dict[str, Any]]] = {
    "default": {"stored answers": {}, "useless LLM": {"useless": True, "use": "verdict"}},
    "selectors": {
        **{
            name: {"selector": name, "use": "verdict"} for name in ("coverage", "random", "degree", "entropy")
        },
        "coverage, text only": {"use": "text"},
    },
    "budgets": {budget: {"budget": budget, "use": "verdict"} for budget in ("0.3%", "3%", "10%", "all")},
}


def is_for_tuning(graph: Graph) -> np.ndarray:
    """The third of the nodes on which constants are chosen, with seeds from 100 up. They are never tested."""
    return np.random.default_rng(0).random(graph.num_nodes) < 1 / 3


def few_labels(graph: Graph, training: int, seed: int, validation: int = 0) -> Graph:
    """So many labels of each class, drawn at random. The other nodes are tested, unless they are for tuning."""
    rng, split = np.random.default_rng(seed), np.where(is_for_tuning(graph), Split.UNMARKED, Split.TEST)
    for label in range(len(graph.classes)):
        nodes = rng.permutation(np.flatnonzero(graph.labels == label))
        split[nodes[:training]] = Split.TRAIN
        split[nodes[training : training + validation]] = Split.VALIDATION
    labels = np.where(split == Split.UNMARKED, UNLABELLED, graph.labels)
    return replace(graph, split=split.astype(np.int8), labels=labels)


def shuffled(explanations: Path, folder: Path, seed: int) -> Path:
    """The same answers given to the wrong nodes: a stand-in for a useless LLM."""
    lines = [json.loads(line) for line in explanations.read_text().splitlines()]
    ids = np.random.default_rng(seed).permutation([line["id"] for line in lines]).tolist()
    path = folder / "shuffled.jsonl"
    path.write_text("".join(json.dumps({**line, "id": i}) + "\n" for line, i in zip(lines, ids, strict=True)))
    return path


def margin(values: np.ndarray) -> float:
    """Half the 95% t interval of the mean."""
    return stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)


def paired(scores: np.ndarray, reference: np.ndarray) -> str:
    """The mean, and its gain over the reference."""
    gains = scores - reference
    return f"{scores.mean():.1f} ({gains.mean():+.1f} ± {margin(gains):.1f})"


def accuracies(graph: Graph, labels: int, seed: int, **options: Any) -> tuple[float, float]:
    """In %, with the LLM and without."""
    options = {"budget": "1%", "classes": graph.classes, "seed": seed, **options}
    result = umbel.explain(few_labels(graph, labels, seed), **options).result
    return 100 * result["accuracy"], 100 * result["no_llm"]["accuracy"]


def column(folder: Path, table: str, labels: int, seeds: int, scratch: Path) -> list[str]:
    graph, stored, cells = umbel.load(folder), folder / "explanations.jsonl", []
    for row in TABLES[table].values():
        options = {name: value for name, value in row.items() if name != "useless"}
        answers = (shuffled(stored, scratch, seed) if "useless" in row else stored for seed in range(seeds))
        runs = [accuracies(graph, labels, s, explanations=path, **options) for s, path in enumerate(answers)]
        helped, unhelped = np.transpose(runs)
        cells.append(paired(helped, unhelped))
    return [f"{unhelped.mean():.1f}", *cells]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--table", choices=TABLES, default="default")
    parser.add_argument("--labels", type=int, nargs="+", default=[0, 1, 2, 3, 6, 20])
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    logging.basicConfig(level="ERROR")
    with tempfile.TemporaryDirectory() as scratch:
        columns = [column(given.folder, given.table, n, given.seeds, Path(scratch)) for n in given.labels]
    rows = [list(row) for row in zip(["no LLM", *TABLES[given.table]], *columns, strict=True)]
    print(markdown_table(["Labels a class", *map(str, given.labels)], rows))
