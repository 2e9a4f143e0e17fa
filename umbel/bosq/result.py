"""What `explain` returns, and the files that it writes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from umbel.datasets.arrays import write_npz
from umbel.files import atomic, write_json
from umbel.graph import Graph
from umbel.reporting import report
from umbel.spreadsheet import write_table

FORMAT = 1
PREDICTIONS, CHOSEN, ENRICHED, SUGGESTED, RESULT = FILES = (
    "predictions.csv",
    "chosen.jsonl",
    "enriched.npz",
    "to_label.csv",
    "result.json",
)


@dataclass(frozen=True, eq=False)
class Explained:
    result: Mapping[str, Any]  # Scores, cost, seconds and settings: the content of result.json.
    predictions: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)  # By column.
    chosen: list[dict[str, Any]] = field(default_factory=list, repr=False)  # Best score first.
    enriched: Graph | None = None
    suggested: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)  # By column, best first.

    def save(self, folder: Path | str) -> None:
        folder = Path(folder).expanduser()
        write_table(folder / PREDICTIONS, self.predictions)
        with atomic(folder / CHOSEN) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(line, allow_nan=False) + "\n" for line in self.chosen)
        if self.enriched:
            write_npz(folder / ENRICHED, self.enriched)
        else:  # An earlier run's would pass for this one's.
            (folder / ENRICHED).unlink(missing_ok=True)
        if self.suggested:
            write_table(folder / SUGGESTED, self.suggested)
        write_json(folder / RESULT, self.result)
        report(folder)
