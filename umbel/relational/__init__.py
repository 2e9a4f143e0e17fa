"""Forecasting tasks on relational tables, as graphs in which nothing is later than its cut-off.

task file + tables, or a RelBench task → `Forecast` → one `Snapshot` for each cut-off
"""

from os import PathLike
from pathlib import Path
from typing import Any

from umbel.errors import SettingsError
from umbel.relational.benchmark import TASKS, from_relbench, load_relbench
from umbel.relational.forecast import Forecast
from umbel.relational.reading import read_forecast

__all__ = ["Forecast", "find_forecast"]


def find_forecast(data: Any, tables: Path | None, decimal: str | None = None) -> Forecast | None:
    """The task that `data` names: a `.toml` file, a RelBench task or its name. None for a plain graph."""
    tables = tables and tables.expanduser()
    if hasattr(data, "entity_table"):
        return from_relbench(data)
    if isinstance(data, str) and data in TASKS and not Path(data).exists():
        return load_relbench(data, tables)
    if isinstance(data, str | PathLike) and (path := Path(data).expanduser()).suffix.lower() == ".toml":
        return read_forecast(path, tables or path.parent, decimal)
    if tables:
        raise SettingsError(f"--tables goes with a .toml task file, or with one of {', '.join(TASKS)}.")
    return None
