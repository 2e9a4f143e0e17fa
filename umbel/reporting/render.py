"""From a run's folder to its `report.html`."""

from pathlib import Path
from typing import Any

from umbel.errors import DataError
from umbel.files import File, as_path, atomic, parse_json

REPORT_FILE = "report.html"


def report(folder: File) -> Path:
    """Write the report of the simulation, deployed run, explanation or benchmark in `folder`."""
    folder = as_path(folder, "folder")
    result = folder / "result.json"
    if not result.is_file():
        raise DataError(f"{folder} holds no result.json. Name the --out folder of a finished run.")
    try:
        page = _page(parse_json(result.read_text("utf-8")), folder)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(f"The files in {folder} are damaged, or are not umbel's: {error!r}") from error
    with atomic(folder / REPORT_FILE) as scratch:
        scratch.write_text(page, "utf-8")
    return folder / REPORT_FILE


def _page(record: dict[str, Any], folder: Path) -> str:
    match record.get("command"):
        case "benchmark":
            from umbel.reporting.benchmark import benchmark_page

            return benchmark_page(record)
        case "explain":
            from umbel.reporting.explanation import explanation_page

            with (folder / "chosen.jsonl").open(encoding="utf-8") as lines:
                return explanation_page(record, [parse_json(line) for line in lines])
    from umbel.reporting.run import deployment_page, simulation_page

    return simulation_page(record) if "methods" in record else deployment_page(record)
