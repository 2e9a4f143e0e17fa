"""Federated against alone, in words."""

from collections.abc import Mapping
from typing import Any

from umbel.reporting.cells import Cell
from umbel.reporting.figures import MISSING, counted, percent, points

Gain = Mapping[str, Any]
MEASURES = {"accuracy": "accuracy", "auc": "AUC"}


def answer(record: Mapping[str, Any]) -> str:
    """A simulation's result in one sentence."""
    if gain := record.get("gain"):
        bare = any(not site["labels"] for site in record["sites"])
        subject = f"On {counted(gain['test_nodes'], 'test node')}{' at the sites that have labels' * bare}"
        return f"{subject}, {comparison(gain)}"
    for where, key in ("at the sites", "accuracy_at_sites"), ("on the full graph", "accuracy_full_graph"):
        if record[key] is not None:
            return f"Accuracy is {percent(record[key])}% {where}."
    return "There are no test labels to score."


def comparison(gain: Gain) -> str:
    difference, federated, alone = gain["federated"] - gain["alone"], gain["federated"], gain["alone"]
    verdict = {
        "good": f"a gain of {percent(difference)} points",
        "bad": f"a loss of {percent(-difference)} points",
        "": "no clear difference",
    }[_direction(gain)]
    scores = f"{MEASURES[gain['measure']]} is {percent(federated)}% federated and {percent(alone)}% alone"
    return f"{scores}: {verdict} (95% interval {_interval(gain)})."


def gain_cell(gain: Gain | None) -> Cell:
    if not gain:
        return Cell(MISSING)
    return Cell(points(gain["federated"] - gain["alone"]), _direction(gain), f"({_interval(gain)})")


def _direction(gain: Gain) -> str:
    return "good" if gain["low"] > 0 else "bad" if gain["high"] < 0 else ""


def _interval(gain: Gain) -> str:
    return f"{points(gain['low'])} to {points(gain['high'])}"
