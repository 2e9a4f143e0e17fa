"""Whole `umbel simulate` processes on generated graphs of growing size: time, and peak memory.

python benchmarks/scale.py            up to a million nodes
python benchmarks/scale.py products   the shape of ogbn-products
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measure import UMBEL, run, write_graph

CASES = {
    "million": {(100_000, 10**6): ["random", "louvain"], (10**6, 10**7): ["random", "louvain"]},
    "products": {(2_449_029, 61_859_140): ["louvain"]},
}

if __name__ == "__main__":
    print(
        "| Nodes | Edges | Partition | Process, s | Of which partition | Compute | Peak, GB | Peak / file | At sites |"
    )
    print("|--:|--:|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for (nodes, edges), partitions in CASES[(sys.argv[1:] or ["million"])[0]].items():
            with ProcessPoolExecutor(
                1
            ) as pool:  # A child starts from its parent's peak, so ours stays small.
                file = pool.submit(write_graph, folder / "graph.npz", nodes, edges, 100, 47).result()
            for partition in partitions:
                seconds, peak = run(
                    *UMBEL, "simulate", "--data", file, "--partition", partition, "--out", folder
                )
                result = json.loads((folder / "result.json").read_text())
                print(
                    f"| {nodes:,} | {edges:,} | {partition} | {seconds:.1f} | {result['seconds']['partition']:.1f} | "
                    f"{result['seconds']['compute']:.1f} | {peak / 1e9:.2f} | {peak / file.stat().st_size:.1f}× | "
                    f"{result['accuracy_at_sites']:.1%} |",
                    flush=True,
                )
