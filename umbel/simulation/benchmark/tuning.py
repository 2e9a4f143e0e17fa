"""Pick a tuned method's settings for each graph and seed, by validation labels alone."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from umbel.simulation.benchmark.grid import Run

Measures = dict[str, Any]


def best_candidates(measured: Iterable[tuple[Run, Measures]]) -> list[Measures]:
    """A row for each method, variant, graph and seed. Its time and traffic are those of the winner alone."""
    rivals = defaultdict(list)
    for run, measures in measured:
        rivals[run.method, run.variant, run.graph, run.settings.seed].append((run, measures))
    names = ("method", "variant", "graph", "seed")
    return [dict(zip(names, key, strict=True)) | _best(group) for key, group in rivals.items()]


def _best(group: list[tuple[Run, Measures]]) -> Measures:
    for run, measures in group:
        if "failure" in measures or not run.tune:
            return measures
        if measures[run.tune] is None:
            return {"failure": f"There is no {run.tune} to tune on."}
    run, measures = max(group, key=lambda pair: pair[1][pair[0].tune])
    return measures | {"tuned": run.candidate}
