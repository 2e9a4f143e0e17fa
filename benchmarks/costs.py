"""What a grid and a report cost. In CPU seconds. Each ratio has both its sides in this one run.

python benchmarks/costs.py grid     the training-free grid, against one FedAvg run on Computers
python benchmarks/costs.py report   the report, against the rest of a simulation
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import process_time

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays
from umbel.experiments.scenario import Scenario
from umbel.experiments.views import node_map
from umbel.settings import Settings


def seconds(work: Callable[[], object]) -> float:
    started = process_time()
    work()
    return process_time() - started


def grid(folder: Path) -> None:
    umbel.simulate(strategy="fedavg", params="rounds=1")  # Neither side pays for imports.
    fedavg = seconds(lambda: umbel.simulate("computers", strategy="fedavg", compare=False))
    started = process_time()
    result = umbel.benchmark(Path(__file__).parent / "grids" / "training-free.toml", folder)
    total = process_time() - started
    print(
        f"FedAvg, once: {fedavg:.1f} s. The grid's {len(result.runs)} runs: {total:.1f} s ({total / fedavg:.2f}×)."
    )
    for method in result.record["grid"]["methods"]:
        print(f"  {method}: {sum(run['seconds'] for run in result.runs if run['method'] == method):.1f} s")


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
        layout = node_map(scenario, result.outcome.model)
        mapping = process_time() - started
        result.write(folder, layout)
        added = mapping + seconds(lambda: umbel.report(folder))
        print(f"{graph.name}: the map and the page take {added:.3f} s, after a run of {run:.2f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"grid": grid, "report": report}[sys.argv[1]](Path(scratch))
