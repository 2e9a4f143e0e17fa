"""A grid file, and the runs that it asks for."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt

from umbel.errors import SettingsError
from umbel.options import Options
from umbel.plugins import split_spec
from umbel.settings import Settings
from umbel.simulation.benchmark.measures import Measure
from umbel.simulation.simulate import checked

PARAM = "params."
SET_BY_THE_GRID = {
    "data": "List graphs under 'graphs'.",
    "seed": "List seeds under 'seeds'.",
    "out": "Use --out.",
}


def _once_each(items: list[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


Graphs = Annotated[list[str], Field(min_length=1), AfterValidator(_once_each)]
Seeds = Annotated[list[NonNegativeInt], Field(min_length=1), AfterValidator(_once_each)]


@dataclass(frozen=True)
class Run:
    method: str
    variant: str  # The values of the settings that the grid varies, as in "sites=5, beta=0.1".
    graph: str
    settings: Settings
    alone: bool

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.graph, self.method, self.variant, f"seed {self.settings.seed}"]))


class Scope(Options):
    """What a method's table may hold besides settings."""

    graphs: Graphs | None = None
    seeds: Seeds | None = None
    alone: bool = False


class BenchmarkGrid(Options):
    title: str = "Benchmark"
    graphs: Graphs
    seeds: Seeds = Field([42, 0, 1, 2027, 2077])
    show: list[Measure] = Field(
        ["accuracy_at_sites", "accuracy_full_graph", "seconds", "traffic"], min_length=1
    )
    clock: Literal["wall", "cpu"] = "wall"  # CPU time changes less with what else the machine is doing.
    settings: dict[str, Any] = Field({})
    methods: dict[str, dict[str, Any]] = Field({"default": {}}, min_length=1)
    quoted: dict[Measure, dict[str, dict[str, float]]] = Field({})  # Published figures, by source and graph.

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "BenchmarkGrid":
        try:
            return cls.parse(tomllib.loads(Path(path).expanduser().read_text("utf-8-sig")))
        except (SettingsError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise SettingsError(f"{path}: {error}") from None

    def runs(self, folder: Path) -> list[Run]:
        """Every run, checked before any starts. Files are looked for in `folder` first."""
        runs: list[Run] = []
        for name, table in self.methods.items():
            try:
                runs += self._runs_of(name, table, folder)
            except SettingsError as error:
                raise SettingsError(f"The method '{name}': {error}") from None
        return runs

    def _runs_of(self, name: str, table: Mapping[str, Any], folder: Path) -> Iterator[Run]:
        scope, own = Scope.split(table)
        for variant, options in _combinations(_flat(self.settings) | _flat(own)):
            for key in options.keys() & SET_BY_THE_GRID:
                raise SettingsError(f"A grid cannot set '{key}'. {SET_BY_THE_GRID[key]}")
            if self.clock == "cpu" and options.get("engine") == "flower":
                raise SettingsError("clock = 'cpu' counts only this process, and Flower starts others.")
            for graph, seed in product(scope.graphs or self.graphs, scope.seeds or self.seeds):
                given = _located({**options, "data": graph, "seed": seed, "compare": False}, folder)
                yield Run(name, variant, graph, checked(Settings.parse(given)), scope.alone)


def _flat(table: Mapping[str, Any]) -> dict[str, Any]:
    """Settings by their Python names. A table of params is opened up, so that each can be varied."""
    flat = {key.replace("-", "_"): value for key, value in table.items()}
    params = flat.pop("params") if isinstance(flat.get("params"), dict) else {}
    return flat | {PARAM + key: value for key, value in params.items()}


def _combinations(table: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each way to pick one value from every list, with its label."""
    axes = {key: values for key, values in table.items() if isinstance(values, list)}
    for key, values in axes.items():
        if not values or any(values.count(value) > 1 for value in values):
            raise SettingsError(f"The list for '{key}' is empty, or repeats a value.")
    for choice in product(*axes.values()):
        picked = dict(zip(axes, choice, strict=True))
        options = {**table, **picked}
        params = [
            f"{k.removeprefix(PARAM)}={json.dumps(options.pop(k))}" for k in table if k.startswith(PARAM)
        ]
        if params:
            options["params"] = ", ".join(filter(None, [options.get("params"), *params]))
        yield ", ".join(f"{key.removeprefix(PARAM)}={value}" for key, value in picked.items()), options


def _located(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    for key in ("data", "partition", "strategy", "nodes", "edges"):
        if isinstance(value := options.get(key), str):
            file = split_spec(value)[0] if key == "strategy" else value
            if (folder / file).exists() and (key != "strategy" or file.endswith(".py")):
                options[key] = str(folder.absolute() / value)
    return options
