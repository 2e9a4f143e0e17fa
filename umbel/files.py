"""Where umbel writes and how, so that a file appears whole or not at all, and how it parses settings."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from umbel.errors import SettingsError

File = str | os.PathLike[str]

# How the files begin that no run can make again.
IRREPLACEABLE = {
    b"umbel-private-": "a private key",
    b"PRIVATE KEY-----": "a private key",
    b"umbel-public-": "a public key or a roster",
    b"SQLite format 3\0": "a ledger or another database",
}


def as_path(value: object, name: str) -> Path:
    """The argument `name` of a public function, which must name a file or a folder."""
    if not isinstance(value, str | os.PathLike):
        raise SettingsError(f"{name} must be a path, not {type(value).__name__}.")
    return Path(value).expanduser()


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


def write_private(path: Path, content: bytes) -> None:
    """Write a file that only its owner can read, at any moment."""
    with atomic(path) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_bytes(content)


def check_writable(folder: Path) -> None:
    """Fail now, and not after the work, if results could not be written here."""
    nearest = next(path for path in (folder.expanduser().absolute() / "_").parents if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise SettingsError(f"Cannot write to {folder}: {nearest} is not a folder that can be written to.")


def check_output(out: File | None, inputs: Iterable[object]) -> None:
    """Refuse an output file that cannot be written, or that would replace an input, a key or a ledger.

    Which files of a folder are inputs is known once it is read, so call this again with `Graph.files`.
    """
    if not out:
        return
    target = as_path(out, "out")
    if target.exists() and not target.is_file():
        raise SettingsError(
            f"--out must name a file, and {target} is a {'folder' if target.is_dir() else 'device'}."
        )
    check_writable(target.parent)
    for source in (Path(item).expanduser() for item in inputs if isinstance(item, str | os.PathLike)):
        if (
            source.samefile(target)
            if source.exists() and target.exists()
            else source.resolve() == target.resolve()
        ):
            raise SettingsError(f"--out would overwrite the input {target}.")
    if target.exists():
        with target.open("rb") as file:
            start = file.read(100)
        if kind := next((kind for mark, kind in IRREPLACEABLE.items() if mark in start), None):
            raise SettingsError(f"--out would overwrite {target}, which is {kind}.")


def parse_toml(text: str) -> dict[str, Any]:
    """Like `parse_json`. A key of n dotted parts costs `tomllib` n² in memory, so those are counted first."""
    with suppress(RecursionError):
        if not re.search(r"(?:\.[^.,=\n]*){200}", text):
            return tomllib.loads(text)
    raise ValueError("it is nested too deeply")


def parse_json(text: str | bytes) -> Any:
    """Whatever is wrong with the text is a `ValueError`."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def write_json(path: Path, content: Mapping[str, object]) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def home() -> Path:
    """The folder for what outlives a run: benchmark graphs, embeddings, LLM answers, privacy ledgers."""
    return Path(os.environ.get("UMBEL_HOME") or platformdirs.user_data_dir("umbel")).absolute()
