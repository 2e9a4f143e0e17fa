"""What a run leaves, whether it was simulated or deployed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from umbel.exchange.upload import Model
from umbel.files import File, as_path, write_json
from umbel.reporting.terminal import run_text
from umbel.spreadsheet import write_table

SITE_MODEL_FILE = "site.model"
MODEL_FILE = "global.model"
PREDICTIONS_FILE = "predictions.csv"
RESULT_FILE = "result.json"


@dataclass(frozen=True, eq=False)
class Result:
    """Print it for the scores. Only a simulation has `predictions`: real sites keep theirs."""

    record: Mapping[str, Any]  # The contents of `result.json`.
    model: Model = field(repr=False)
    predictions: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)  # By column.

    @property
    def accuracy_at_sites(self) -> float | None:
        """Each site labels its own test nodes, from its own subgraph and the model."""
        return self.record["accuracy_at_sites"]

    @property
    def accuracy_full_graph(self) -> float | None:
        """The paper's score: the model on the complete graph, using no labels there."""
        return self.record["accuracy_full_graph"]

    def write(self, folder: File) -> None:
        """The record is written last, so its presence shows that the run finished."""
        folder = as_path(folder, "folder")
        if self.predictions:
            write_table(folder / PREDICTIONS_FILE, self.predictions)
        self.model.write(folder / MODEL_FILE)
        write_json(folder / RESULT_FILE, self.record)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The record and the model, without the predictions."""
        return cls(json.loads((folder / RESULT_FILE).read_text("utf-8")), Model.read(folder / MODEL_FILE))

    def __str__(self) -> str:
        return run_text(self.record)
