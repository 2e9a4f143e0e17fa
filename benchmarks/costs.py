"""What a federation, a grid and a report cost, in CPU seconds. Each ratio has both its sides in this one run.

OMP_NUM_THREADS=1 python benchmarks/costs.py fedavg   the default against FedAvg, on the nine graphs
OMP_NUM_THREADS=1 python benchmarks/costs.py grid     the training-free grid, against one FedAvg run on Computers
OMP_NUM_THREADS=1 python benchmarks/costs.py report   the report, against the rest of a simulation
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from time import process_time

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays
from umbel.reporting.tables import markdown_table
from umbel.settings import Settings
from umbel.simulation.benchmark.grid import BenchmarkGrid
from umbel.simulation.scenario import Scenario
from umbel.simulation.views import node_map

TRAINING_FREE = Path(__file__).parent / "grids" / "training-free.toml"


def seconds(work: Callable[[], object]) -> float:
    started = process_time()
    work()
    return process_time() - started


def warm_up() -> None:
    """So that neither side pays for imports."""
    umbel.simulate(strategy="fedavg", params="rounds=1")


def fedavg(folder: Path) -> None:
    warm_up()
    graphs = BenchmarkGrid.read(TRAINING_FREE).graphs
    methods = {
        "FedAvg": {"strategy": "fedavg"},
        "default": {},
        "SPEAR as published": {"readout": "cosine", "min-class-count": 1},
    }
    result = umbel.benchmark({"graphs": graphs, "seeds": [42], "clock": "cpu", "methods": methods})
    runs, rows = {(run["method"], run["graph"]): run for run in result.runs}, []
    for method in list(methods)[1:]:
        for measure in ("seconds", "traffic"):
            theirs, ours = ([runs[name, graph][measure] for graph in graphs] for name in ("FedAvg", method))
            ratios = [a / b for a, b in zip(theirs, ours, strict=True)]
            figures = (*ratios, geometric_mean(ratios), sum(theirs) / sum(ours))
            rows.append([f"{method}: {measure}", *(f"{figure:,.0f}×" for figure in figures)])
    print(markdown_table(["Less than FedAvg", *graphs, "geometric mean", "in total"], rows))


def grid(folder: Path) -> None:
    warm_up()
    trained = seconds(lambda: umbel.simulate("computers", strategy="fedavg", compare=False))
    started = process_time()
    result = umbel.benchmark(TRAINING_FREE, folder)
    total = process_time() - started
    print(
        f"FedAvg, once: {trained:.1f} s. All {len(result.runs)} runs: {total:.1f} s ({total / trained:.2f}×)."
    )
    for method in result.record["grid"]["methods"]:
        own = sum(run["seconds"] for run in result.runs if run["method"] == method)
        print(f"  {method}: {own:.1f} s ({own / trained:.2f}×)")


def report(folder: Path) -> None:
    million = from_arrays(
        synthetic_arrays(1_000_000, 10_000_000, 100, 47), "a million nodes", as_stored=False
    )
    for graph, partition in (umbel.load("cora"), "louvain"), (million, "random"):
        started = process_time()
        result = umbel.simulate(graph, partition=partition)
        run = process_time() - started
        scenario = Scenario.draw(graph, Settings.parse({"partition": partition}))
        started = process_time()
        layout = node_map(scenario, result.model)
        mapping = process_time() - started
        result.write(folder, layout)
        added = mapping + seconds(lambda: umbel.report(folder))
        print(f"{graph.name}: the map and the page take {added:.3f} s, after a run of {run:.2f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"fedavg": fedavg, "grid": grid, "report": report}[sys.argv[1]](Path(scratch))
