"""Every command of the exchange as a whole process, and the same call from Python, on varied graphs.

python benchmarks/interfaces.py
"""

import logging
import os
import tempfile
from pathlib import Path
from timeit import repeat

from measure import UMBEL, run, write_graph

import umbel

# Nodes, edges, features and classes; how the graph is drawn; sites.
GRAPHS = {
    "small": ((1000, 4000, 50, 2), {}, 2),
    "sparse and wide": ((20_000, 100_000, 5000, 20), {"density": 0.01}, 10),
    "dense, 2 classes": ((200_000, 10**6, 128, 2), {}, 2),
    "200 classes": ((50_000, 250_000, 128, 200), {}, 10),
    "hubs": ((100_000, 10**6, 64, 10), {"hubs": True}, 10),
    "1,000 sites": ((100_000, 500_000, 64, 10), {}, 1000),
}


def best(work, times=3):
    return min(repeat(work, number=1, repeat=times))


def table(folder):
    print(
        "| Graph | Nodes | Sites | simulate | summarize | aggregate | adapt | predict |\n|---"
        + "|--:" * 7
        + "|"
    )
    for name, (shape, kind, sites) in GRAPHS.items():
        data, upload, model = (
            write_graph(folder / "g.npz", *shape, **kind),
            folder / "upload",
            folder / "model",
        )
        calls = {
            "simulate": ([], {"data": data, "sites": sites, "out": folder / "run"}),
            "summarize": ([], {"data": data, "out": upload}),
            "aggregate": ([[upload]], {"out": model}),
            "adapt": ([], {"model": model, "data": data, "out": folder / "site.model"}),
            "predict": (
                [],
                {"model": folder / "site.model", "data": data, "out": folder / "predictions.csv"},
            ),
        }
        cells = []
        for command, (arguments, options) in calls.items():
            flags = [f"--{key}={value}" for key, value in options.items()]
            process, _ = run(*UMBEL, command, *[upload] * len(arguments), *flags)
            call = best(
                lambda c=command, a=arguments, o=options: getattr(umbel, c)(*a, **o), 1 + (process < 2)
            )
            cells.append(f"{process:.2f} / {call:.3f}")
        print(f"| {name} | {shape[0]:,} | {sites:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UMBEL_HOME"] = scratch
        table(Path(scratch))
