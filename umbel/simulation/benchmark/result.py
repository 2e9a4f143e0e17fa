"""What a benchmark returns and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from umbel.exchange.result import RESULT_FILE
from umbel.files import atomic, write_json
from umbel.reporting import report
from umbel.reporting.benchmark import frontier_picture
from umbel.reporting.tables import markdown_tables
from umbel.simulation.benchmark.summary import MEASURES
from umbel.spreadsheet import write_table

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Benchmark:
    record: Mapping[str, Any] = field(repr=False)  # The contents of `result.json`.

    @property
    def runs(self) -> list[dict[str, Any]]:
        """A row for each run; `pandas.DataFrame` takes them as they are."""
        return self.record["runs"]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [run for run in self.runs if "failure" in run]

    @property
    def summary(self) -> list[dict[str, Any]]:
        """A row for each method, variant, graph and measure: the mean, its 95% margin, and how many seeds."""
        return [
            {"method": row["method"], "variant": row["variant"], "graph": graph, "measure": name, **figure}
            for row in self.record["summary"]
            for name, measure in row["measures"].items()
            for graph, figure in [*measure["graphs"].items(), ("(mean)", measure["overall"])]
            if figure
        ]

    def write(self, folder: Path) -> None:
        names = ("method", "variant", "graph")
        write_table(
            folder / "runs.csv",
            _columns(self.runs, (*names, "seed", "tuned", *MEASURES, "left_out", "failure")),
        )
        write_table(
            folder / "summary.csv", _columns(self.summary, (*names, "measure", "mean", "margin", "seeds"))
        )
        for name, text in ("summary.md", f"{self}\n"), ("frontier.svg", frontier_picture(self.record)):
            with atomic(folder / name) as scratch:
                scratch.write_text(text, "utf-8")
        write_json(folder / RESULT_FILE, self.record)
        report(folder)

    def __str__(self) -> str:
        return markdown_tables(self.record)


def _columns(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, np.ndarray]:
    return {name: np.array([row.get(name) for row in rows], object) for name in names}
