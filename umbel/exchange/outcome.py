"""What the coordinator has when an exchange is over."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from umbel.exchange import codec
from umbel.exchange.upload import Model
from umbel.files import write_json

MODEL_FILE = "global.model"
RESULT_FILE = "result.json"


@dataclass(frozen=True)
class Outcome:
    model: Model
    left_out: Mapping[str, str]  # The reason, by site.
    flagged: list[str]  # Sites that disagree sharply with their peers.
    upload_bytes_by_site: Mapping[str, int]
    download_bytes: int
    tested: int  # Totals over the sites that reported a tally.
    correct: int
    seconds: Mapping[str, float]
    rounds: int = 1

    @property
    def record(self) -> dict[str, Any]:
        """This outcome's part of `result.json`."""
        return {
            "accuracy_at_sites": self.correct / self.tested if self.tested else None,
            "accuracy_full_graph": None,
            "upload_bytes": sum(self.upload_bytes_by_site.values()),
            "llm_calls": 0,
            "took_part": list(self.model.sites),
            **{field.name: getattr(self, field.name) for field in fields(self)[1:]},
        }

    def write(self, folder: Path, record: Mapping[str, Any]) -> None:
        """Save the model, and then `record` as the result, whose presence shows that the run finished."""
        codec.write(folder / MODEL_FILE, self.model)
        write_json(folder / RESULT_FILE, record)

    @classmethod
    def read(cls, folder: Path) -> "Outcome":
        record = json.loads((folder / RESULT_FILE).read_text("utf-8"))
        model = codec.decode(codec.read_bytes(folder / MODEL_FILE), Model)
        return cls(model, *(record[field.name] for field in fields(cls)[1:]))
