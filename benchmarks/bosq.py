"""Every selector at equal calls, paired by seed, on a labelled text graph with stored explanations.

python benchmarks/bosq.py FOLDER [--seeds 10] [--table default|paper]
"""

import argparse
import json
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

import umbel
from umbel.graph import Graph, Split
from umbel.reporting.tables import markdown_table

SELECTORS = ("random", "degree", "entropy", "bosq", "blend", "coverage")


def few_labels(graph: Graph, training: int, validation: int, seed: int) -> Graph:
    """So many labels of each class, drawn at random. Every other node is a test node."""
    rng, split = np.random.default_rng(seed), np.full(graph.num_nodes, Split.TEST, np.int8)
    for label in range(len(graph.classes)):
        nodes = rng.permutation(np.flatnonzero(graph.labels == label))
        split[nodes[:training]] = Split.TRAIN
        split[nodes[training : training + validation]] = Split.VALIDATION
    return replace(graph, split=split)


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
    gains = scores - reference
    return f"{gains.mean():+.1f} ± {margin(gains):.1f}"


def table(folder: Path, seeds: int, paper: bool, scratch: Path) -> None:
    graph, explanations = umbel.load(folder), folder / "explanations.jsonl"
    method = {"model": "gcn", "use": "text"} if paper else {"model": "kernel", "use": "both"}
    rows = {name: {"selector": name} for name in SELECTORS if not (paper and name == "blend")}
    if not paper:
        rows |= {f"coverage, {use} only": {"use": use} for use in ("text", "verdict")}
        rows["coverage, useless LLM"] = {}
    rows["every node"] = {"budget": "all"}
    regimes = [(1, 1), (3, 3), (20, 70)] if paper else [(0, 0), (1, 1), (3, 3), (20, 70)]
    cells: dict[str, list[str]] = {}
    for labels in regimes:
        scores: dict[str, list[float]] = {name: [] for name in ["no LLM", *rows]}
        for seed in range(seeds):
            data = few_labels(graph, *labels, seed)
            for name, options in rows.items():
                if name == "bosq" and not labels[0]:  # It needs labels.
                    continue
                answers = shuffled(explanations, scratch, seed) if "useless" in name else explanations
                options = {"budget": "1%", "classes": graph.classes, "seed": seed, **method, **options}
                result = umbel.explain(data, explanations=answers, **options).result
                scores[name].append(100 * result["accuracy"])
            scores["no LLM"].append(100 * result["no_llm"]["accuracy"])
        means = {name: np.array(values) for name, values in scores.items()}
        for name, values in means.items():
            gain = f" ({paired(values, means['no LLM'])})" if len(values) and name != "no LLM" else ""
            cells.setdefault(name, []).append(f"{values.mean():.1f}{gain}" if len(values) else "–")
        for name in ("bosq", "coverage"):
            difference = paired(means[name], means["random"]) if len(means[name]) else "–"
            cells.setdefault(f"{name} − random", []).append(difference)
    header = ["Labels per class", *(f"{a} + {b}" for a, b in regimes)]
    print(markdown_table(header, [[name, *row] for name, row in cells.items()]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--table", choices=["default", "paper"], default="default")
    arguments = parser.parse_args()
    logging.basicConfig(level="ERROR")
    with tempfile.TemporaryDirectory() as scratch:
        table(arguments.folder, arguments.seeds, arguments.table == "paper", Path(scratch))
