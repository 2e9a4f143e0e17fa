"""The time for a loaded site model to score one arrival with its ten neighbours, against boosted trees.

python benchmarks/arrival.py

The rival is scikit-learn's `predict_proba` for one row whose neighbourhood means are already worked out.
"""

import logging
import os
import tempfile
from timeit import repeat

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import umbel


def table(rng, size):
    case = rng.random(size) < 0.1
    nodes = pd.DataFrame(rng.lognormal(3 + 0.4 * case[:, None], size=(size, 10)), columns=list("abcdefghij"))
    return nodes.assign(
        id=range(size), kind=rng.choice(list("xyz"), size), label=np.where(case, "case", "other")
    )


def main():
    rng = np.random.default_rng(0)
    site = table(rng, 5000), pd.DataFrame(rng.integers(5000, size=(25_000, 2)), columns=["source", "target"])
    site_model = umbel.adapt(umbel.aggregate([umbel.summarize(site, site="only")]), site)
    arrival = table(rng, 11).drop(columns="label"), pd.DataFrame({"source": 0, "target": range(1, 11)})
    graph, rows = umbel.load(arrival), np.tile(site[0][list("abcdefghij")], 3)
    trees = HistGradientBoostingClassifier(early_stopping=False).fit(rows, site[0].label)
    ways = {
        "scikit-learn, one row": lambda: trees.predict_proba(rows[:1]),
        "`site_model.predict(graph)`": lambda: site_model.predict(graph).probabilities,
        "`umbel.predict(site_model, graph)`": lambda: umbel.predict(site_model, graph).probabilities,
        "`umbel.predict(site_model, (nodes, edges))`": lambda: (
            umbel.predict(site_model, arrival).probabilities
        ),
    }
    seconds = {name: min(repeat(way, number=10, repeat=30)) / 10 for name, way in ways.items()}
    print("| | ms | Against scikit-learn |\n|---|--:|--:|")
    for name, taken in seconds.items():
        print(f"| {name} | {1e3 * taken:.2f} | {taken / seconds['scikit-learn, one row']:.1f}× as long |")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as os.environ["UMBEL_HOME"]:
        main()
