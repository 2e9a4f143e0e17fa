"""A grid file, and the runs that it asks for."""

import json
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from umbel.baselines.learners import Learner, LearnerName, find_learner
from umbel.errors import SettingsError
from umbel.files import parse_toml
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
    learner: Learner | None  # What learns with no federation, at each site alone
    pooled: bool  # or on all their data.
    tune: Measure | None  # The measure that picks one of the runs that differ only in
    candidate: str  # these values.

    def __str__(self) -> str:
        parts = [self.graph, self.method, self.variant, self.candidate, f"seed {self.settings.seed}"]
        return ", ".join(filter(None, parts))


class Scope(Options):
    """What a method's table may hold besides settings."""

    graphs: Graphs | None = None
    seeds: Seeds | None = None
    alone: bool | LearnerName = False
    pooled: bool | LearnerName = False
    tune: Literal["validation_accuracy", "validation_auc"] | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.alone and self.pooled:
            raise ValueError("A method works alone or on the pooled data, not both.")
        return self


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
    def read(cls, path: str | PathLike[str]) -> BenchmarkGrid:
        try:
            return cls.parse(parse_toml(Path(path).expanduser().read_text("utf-8-sig")))
        except (SettingsError, ValueError) as error:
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
        own = _flat(own)
        for picked, options in _combinations(_flat(self.settings) | own):
            tuned = own.keys() & picked.keys() if scope.tune else set()
            variant, candidate = _label(picked, picked.keys() - tuned), _label(picked, tuned)
            learner = None
            if named := scope.alone or scope.pooled:
                learner = find_learner("umbel" if named is True else named, options.pop("params", ""))
            for key in options.keys() & SET_BY_THE_GRID:
                raise SettingsError(f"A grid cannot set '{key}'. {SET_BY_THE_GRID[key]}")
            if self.clock == "cpu" and options.get("engine") == "flower":
                raise SettingsError("clock = 'cpu' counts only this process, and Flower starts others.")
            for graph, seed in product(scope.graphs or self.graphs, scope.seeds or self.seeds):
                given = _located({**options, "data": graph, "seed": seed, "compare": False}, folder)
                settings = checked(Settings.parse(given))
                yield Run(name, variant, graph, settings, learner, bool(scope.pooled), scope.tune, candidate)


def _flat(table: Mapping[str, Any]) -> dict[str, Any]:
    """Settings by their Python names. A table of params is opened up, so that each can be varied."""
    flat = {key.replace("-", "_"): value for key, value in table.items()}
    params = flat.pop("params") if isinstance(flat.get("params"), dict) else {}
    return flat | {PARAM + key: value for key, value in params.items()}


def _combinations(table: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each way to pick one value from every list: those values, and all the settings."""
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
        yield picked, options


def _label(picked: Mapping[str, Any], keys: Set[str]) -> str:
    return ", ".join(f"{key.removeprefix(PARAM)}={value}" for key, value in picked.items() if key in keys)


def _located(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    for key in ("data", "partition", "strategy", "nodes", "edges"):
        if isinstance(value := options.get(key), str):
            file = split_spec(value)[0] if key == "strategy" else value
            if (folder / file).exists() and (key != "strategy" or file.endswith(".py")):
                options[key] = str(folder.absolute() / value)
    return options
