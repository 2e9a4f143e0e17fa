"""From single runs to means over seeds, with intervals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
from scipy import special

from umbel.simulation.benchmark.measures import Measure

Row = Mapping[str, Any]
MEASURES: tuple[str, ...] = get_args(Measure)


def estimate(values: Sequence[float]) -> dict[str, float | None]:
    """The mean, and half the width of its 95% Student interval, which one value does not have."""
    count = len(values)
    margin = (
        special.stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(count) if count > 1 else None
    )
    return {"mean": float(np.mean(values)), "margin": margin and float(margin), "seeds": count}


def summarize_runs(runs: Sequence[Row], graphs: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each method and variant, with each measure by graph and over all graphs.

    The figure over all graphs uses only the seeds that every graph finished, so rows stay comparable.
    """
    groups = defaultdict(list)
    for run in runs:
        groups[run["method"], run["variant"]].append(run)
    return [
        {
            "method": method,
            "variant": variant,
            "measures": {name: _across(own, name, graphs) for name in MEASURES},
        }
        for (method, variant), own in groups.items()
    ]


def _across(runs: Sequence[Row], measure: str, graphs: Sequence[str]) -> dict[str, Any]:
    by_graph, by_seed = defaultdict(list), defaultdict(list)
    for run in runs:
        if run.get(measure) is not None:
            by_graph[run["graph"]].append(run[measure])
            by_seed[run["seed"]].append(run[measure])
    complete = [float(np.mean(values)) for values in by_seed.values() if len(values) == len(graphs)]
    return {
        "graphs": {graph: estimate(values) for graph, values in by_graph.items()},
        "overall": estimate(complete) if complete else None,
    }
