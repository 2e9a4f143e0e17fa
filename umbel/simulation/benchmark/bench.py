"""Carry out one run after another, loading each graph and drawing each partition only once."""

import hashlib
import inspect
import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from umbel.about import PACKAGE
from umbel.datasets import DataOptions, read
from umbel.errors import DataError
from umbel.graph import Graph
from umbel.progress import step
from umbel.provenance import data_hash
from umbel.settings import Method, Settings
from umbel.simulation.benchmark.grid import Run
from umbel.simulation.scenario import Scenario
from umbel.simulation.scoring import score
from umbel.simulation.simulate import engine_for, run_scenario
from umbel.simulation.unfederated import label_alone, label_pooled
from umbel.stopwatch import Stopwatch
from umbel.strategies import find_rule

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
PROTECTION = {"masked", "epsilon", "classes", "round"}  # Drawing a scenario fills these in.
PER_RUN = (Method.model_fields.keys() - PROTECTION) | {"engine", "preset", "quorum", "deadline"}


class Bench:
    """Holds one graph and one scenario. Give it runs in the order of `Bench.order`."""

    def __init__(self, clock: str) -> None:
        self._clock = clock
        self._code = _digest(sorted(PACKAGE.rglob("*.py")))
        self._unreadable: dict[str, str] = {}
        self._loaded: tuple[str, Graph, str] | None = None
        self._drawn: tuple[str, Scenario] | None = None

    @staticmethod
    def order(run: Run) -> tuple[str, str]:
        """What decides the graph, and what decides the sites."""
        settings = run.settings
        graph = settings.model_dump_json(include={"data", *DataOptions.model_fields})
        return graph, settings.model_dump_json(exclude=PER_RUN)

    def key(self, run: Run) -> str:
        """Changes with the settings, the data, a partition file, a plug-in's source and our own."""
        settings, data = run.settings.model_dump(mode="json"), self._load(run)[1]
        files = _digest([Path(run.settings.partition or ""), *_sources(run.settings)])
        facts = [settings, run.pooled, repr(run.learner), data, self._clock, self._code, files]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]

    def measure(self, run: Run) -> dict[str, Any]:
        scenario, stopwatch = self._draw(run), Stopwatch(CLOCKS[self._clock])
        if run.learner:
            with stopwatch("learn"), step(f"Fitting {run.method}"):
                labelling = (label_pooled if run.pooled else label_alone)(scenario, run.learner)
            scores = score(scenario, labelling, labelling if run.pooled else None)
            return scores | {"seconds": stopwatch.seconds["learn"], "rounds": 0} | _traffic(0, 0, run.pooled)
        record = run_scenario(scenario, engine_for(scenario.settings), stopwatch).record
        seconds = record["seconds"]
        return {
            **{name: value for name, value in record["methods"][0].items() if name != "name"},
            "seconds": seconds["exchange"] + seconds.get("readout", 0),
            **_traffic(record["upload_bytes"], record["download_bytes"], len(scenario.parts) == 1),
            "rounds": record["rounds"],
            "left_out": len(record["left_out"]),
        }

    def _load(self, run: Run) -> tuple[Graph, str]:
        key = self.order(run)[0]
        if key in self._unreadable:
            raise DataError(self._unreadable[key])
        if not self._loaded or self._loaded[0] != key:
            self._loaded = self._drawn = None  # Free the last graph before the next is read.
            try:
                with step(f"Reading {run.graph}"):
                    graph = read(run.settings.data, DataOptions.split(dict(run.settings))[0])
            except DataError as error:  # Or each of the graph's runs would wait for the same failed download.
                self._unreadable[key] = str(error)
                raise
            self._loaded = key, graph, data_hash(graph)
        return self._loaded[1:]

    def _draw(self, run: Run) -> Scenario:
        key = self.order(run)[1]
        if not self._drawn or self._drawn[0] != key:
            with step(f"Dealing {run.graph} out to sites"):
                self._drawn = key, Scenario.draw(self._load(run)[0], run.settings)
            for _ in self._drawn[1].sites():  # Cut the subgraphs now, or the first method would pay for it.
                pass
        return self._drawn[1].under(**run.settings.model_dump(include=PER_RUN))


def _traffic(up: int, down: int, pooled: bool) -> dict[str, int]:
    """The real cost of pooling is moving the data, which is not counted here."""
    return {} if pooled else {"traffic": up + down, "upload_bytes": up}


def _sources(settings: Settings) -> list[Path]:
    """The files that define a plug-in and those of its ancestors that are not umbel's."""
    ancestors = type(find_rule(settings.method)).__mro__[:-1]
    return [Path(inspect.getfile(kind)) for kind in ancestors if not kind.__module__.startswith("umbel.")]


def _digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths if path.is_file())).hexdigest()
