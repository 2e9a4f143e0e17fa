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
    tune = group[0][0].tune
    failures = [measures for _, measures in group if "failure" in measures]
    if failures or not tune:
        return failures[0] if failures else group[0][1]
    if any(measures[tune] is None for _, measures in group):
        return {"failure": f"There is no {tune} to tune on."}
    run, measures = max(group, key=lambda pair: pair[1][tune])
    return measures | {"tuned": run.candidate}
