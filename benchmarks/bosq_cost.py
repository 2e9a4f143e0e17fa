"""Seconds and peak memory of `umbel explain`, asking about 1% of the nodes.

python benchmarks/bosq_cost.py FOLDER      a labelled graph with text, first with no LLM and empty caches
python benchmarks/bosq_cost.py products    a generated graph of ogbn-products' shape, with no text

The answers are made up, right 70% of the time, so accuracies here say only that a run worked.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import umbel
from umbel.datasets.synthetic import synthetic_arrays
from umbel.reporting.tables import markdown_table

ANSWERS = 100_000
SELECTORS = ("coverage", "bosq")
STAGES = ("load", "encode", "train_no_llm", "select", "encode_answers", "train", "total")


def write_answers(scratch: Path, ids: Any, labels: np.ndarray, classes: Any, x: np.ndarray | None) -> None:
    """With `x`, each answer brings its own embedding."""
    rng = np.random.default_rng(0)
    with (scratch / "answers.jsonl").open("w") as file:
        for node in rng.permutation(len(ids))[:ANSWERS]:
            verdict = classes[labels[node] if rng.random() < 0.7 else rng.integers(len(classes))]
            line = {"id": str(ids[node]), "explanation": f"{verdict}, to judge by the words that it uses."}
            if x is not None:
                line["embedding"] = (x[node] + rng.normal(0, 0.3, x.shape[1])).round(3).tolist()
            file.write(json.dumps(line) + "\n")


def write_generated(scratch: Path, arrays: dict[str, np.ndarray]) -> Path:
    """The graph, split 8/2/90 as ogbn-products is, and its answers."""
    labels = arrays["y"]
    part = np.random.default_rng(1).choice(3, len(labels), p=[0.08, 0.02, 0.9])
    masks = {f"{name}_mask": part == number for number, name in enumerate(["train", "val", "test"])}
    np.savez(path := scratch / "graph.npz", **arrays, **masks)
    write_answers(scratch, range(len(labels)), labels, range(labels.max() + 1), arrays.get("x"))
    return path


def prepare(data: str, scratch: Path) -> Path:
    if data == "products":
        return write_generated(scratch, synthetic_arrays(2_449_029, 61_859_140, 100, 47))
    graph = umbel.load(data)
    write_answers(scratch, graph.ids, graph.labels, graph.classes, None)
    return Path(data)


def run_command(data: Path, scratch: Path, selector: str, budget: str = "1%") -> dict[str, Any]:
    """The result of a fresh process, with its CPU seconds and its peak memory in GB."""
    command = [sys.executable, "-m", "umbel", "explain", "--data", data, "--out", scratch / "out"]
    command += ["--budget", budget, "--explanations", scratch / "answers.jsonl", "--selector", selector]
    environment = {**os.environ, "UMBEL_HOME": str(scratch)}
    with subprocess.Popen(command, env=environment, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{selector} failed")
    result = json.loads((scratch / "out" / "result.json").read_text())
    return result | {"cpu": usage.ru_utime + usage.ru_stime, "peak": usage.ru_maxrss * 1024 / 1e9}


def main(given: str, scratch: Path) -> None:
    with ProcessPoolExecutor(1) as pool:  # So that its memory is given back.
        data = pool.submit(prepare, given, scratch).result()
    cold = {} if given == "products" else {"no LLM, cold": run_command(data, scratch, "coverage", "0")}
    runs = {selector: run_command(data, scratch, selector) for selector in SELECTORS}
    rows = []
    for name, run in (cold | runs).items():
        figures = [*(run["seconds"][stage] for stage in STAGES), run["cpu"], run["peak"]]
        scores = [100 * run["no_llm"]["accuracy"], 100 * run["accuracy"]]
        rows.append([name, str(run["llm_calls"]), *(f"{figure:.1f}" for figure in figures + scores)])
    print(markdown_table(["", "calls", *STAGES, "CPU", "peak GB", "no LLM, %", "with, %"], rows))
    for name, run in runs.items() if cold else ():
        seconds, total = run["seconds"], cold["no LLM, cold"]["seconds"]["total"]
        added = seconds["select"] + seconds["encode_answers"] + seconds["train"]
        print(
            f"{name}: selection adds {seconds['select'] / total:.1%}; with the second fit, {added / total:.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().data, Path(folder))
