"""What an editor and a type checker are told agrees with what runs."""

import ast
import inspect
import sys
from importlib import import_module
from pathlib import Path
from types import NoneType
from typing import Literal, get_args, get_origin, get_type_hints

import mypy.api
import pytest

import umbel

ROOT = Path(__file__).parents[1]
# Each function that takes `**options`, the model that checks them, and the model's fields that it does not take.
OPTIONS = {
    "load": ("umbel.datasets.options:DataOptions", set()),
    "summarize": ("umbel.exchange.by_file.options:SummarizeOptions", set()),
    "aggregate": ("umbel.exchange.by_file.options:AggregateOptions", set()),
    "predict": ("umbel.exchange.by_file.options:PredictOptions", set()),
    "simulate": ("umbel.simulation.options:SimulateOptions", {"data", "members"}),
    "explain": ("umbel.bosq.options:ExplainOptions", set()),
    "Spear": ("umbel.flower.spear:SpearOptions", set()),
    "site_app": ("umbel.flower.site_app:SiteOptions", set()),
}
SCRIPT = """
import numpy as np
import umbel

class Median(umbel.Rule):
    def combine(self, prototypes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.asarray(np.median(prototypes, axis=0))

uploads: list[umbel.Upload] = [umbel.summarize(site, hops=1) for site in ("north", "south")]
model = umbel.Model.from_bytes(umbel.aggregate(uploads, strategy=Median).to_bytes())
prediction: umbel.Prediction = umbel.predict(model, "north", readout="cosine")
result: umbel.Result = umbel.simulate("all", strategy=Median, compare=False)
"""
MISTAKES = [
    'umbel.simulate("cora", site=3)',
    'umbel.summarize("north", hops="two")',
    'umbel.predict(model, "north", readout="cosin")',
    "umbel.aggregate(uploads, strategy=int)",
    'umbel.simulat("cora")',
]


def plain_values(kind):
    """The plain types and literal values that an annotation allows, alone or as a sequence's items."""
    if get_origin(kind) is Literal:
        return set(get_args(kind))
    if kind in (bool, int, float, str, NoneType):
        return {kind}
    return {value for part in get_args(kind) for value in plain_values(part)}


@pytest.mark.parametrize("name", OPTIONS)
def test_keywords_mirror_the_settings(name):
    function, (path, absent) = getattr(umbel, name), OPTIONS[name]
    fields = getattr(import_module(path.split(":")[0]), path.split(":")[1]).model_fields
    (keywords,) = get_args(inspect.signature(function).parameters["options"].annotation)
    hints = get_type_hints(keywords)
    assert hints.keys() == fields.keys() - absent
    for option, hint in hints.items():
        checked, shown = plain_values(fields[option].annotation), plain_values(hint)
        assert checked <= shown <= checked | {str}, option  # A list may also be text with commas.


def test_the_names_that_checkers_see_are_those_that_run():
    imports = [
        node for node in ast.walk(ast.parse(inspect.getsource(umbel))) if isinstance(node, ast.ImportFrom)
    ]
    assert {n.asname: node.module for node in imports for n in node.names if n.asname} == umbel._HOMES
    assert [name for name in umbel.__all__ if not getattr(umbel, name).__doc__] == []


def test_a_users_script_runs_and_passes_mypy_which_catches_each_mistake(organisations, monkeypatch):
    exec(SCRIPT, {"__name__": "__main__"})
    Path("script.py").write_text(SCRIPT + "\n".join(MISTAKES))
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    settings = ["--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache"]
    printed, *_ = mypy.api.run(
        [*map(str, settings), "--python-executable", sys.executable, "--follow-imports=silent", "script.py"]
    )
    lines = {int(line.split(":")[1]) for line in printed.splitlines() if ": error:" in line}
    assert lines == {SCRIPT.count("\n") + 1 + number for number in range(len(MISTAKES))}, printed
