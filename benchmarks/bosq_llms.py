"""What live LLMs are worth, on a labelled text graph. Each is asked about the same 1% of the nodes.

python benchmarks/bosq_llms.py FOLDER LLM...

An LLM is a model's name, a server's URL or a .jsonl of stored answers. Its answers are bought once, with
class names and no labels, and then replayed for ten draws of one training and one validation label a class.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from bosq import few_labels, paired

import umbel
from umbel.graph import Graph
from umbel.reporting.tables import markdown_table

SEEDS = 10


def row(graph: Graph, llm: str, scratch: Path) -> list[str]:
    source = {"explanations" if llm.endswith(".jsonl") else "llm": llm}
    run = umbel.explain(few_labels(graph, 0, 0, 0), classes=graph.classes, budget="1%", out=scratch, **source)
    truth = {str(name): graph.classes[label] for name, label in zip(graph.ids, graph.labels, strict=True)}
    right = sum(node["verdict"] == truth[node["id"]] for node in run.chosen)
    replays = [
        umbel.explain(
            few_labels(graph, 1, 1, seed), budget="all", explanations=scratch / "chosen.jsonl"
        ).result
        for seed in range(SEEDS)
    ]
    helped, unhelped = 100 * np.array([(r["accuracy"], r["no_llm"]["accuracy"]) for r in replays]).T
    result = run.result
    return [
        result["llm"]["model"].partition("@")[0],
        f"{right} of {result['llm_calls']}",
        str(result["llm"]["failed"]),
        f"{100 * result['accuracy']:.1f} ({100 * (result['accuracy'] - result['no_llm']['accuracy']):+.1f})",
        f"{helped.mean():.1f} ({paired(helped, unhelped)})",
    ]


if __name__ == "__main__":
    logging.basicConfig(level="ERROR")
    graph = umbel.load(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row(graph, llm, Path(scratch)) for llm in sys.argv[2:]]
    print(markdown_table(["LLM", "right", "failed", "0 + 0", "1 + 1"], rows))
