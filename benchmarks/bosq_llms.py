"""What live LLMs are worth, on a labelled text graph. Each is asked about the same 1% of the nodes.

python benchmarks/bosq_llms.py FOLDER LLM...

An LLM is a model's name, a server's URL or a .jsonl of stored answers. Its answers are bought once, with
class names and no labels, and then replayed for ten draws of each number of labels.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from bosq import accuracies, few_labels, paired

import umbel
from umbel.graph import Graph
from umbel.reporting.tables import markdown_table

SEEDS, LABELS = 10, (0, 1, 3, 20)


def row(graph: Graph, llm: str, scratch: Path) -> list[str]:
    source = {"explanations" if llm.endswith(".jsonl") else "llm": llm}
    run = umbel.explain(few_labels(graph, 0, 0), classes=graph.classes, budget="1%", out=scratch, **source)
    truth = {str(name): graph.classes[label] for name, label in zip(graph.ids, graph.labels, strict=True)}
    right = sum(node["verdict"] == truth[node["id"]] for node in run.chosen)
    replay = {"budget": "all", "explanations": scratch / "chosen.jsonl"}
    cells = [paired(*np.transpose([accuracies(graph, n, s, **replay) for s in range(SEEDS)])) for n in LABELS]
    return [run.result["llm"]["model"].partition("@")[0], f"{right} of {run.result['llm_calls']}", *cells]


if __name__ == "__main__":
    logging.basicConfig(level="ERROR")
    graph = umbel.load(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row(graph, llm, Path(scratch)) for llm in sys.argv[2:]]
    print(markdown_table(["LLM", "right", *map(str, LABELS)], rows))
