"""The page and the picture of a benchmark."""

from collections.abc import Sequence
from math import log10

from umbel.reporting.cells import Cell, Table
from umbel.reporting.figures import MISSING, percent
from umbel.reporting.page import Record, page
from umbel.reporting.tables import COSTS, INTERVALS, failure_table, label, measure_tables, title_of
from umbel.reporting.templating import render

LOWER_IS_BETTER = (*COSTS, "rounds", "calibration_error_at_sites", "calibration_error_full_graph")


def benchmark_page(record: Record) -> str:
    grid = record["grid"]
    return page(
        "benchmark",
        grid["title"],
        {**record, "settings": grid["settings"] | grid["methods"]},
        runs=len(record["runs"]),
        graphs=len(record["graphs"]),
        intervals=INTERVALS,
        overview=Table(*_overview(record)),
        measures=[(title, Table(header, rows)) for title, header, rows in measure_tables(record)],
        failures=Table(*failure_table(record)[1:], words=(0, 1, 3)),
    )


def frontier_picture(record: Record) -> str:
    header, rows = _overview(record)
    longest = max(len(name.text) + len(name.note) for name, *_ in rows)
    return render("frontier.svg", overview=Table(header, rows), longest=longest)


def _overview(record: Record) -> tuple[list[str], list[list[Cell]]]:
    """Every method's mean of the first score that the grid shows, and of its costs."""
    measure = next((m for m in record["grid"]["show"] if m not in LOWER_IS_BETTER), "accuracy_at_sites")

    def mean(row: Record, name: str) -> float | None:
        return (row["measures"][name]["overall"] or {}).get("mean")

    ranked = sorted(record["summary"], key=lambda row: -(mean(row, measure) or 0))
    rows = [
        [Cell(label(row)), Cell(percent(overall["mean"]), note=_margin(overall), bar=overall["mean"])]
        if (overall := row["measures"][measure]["overall"])
        else [Cell(label(row), note="(no score on some graph)"), Cell(MISSING)]
        for row in ranked
    ]
    for cost in ("seconds", "traffic"):
        values = [mean(row, cost) for row in ranked]
        for cells, value, bar in zip(rows, values, _log_shares(values), strict=True):
            cells.append(Cell(MISSING if value is None else COSTS[cost](value), bar=bar))
    return ["method", *(title_of(name, record) for name in (measure, "seconds", "traffic"))], rows


def _margin(figure: Record) -> str:
    return "" if figure["margin"] is None else f"±{percent(figure['margin'])}"


def _log_shares(values: Sequence[float | None]) -> list[float | None]:
    """The scale starts a factor of ten below the least value."""
    powers = [log10(value) for value in values if value]
    return [(log10(v) - min(powers) + 1) / (max(powers) - min(powers) + 1) if v else None for v in values]
