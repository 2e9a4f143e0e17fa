"""The CPU time of the whole default exchange, against 100 rounds of FedAvg on the same ten sites.

python benchmarks/fedavg.py GRAPH...

Both run from the sites' graphs in memory to a class for every node, at its site and on the full graph, on
one thread.
"""

import logging
import os
import sys
from statistics import geometric_mean
from time import process_time

os.environ["OMP_NUM_THREADS"] = "1"

import umbel
from umbel.settings import Settings
from umbel.simulation.local import run_locally
from umbel.simulation.scenario import Scenario
from umbel.simulation.simulate import label_full_graph
from umbel.stopwatch import Stopwatch


def seconds(scenario):
    started = process_time()
    label_full_graph(scenario, run_locally(scenario)[0].model, Stopwatch())
    return process_time() - started


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    seconds(
        Scenario.draw(umbel.load("synthetic"), Settings.parse({"strategy": "fedavg", "params": "rounds=1"}))
    )
    print("| Graph | umbel, s | FedAvg, s | Ratio |\n|---|--:|--:|--:|")
    found = []
    for graph in map(umbel.load, sys.argv[1:]):
        scenario = Scenario.draw(graph, Settings.parse({}))
        ours = min(seconds(scenario) for _ in range(3))
        found.append((ours, theirs := seconds(scenario.under(strategy="fedavg", params="rounds=100"))))
        print(f"| {graph.name} | {ours:.2f} | {theirs:.1f} | {theirs / ours:.0f}× |", flush=True)
    total = sum(theirs for _, theirs in found) / sum(ours for ours, _ in found)
    print(f"\n{total:.0f}× in all, and {geometric_mean(b / a for a, b in found):.0f}× as a geometric mean.")
