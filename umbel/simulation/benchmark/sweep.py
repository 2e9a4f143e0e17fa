"""Run a grid, resuming what an earlier call finished."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from umbel.errors import describe
from umbel.files import File, as_path, check_writable
from umbel.provenance import versions
from umbel.simulation.benchmark.bench import Bench
from umbel.simulation.benchmark.grid import BenchmarkGrid, Run
from umbel.simulation.benchmark.journal import Journal
from umbel.simulation.benchmark.result import FORMAT, Benchmark
from umbel.simulation.benchmark.summary import summarize_runs
from umbel.simulation.benchmark.tuning import best_candidates
from umbel.stopwatch import Stopwatch

log = logging.getLogger(__name__)


def benchmark(
    grid: File | Mapping[str, Any],
    out: File | None = None,
    *,
    fresh: bool = False,
    progress: Callable[[int, int, Run], None] | None = None,
) -> Benchmark:
    """Run every simulation of a grid, given as a TOML file or as a dict of the same shape.

    Runs that `out` already holds are reused, unless `fresh` is set. A run that fails is listed in
    the result's `failures`, and the others go on. `progress` is told the number finished, the total,
    and the run that is about to start.
    """
    stopwatch, folder = Stopwatch(), as_path(out, "out") if out else None
    if isinstance(grid, Mapping):
        plan, home = BenchmarkGrid.parse(grid), Path()
    else:
        plan, home = BenchmarkGrid.read(file := as_path(grid, "grid")), file.parent
    runs = plan.runs(home)
    if folder:
        check_writable(folder)
    bench, journal, measured, reused = Bench(plan.clock), Journal(folder, fresh=fresh), {}, 0
    for finished, (position, run) in enumerate(
        sorted(enumerate(runs), key=lambda item: Bench.order(item[1]))
    ):
        if progress:
            progress(finished, len(runs), run)
        try:
            if (key := bench.key(run)) in journal.done:
                reused += 1
            else:
                journal.add(key, str(run), bench.measure(run))
            measured[position] = journal.done[key]
        except Exception as error:  # One plug-in's bug must not cost the other methods their results.
            measured[position] = {"failure": describe(error)}
            log.debug("%s failed.", run, exc_info=True)
    rows = best_candidates([(run, measured[position]) for position, run in enumerate(runs)])
    graphs = list(dict.fromkeys([*plan.graphs, *(run.graph for run in runs)]))
    result = Benchmark(
        {
            "format": FORMAT,
            "command": "benchmark",
            "grid": plan.model_dump(mode="json"),
            "graphs": graphs,
            "versions": versions(),
            "seconds": {"total": stopwatch.total},
            "planned": len(runs),
            "reused": reused,
            "summary": summarize_runs(rows, graphs),
            "runs": rows,
        }
    )
    if folder:
        result.write(folder)
    return result
