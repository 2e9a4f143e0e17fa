"""Simulated sites as files in a scratch folder, so that each Flower client loads only its own part."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy import sparse

from umbel.exchange.outbox import Outbox
from umbel.exchange.privacy.keys import Keys
from umbel.exchange.site import Site
from umbel.files import write_json
from umbel.graph import FeatureSpace, Graph, Matrix
from umbel.graph.encoding import Words
from umbel.readout.prediction import Prediction
from umbel.settings import Method
from umbel.simulation.faults import Attack
from umbel.simulation.scenario import Scenario, simulated_policy

PLAN = "plan.json"
CSR = ("data", "indices", "indptr")


def stage(scenario: Scenario, folder: Path) -> None:
    """Write each site's part, and a plan for the server. Node ids and text stay behind."""
    parts = {}
    for number, site in enumerate(scenario.sites()):
        graph, parts[site.name] = site.graph, str(_part(folder, number))
        arrays = {"labels": graph.labels, "split": graph.split}
        matrices = {"features": graph.features, "adjacency": graph.adjacency}
        if graph.verdicts is not None:
            arrays["verdicts"] = graph.verdicts
        if words := graph.words:
            matrices["words"], arrays["slots"], arrays["signs"] = words.counts, words.slots, words.signs
        for name, matrix in matrices.items():
            arrays |= (
                {name: matrix}
                if isinstance(matrix, np.ndarray)
                else {name + k: getattr(matrix, k) for k in CSR}
            )
        facts = {
            "site": site.name,
            "classes": graph.classes,
            "space": asdict(graph.space),
            "as_stored": graph.as_stored,
            "min_class_count": site.policy.min_class_count,
            "keys": site.keys and asdict(site.keys),
            "attack": asdict(site.tamper) if isinstance(site.tamper, Attack) else None,
        }
        _save(_part(folder, number), arrays, facts)
    plan = {"method": scenario.settings.method.model_dump(), "parts": parts, "quorum": scenario.quorum}
    write_json(folder / PLAN, plan)


def read_plan(folder: Path) -> tuple[Method, dict[str, str], int]:
    """The method, each site's part, and the quorum."""
    plan = json.loads((folder / PLAN).read_text("utf-8"))
    return Method.parse(plan["method"]), plan["parts"], plan["quorum"]


def load_site(part: Path) -> Site:
    arrays, facts = _load(part)
    nodes = len(arrays["labels"])
    space = FeatureSpace(**facts["space"] | {"columns": tuple(map(tuple, facts["space"]["columns"]))})

    def matrix(name: str, width: int) -> Matrix:
        if name in arrays:
            return arrays[name]
        return sparse.csr_array(tuple(arrays[name + key] for key in CSR), shape=(nodes, width))

    words = None
    if (slots := arrays.get("slots")) is not None:
        words = Words(matrix("words", len(slots)), slots, arrays["signs"], np.full(len(slots), "", object))
    graph = Graph(
        matrix("features", space.width),
        matrix("adjacency", nodes),
        arrays["labels"],
        tuple(facts["classes"]),
        arrays["split"],
        np.arange(nodes),
        space,
        as_stored=facts["as_stored"],
        verdicts=arrays.get("verdicts"),
        words=words,
    )
    keys, attack = facts["keys"] and Keys(**facts["keys"]), facts["attack"] and Attack(**facts["attack"])
    return Site(
        facts["site"],
        graph,
        simulated_policy(facts["min_class_count"]),
        keys,
        tamper=attack,
        outbox=Outbox(part.with_suffix(".sent")),
    )


def save_prediction(part: Path, prediction: Prediction) -> None:
    arrays = {"winners": prediction.winners, "confidence": prediction.confidence}
    _save(part.with_suffix(".prediction"), arrays, {"classes": prediction.classes})


def load_memory(part: Path) -> dict[str, np.ndarray]:
    return _load(file)[0] if (file := part.with_suffix(".memory")).exists() else {}


def save_memory(part: Path, memory: dict[str, np.ndarray]) -> None:
    _save(part.with_suffix(".memory"), memory, {})


def gather_predictions(scenario: Scenario, folder: Path) -> dict[str, Prediction]:
    predictions = {}
    for number, (site, nodes) in enumerate(scenario.parts.items()):
        arrays, facts = _load(_part(folder, number).with_suffix(".prediction"))
        predictions[site] = Prediction(
            scenario.graph.ids[nodes], tuple(facts["classes"]), arrays["winners"], arrays["confidence"]
        )
    return predictions


def _part(folder: Path, number: int) -> Path:
    return folder / f"{number}.part"


def _save(path: Path, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> None:
    save_file(
        {name: np.require(a, requirements="C") for name, a in arrays.items()},
        path,
        {"facts": json.dumps(facts)},
    )


def _load(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, json.loads(file.metadata()["facts"])  # noqa: SIM118
