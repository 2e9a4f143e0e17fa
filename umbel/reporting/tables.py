"""A benchmark's tables, for the page and as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from umbel.reporting.figures import MISSING, duration, percent, size

Record = Mapping[str, Any]
Rows = list[list[str]]
TITLES = {
    "accuracy_at_sites": "Accuracy at sites, %",
    "accuracy_full_graph": "Accuracy on the full graph, %",
    "macro_f1_at_sites": "Macro-F1 at sites, %",
    "macro_f1_full_graph": "Macro-F1 on the full graph, %",
    "calibration_error_at_sites": "Calibration error at sites, %",
    "calibration_error_full_graph": "Calibration error on the full graph, %",
    "auc_at_sites": "AUC at sites, %",
    "auc_full_graph": "AUC on the full graph, %",
    "average_precision_at_sites": "Average precision at sites, %",
    "average_precision_full_graph": "Average precision on the full graph, %",
    "validation_auc": "AUC on validation labels, %",
    "validation_accuracy": "Accuracy on validation labels, %",
    "seconds": "Time to label every node",
    "traffic": "Traffic, both ways",
    "upload_bytes": "Uploads",
    "rounds": "Rounds",
}
COSTS = {"seconds": duration, "traffic": size, "upload_bytes": size}
INTERVALS = "Means over seeds. ± is half of a 95% Student interval, and needs two seeds or more."
MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def title_of(measure: str, record: Record) -> str:
    cpu = measure == "seconds" and record["grid"]["clock"] == "cpu"
    return "CPU time to label every node" if cpu else TITLES[measure]


def label(row: Record) -> str:
    return ", ".join(filter(None, [row["method"], row["variant"]]))


def measure_tables(record: Record) -> Iterator[tuple[str, list[str], Rows]]:
    """The title, header and rows for each measure that the grid shows."""
    graphs, overall = record["graphs"], len(record["graphs"]) > 1
    for name in record["grid"]["show"]:
        rows = []
        for row in record["summary"]:
            measure = row["measures"][name]
            figures = [measure["graphs"].get(graph) for graph in graphs] + [measure["overall"]] * overall
            if seeds := sorted({figure["seeds"] for figure in figures if figure}):
                counts = "–".join(map(str, sorted({seeds[0], seeds[-1]})))
                rows.append([label(row), *(_cell(figure, name) for figure in figures), counts])
        for source, quoted in record["grid"]["quoted"].get(name, {}).items():
            cells = [f"{quoted[graph]:g}" if graph in quoted else MISSING for graph in graphs]
            rows.append([f"{source} (quoted)", *cells, *[MISSING] * (1 + overall)])
        if rows:
            yield title_of(name, record), ["", *graphs, *["mean"] * overall, "seeds"], rows


def failure_table(record: Record) -> tuple[str, list[str], Rows]:
    failed = [run for run in record["runs"] if "failure" in run]
    rows = [[label(run), run["graph"], str(run["seed"]), run["failure"]] for run in failed]
    return "Runs that failed", ["", "graph", "seed", "why"], rows


def markdown_tables(record: Record) -> str:
    parts = [f"# {_text(record['grid']['title'])}", INTERVALS]
    for title, header, rows in (*measure_tables(record), failure_table(record)):
        if rows:
            parts += [f"## {title}", markdown_table(header, rows)]
    return "\n\n".join(parts)


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    lines = [list(map(_text, row)) for row in (header, *rows)]
    first, *widths = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    padded = ([name.ljust(first), *map(str.rjust, cells, widths, strict=False)] for name, *cells in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def _cell(figure: Record | None, measure: str) -> str:
    if not figure:
        return MISSING
    if measure == "rounds":
        return f"{figure['mean']:g}"
    if measure in COSTS:  # Their margins are in summary.csv.
        return COSTS[measure](figure["mean"])
    return percent(figure["mean"]) + ("" if figure["margin"] is None else f" ±{percent(figure['margin'])}")


def _text(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return MARKDOWN.sub(r"\\\g<0>", printable)
