"""What a simulation returns and writes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from umbel.exchange.outcome import Outcome
from umbel.files import atomic
from umbel.reporting.render import MAP_FILE, report
from umbel.spreadsheet import write_table

PREDICTIONS_FILE = "predictions.csv"


@dataclass(frozen=True, eq=False)
class Result:
    record: Mapping[str, Any]  # The contents of `result.json`.
    predictions: Mapping[str, np.ndarray] = field(repr=False)  # The columns of `predictions.csv`.
    outcome: Outcome = field(repr=False)

    @property
    def accuracy_at_sites(self) -> float | None:
        """Each site labels its own test nodes, from its own subgraph and the model."""
        return self.record["accuracy_at_sites"]

    @property
    def accuracy_full_graph(self) -> float | None:
        """The paper's score: the model on the complete graph, using no labels there."""
        return self.record["accuracy_full_graph"]

    def write(self, folder: Path, node_map: Mapping[str, Any] | None = None) -> None:
        write_table(folder / PREDICTIONS_FILE, self.predictions)
        with atomic(folder / MAP_FILE) as scratch:
            scratch.write_text(json.dumps(node_map), "utf-8")
        self.outcome.write(folder, self.record)
        report(folder)

    def __str__(self) -> str:
        """The methods side by side. It is plain text, so that a Flower log can show it too."""
        record, settings = self.record, self.record["settings"]
        data, seconds = record["data"], record["seconds"]
        width = max(len(method["name"]) for method in record["methods"])
        lines = [
            f"{data['name']}: {data['nodes']:,} nodes and {len(data['classes'])} classes, "
            f"over {settings['sites']} sites ({settings['partition']}, seed {settings['seed']})",
            "",
            f"{'':{width}}  {'at sites':^29}  {'full graph':^18}".rstrip(),
            f"{'':{width}}  accuracy  macro-F1  cal.error  accuracy  macro-F1",
        ]
        for method in record["methods"]:
            cells = (_percent(method[key]).rjust(size) for key, size in COLUMNS.items())
            lines.append("  ".join([method["name"].ljust(width), *cells]))
        lines += [
            "",
            f"{record['upload_bytes']:,} bytes uploaded by {len(record['took_part'])} sites; "
            f"{seconds['compute']:.3f} s of compute, {seconds['total']:.1f} s in all.",
        ]
        if settings["partition"] == "dirichlet" and not settings["unseen"]:
            lines.append("This partition is drawn from test labels too, which flatters scores. See --unseen.")
        return "\n".join(lines)


COLUMNS = {
    "accuracy_at_sites": 8,
    "macro_f1_at_sites": 8,
    "calibration_error_at_sites": 9,
    "accuracy_full_graph": 8,
    "macro_f1_full_graph": 8,
}


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"
