"""The whole default job at one site, against training SGC (Wu et al. 2019), the cheapest rival that learns.

python benchmarks/sgc.py [arxiv] [million]

Both start from the same graph in memory and end with a class for every node. umbel runs summarize,
aggregate and predict. SGC takes two hops of a torch CSR product, then 50 L-BFGS steps of a linear head.
Each time is the best of three runs, which alternate.
"""

import logging
import os
import sys
import tempfile
import warnings
from dataclasses import replace
from time import perf_counter

import numpy as np
import torch

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays

SHAPES = {  # Nodes, edges, features, classes, and the share of nodes with a label.
    "arxiv": (169_343, 1_166_243, 128, 40, 0.54),
    "million": (10**6, 10**7, 100, 47, 0.1),
}
warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def site(shape, homophily):
    *sizes, share = SHAPES[shape]
    graph = from_arrays(
        synthetic_arrays(*sizes, homophily=homophily, signal=2, seed=1), shape, as_stored=False
    )
    known = np.random.default_rng(0).random(graph.num_nodes) < share
    return replace(graph, labels=np.where(known, graph.labels, -1)), graph.labels


def with_umbel(graph):
    prediction = umbel.predict(umbel.aggregate([umbel.summarize(graph, site="only")]), graph)
    return np.array([graph.classes.index(name) for name in prediction.classes])[prediction.winners]


def with_sgc(graph):
    edges, x = graph.adjacency, torch.from_numpy(graph.features)
    parts = map(torch.from_numpy, (edges.indptr, edges.indices, edges.data))
    adjacency = torch.sparse_csr_tensor(*parts, edges.shape, check_invariants=False)
    root = torch.from_numpy(np.diff(edges.indptr) + 1).float().rsqrt()[:, None]
    for _ in range(2):
        x = x * root
        x = (adjacency @ x + x) * root
    labels = torch.from_numpy(graph.labels).long()
    rows, targets = x[labels >= 0], labels[labels >= 0]
    head = torch.nn.Linear(x.shape[1], len(graph.classes))
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=50)

    def loss():
        optimiser.zero_grad()
        value = torch.nn.functional.cross_entropy(head(rows), targets)
        value.backward()
        return value

    optimiser.step(loss)
    with torch.no_grad():
        return head(x).argmax(dim=1).numpy()


def main(shapes):
    print(
        "| Graph | Homophily | umbel, s | SGC, s | Ratio | umbel, % | SGC, % |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for shape, homophily in ((shape, homophily) for shape in shapes for homophily in (0.2, 0.7)):
        (graph, truth), seconds, right = site(shape, homophily), {}, {}
        for method in (with_umbel, with_sgc) * 3:
            started = perf_counter()
            found = method(graph)
            seconds[method] = min(seconds.get(method, np.inf), perf_counter() - started)
            right[method] = 100 * np.mean((found == truth)[graph.labels < 0])
        ours, theirs = seconds.values()
        accuracies = " | ".join(f"{value:.1f}" for value in right.values())
        print(
            f"| {shape} | {homophily} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}× | {accuracies} |",
            flush=True,
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as os.environ["UMBEL_HOME"]:
        main(sys.argv[1:] or SHAPES)
