"""Seconds and peak memory of `umbel explain`, first with no LLM and empty caches, then with 1% of the nodes.

python benchmarks/bosq_cost.py FOLDER      a labelled graph with text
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

import numpy as np

import umbel
from umbel.datasets.synthetic import synthetic_arrays

ANSWERS = 100_000
STAGES = ("load", "encode", "train_no_llm", "select", "encode_answers", "train", "total")


def prepare(data: str, scratch: Path) -> Path:
    """Write the answers, and the graph if it is to be generated."""
    rng, path = np.random.default_rng(0), Path(data)
    if data == "products":
        arrays = synthetic_arrays(2_449_029, 61_859_140, 100, 47)
        part = rng.choice(3, len(arrays["y"]), p=[0.08, 0.02, 0.9])
        masks = {f"{name}_mask": part == number for number, name in enumerate(["train", "val", "test"])}
        np.savez(path := scratch / "products.npz", **arrays, **masks)
        ids, labels, classes = np.arange(len(part)), arrays["y"], range(47)
    else:
        graph = umbel.load(path)
        ids, labels, classes = graph.ids, graph.labels, graph.classes
    with (scratch / "answers.jsonl").open("w") as file:
        for node in rng.permutation(len(ids))[:ANSWERS]:
            verdict = classes[labels[node] if rng.random() < 0.7 else rng.integers(len(classes))]
            line = {"id": str(ids[node]), "explanation": f"{verdict}, to judge by the words that it uses."}
            if data == "products":
                line["embedding"] = (arrays["x"][node] + rng.normal(0, 0.3, 100)).round(3).tolist()
            file.write(json.dumps(line) + "\n")
    return path


def measure(name: str, data: Path, scratch: Path, *options: str) -> dict[str, float]:
    command = [sys.executable, "-m", "umbel", "explain", "--data", data, "--out", scratch / "out", *options]
    with subprocess.Popen(
        command, env={**os.environ, "UMBEL_HOME": str(scratch)}, stdout=sys.stderr
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    result = json.loads((scratch / "out" / "result.json").read_text())
    cells = [result["llm_calls"], *(f"{result['seconds'][stage]:.1f}" for stage in STAGES)]
    cells += [f"{usage.ru_maxrss * 1024 / 1e9:.1f}", f"{result['accuracy']:.3f}"]
    print(f"| {name} |", " | ".join(map(str, cells)), "|", flush=True)
    return result["seconds"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    given = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        with ProcessPoolExecutor(1) as pool:  # So that its memory is given back.
            data = pool.submit(prepare, given, scratch).result()
        print(
            "| Run | Calls |",
            " | ".join(STAGES),
            "| Peak GB | Accuracy |\n" + "|---" * (len(STAGES) + 4) + "|",
        )
        cold = (
            None if given == "products" else measure("no LLM, cold", data, scratch, "--budget", "0")["total"]
        )
        asked = ["--budget", "1%", "--explanations", str(scratch / "answers.jsonl")]
        runs = {
            name: measure(name, data, scratch, *asked, "--selector", name) for name in ("coverage", "bosq")
        }
        for name, seconds in runs.items() if cold else ():
            added = seconds["select"] + seconds["encode_answers"] + seconds["train"]
            print(
                f"{name}: selection adds {seconds['select'] / cold:.1%}; with the second fit, {added / cold:.1%}"
            )
