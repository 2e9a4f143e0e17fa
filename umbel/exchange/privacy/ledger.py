"""A site's lasting record of the ε that it has spent and the masks that it has used."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from umbel.errors import PolicyError
from umbel.exchange.privacy.noise import epsilon_spent

VERSION = 1
TABLES = (
    "CREATE TABLE IF NOT EXISTS spent (site TEXT, multiplier REAL, at TEXT DEFAULT CURRENT_TIMESTAMP)",
    "CREATE TABLE IF NOT EXISTS masks (site TEXT, binding BLOB, digest BLOB, PRIMARY KEY (site, binding))",
)


@dataclass(frozen=True)
class Ledger:
    connection: sqlite3.Connection
    site: str

    def spend(self, multiplier: float, limit: float, delta: float) -> None:
        """Record one noisy release, unless it would take the site past its limit."""
        rows = self.connection.execute("SELECT multiplier FROM spent WHERE site = ?", [self.site])
        total = epsilon_spent([multiplier, *(earlier for (earlier,) in rows)], delta)
        if total > limit * (1 + 1e-6):
            raise PolicyError(
                f"This upload would bring the site's total ε to {total:.3g}, past its limit of {limit:g}. "
                "Lower --epsilon, or have the site raise its epsilon-limit."
            )
        self.connection.execute("INSERT INTO spent (site, multiplier) VALUES (?, ?)", [self.site, multiplier])

    def use_mask(self, binding: bytes, digest: bytes) -> None:
        """Record a masked upload. Two under one mask would give away their difference."""
        self.connection.execute("INSERT OR IGNORE INTO masks VALUES (?, ?, ?)", [self.site, binding, digest])
        query = "SELECT digest FROM masks WHERE site = ? AND binding = ?"
        if self.connection.execute(query, [self.site, binding]).fetchone() != (digest,):
            raise PolicyError("This round's masks have already hidden other data. Agree on a new --round.")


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
