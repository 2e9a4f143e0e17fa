"""The finished runs of a benchmark, a line each, so that a kill loses only the run under way."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from umbel.files import parse_json

JOURNAL_FILE = "journal.jsonl"


class Journal:
    def __init__(self, folder: Path | None, *, fresh: bool = False) -> None:
        self._path = folder and folder / JOURNAL_FILE
        self.done: dict[str, dict[str, Any]] = {}  # Measures, by the run's key. The last line for a key wins.
        if self._path and self._path.exists() and fresh:  # Or resuming this start would bring old runs back.
            self._path.replace(self._path.with_suffix(".old"))
        if self._path and self._path.exists():
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):  # A kill can cut a line short.
                    entry = parse_json(line)
                    self.done[entry["key"]] = entry["measures"]

    def add(self, key: str, run: str, measures: dict[str, Any]) -> None:
        self.done[key] = measures
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:  # The newline first ends any line left cut.
                file.write("\n" + json.dumps({"key": key, "run": run, "measures": measures}))
