"""`seconds.compute` under the paper's protocol, against the direct form on the same sites.

python benchmarks/kernel.py [GRAPH ...]

Each figure is the best of several runs, which alternate between the forms. The last column is the time that
this machine needs just to read, at its memory's full speed, the bytes that the kernel must read.
"""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean
from time import perf_counter

import direct
import numpy as np
import torch

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays
from umbel.graph.threads import THREADS
from umbel.settings import Settings
from umbel.simulation.scenario import Scenario

GRAPHS = ["cora", "citeseer", "pubmed", "computers", "coauthor-cs", "arxiv-shaped"]
PAPER = {"preset": "paper", "compare": False}


def load(name):
    if name == "arxiv-shaped":
        return from_arrays(synthetic_arrays(169_343, 1_166_243, 128, 40), name, as_stored=False)
    return umbel.load(name, as_stored=True)


def tensors(graph):
    x, edges = graph.features, graph.adjacency.tocoo()
    return (
        torch.from_numpy(x if isinstance(x, np.ndarray) else x.toarray()),
        torch.from_numpy(np.stack(edges.coords).repeat(edges.data.astype(int), axis=1)).long(),
        torch.from_numpy(graph.for_training().labels),
    )


def timed(work, *arguments):
    started = perf_counter()
    return work(*arguments), perf_counter() - started


def bytes_per_second():
    blocks = np.ones((THREADS, 2**26), np.float32)
    with ThreadPoolExecutor(THREADS) as pool:
        return blocks.nbytes / min(timed(lambda: list(pool.map(np.max, blocks)))[1] for _ in range(5))


def bytes_read(graph):
    """The features twice, for row lengths and for the product, and the edges once for each hop."""
    return 2 * sum(
        m.nbytes if isinstance(m, np.ndarray) else 8 * m.nnz for m in (graph.features, graph.adjacency)
    )


def main(names):
    speed, ratios = bytes_per_second(), []
    print(
        "| Graph | umbel, ms | Direct, ms | Ratio | Ratio if direct uses CSR | Same class | Memory floor, ms |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in names:
        graph = load(name)
        scenario = Scenario.draw(graph, Settings.parse(PAPER))
        parts = [site.graph for site in scenario.sites()]
        inputs = [list(map(tensors, parts)), *tensors(graph)[:2]]
        ours = coo = csr = np.inf
        for _ in range(3):
            results = [umbel.simulate(graph, **PAPER) for _ in range(3)]
            ours = min(ours, *(result.record["seconds"]["compute"] for result in results))
            expected, seconds = timed(direct.spear, *inputs)
            coo, csr = min(coo, seconds), min(csr, timed(direct.spear, *inputs, torch.sparse_csr)[1])
        same = np.mean(
            np.array(graph.classes)[expected.numpy()] == results[0].predictions["full_graph_prediction"]
        )
        floor = sum(map(bytes_read, [graph, *parts])) / speed
        ratios.append((coo / ours, csr / ours))
        print(
            f"| {name} | {1e3 * ours:.1f} | {1e3 * coo:.0f} | {coo / ours:.0f}× | {csr / ours:.0f}× | "
            f"{same:.3%} | {1e3 * floor:.2f} |",
            flush=True,
        )
    means = " | ".join(f"{geometric_mean(column):.0f}×" for column in zip(*ratios, strict=True))
    print(
        f"| geometric mean | | | {means} | | |\n\nMemory reads at {speed / 1e9:.0f} GB/s on {THREADS} cores."
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(sys.argv[1:] or GRAPHS)
