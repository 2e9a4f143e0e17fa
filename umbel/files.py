"""Where umbel writes, and how: a file appears whole or not at all."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import platformdirs


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to, which replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(4).hex()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Mapping[str, object]) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def home() -> Path:
    """The folder for what outlives a run: benchmark graphs, embeddings, LLM answers, privacy ledgers."""
    return Path(os.environ.get("UMBEL_HOME") or platformdirs.user_data_dir("umbel")).absolute()
