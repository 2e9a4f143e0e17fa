"""A site's lasting record of the ε that it has spent and the masks that it has used.

A ledger is one budget. Names of sites and files can be changed, so they do not divide it.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from umbel.errors import PolicyError
from umbel.exchange.privacy.noise import epsilon_spent

VERSION = 2  # Version 1 lacks only the table of keys.
TABLES = (
    "CREATE TABLE IF NOT EXISTS spent (site TEXT, multiplier REAL, at TEXT DEFAULT CURRENT_TIMESTAMP)",
    "CREATE TABLE IF NOT EXISTS masks (site TEXT, binding BLOB, digest BLOB, PRIMARY KEY (site, binding))",
    "CREATE TABLE IF NOT EXISTS keys (public TEXT PRIMARY KEY)",
)
MARK = "umbel-ledger-1"  # Starts the line by which a key file says that it has a ledger.


@dataclass(frozen=True)
class Ledger:
    connection: sqlite3.Connection
    site: str
    added: list[tuple[str, int | None]] = field(default_factory=list)  # The table and row of each new entry.

    def spend(self, multiplier: float, limit: float, delta: float) -> None:
        """Record one noisy release, unless it would take the ledger past the limit."""
        rows = self.connection.execute("SELECT site, multiplier FROM spent").fetchall()
        total = epsilon_spent([multiplier, *(earlier for _, earlier in rows)], delta)
        if total > limit * (1 + 1e-6):
            shared = any(site != self.site for site, _ in rows)
            raise PolicyError(
                f"This upload would bring the site's total ε to {total:.3g}, past its limit of {limit:g}. "
                "Lower --epsilon, or have the site raise its epsilon-limit."
                + shared
                * " Uploads under other names count too. A site with other nodes needs its own --ledger."
            )
        row = self.connection.execute(
            "INSERT INTO spent (site, multiplier) VALUES (?, ?)", [self.site, multiplier]
        )
        self.added.append(("spent", row.lastrowid))

    def use_mask(self, binding: bytes, digest: bytes) -> None:
        """Record what a mask hides. Two uploads under one mask would give away their difference."""
        query = "SELECT digest FROM masks WHERE site = ? AND binding = ?"
        if not (earlier := self.connection.execute(query, [self.site, binding]).fetchone()):
            row = self.connection.execute("INSERT INTO masks VALUES (?, ?, ?)", [self.site, binding, digest])
            self.added.append(("masks", row.lastrowid))
        elif earlier != (digest,):
            raise PolicyError("This round's masks have already hidden other data. Agree on a new --round.")

    def knows(self, public: str) -> bool:
        """Whether this is the key's ledger. Version 1 recorded masks, but only the site's name for its key."""
        keys = {key for (key,) in self.connection.execute("SELECT public FROM keys")}
        used = self.connection.execute("SELECT 1 FROM masks WHERE site = ?", [self.site]).fetchone()
        return public in keys if keys else bool(used)

    def strike(self, entries: list[tuple[str, int | None]]) -> None:
        """Take back the entries of an upload that never came to exist."""
        for table, row in entries:
            self.connection.execute(f"DELETE FROM {table} WHERE rowid = ?", [row])


@contextmanager
def open_ledger(path: Path, site: str) -> Iterator[Ledger]:
    """Lock the ledger. What the block records is kept only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            if connection.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                raise PolicyError("The site's ledger is from a later release. Upgrade umbel.")
            for statement in (*TABLES, f"PRAGMA user_version = {VERSION}"):
                connection.execute(statement)
            yield Ledger(connection, site)
    except sqlite3.DatabaseError as error:
        raise PolicyError(f"The ledger {path} cannot be used ({error}), so nothing is released.") from error


def bind_key(key: Path, public: str, path: Path, site: str) -> None:
    """Tie a key to the ledger at its first use, and from then on refuse it with any other.

    The mark goes into the key's own file, so that a copy of the key carries it too.
    """
    marks = [line for line in key.read_text("utf-8-sig", "replace").splitlines() if line.startswith(MARK)]
    writable = os.access(key, os.W_OK)
    if not (marks or writable or path.exists()):
        raise PolicyError(
            f"The ledger {path} is missing, and the key is read-only, so it cannot say whether it had one. "
            "Restore the ledger. Only if this key has never masked an upload, create that file, empty."
        )
    with open_ledger(path, site) as ledger:
        if marks and not ledger.knows(public):
            raise PolicyError(
                f"This key's ledger was {marks[0].removeprefix(MARK).strip()}, and {path} has no record of the "
                "key. A mask used twice would expose the data. Name the key's ledger with --ledger, or make a "
                "new key and send every site the new roster."
            )
        ledger.connection.execute("INSERT OR IGNORE INTO keys VALUES (?)", [public])
    if writable and not marks:
        with key.open("a", encoding="utf-8") as file:
            file.write(f"\n{MARK} {str(path.absolute())!r}\n")
