"""What was paid for once is kept: a key-value file that survives a killed run."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from umbel.errors import DataError

VERSION = 1


def key_of(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


class Store:
    """One SQLite table, which any number of threads and processes may share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # Its values tell of the user's private text.
        with self._open() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                db.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
                db.execute(f"PRAGMA user_version = {VERSION}")
            elif version != VERSION:
                raise DataError(
                    f"{path} has format {version}, and this umbel reads {VERSION}. Upgrade umbel."
                )

    def find(self, keys: list[bytes]) -> Iterator[tuple[int, bytes]]:
        """The position and value of each key that is stored."""
        with self._open() as db:
            for position, key in enumerate(keys):
                for (value,) in db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchall():
                    yield position, value

    def save(self, entries: Mapping[bytes, bytes]) -> None:
        with self._open() as db:
            db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries.items())

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                yield db
        except sqlite3.DatabaseError as error:
            raise DataError(f"Cannot use {self.path}: {error}. If it is damaged, move it away.") from error
