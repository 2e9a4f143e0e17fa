"""The graph at one cut-off: a node for each row near the entities, and two edges for each foreign key.

Every value is a fixed function of rows that are earlier than the cut-off. No vocabulary or statistic
is fitted, so there is none through which a later row could leak.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from scipy import sparse

from umbel.relational.forecast import ALWAYS, DAY, NO_ROW, Cutoff, Forecast

HOPS = 2
LATEST_ROWS = 8  # Followed along each link. The counts still tell of the rest.
LOOK_BACKS = (1 / 12, 1 / 3, 1, 3)  # In windows.
CODE_BYTES = 2  # A category is as many bytes of its hash, as bits.


@dataclass(frozen=True, eq=False)
class Snapshot:
    rows: Mapping[str, np.ndarray]  # By table. In the entity's, the cut-off's entities come first.
    columns: Mapping[str, np.ndarray]  # By table: (rows, F) float32
    texts: Mapping[str, np.ndarray]  # By table, for those with text.
    links: Mapping[tuple[str, str, str], sparse.csr_array]  # (speaker, name, listener): listeners × speakers


def snapshot(forecast: Forecast, cutoff: Cutoff) -> Snapshot:
    rows = _neighbourhood(forecast, cutoff)
    links = {}
    for link in forecast.links:
        place = np.full(len(forecast.tables[link.parent].times) + 1, NO_ROW)  # The last is NO_ROW's own.
        place[rows[link.parent]] = np.arange(len(rows[link.parent]))
        parents = place[link.parents[rows[link.child]]]
        children = np.flatnonzero(parents != NO_ROW)
        upwards = sparse.csr_array(
            (np.ones(len(children), np.float32), (parents[children], children)),
            shape=(len(rows[link.parent]), len(rows[link.child])),
        )
        links[link.child, link.column, link.parent] = upwards
        links[link.parent, f"{link.column} (reversed)", link.child] = upwards.T.tocsr()
    columns = {name: _columns(forecast, name, rows[name], cutoff.time) for name in rows}
    texts = {
        name: np.array(["\n".join(filter(None, cells)) for cells in zip(*parts, strict=True)], object)
        for name, table in forecast.tables.items()
        if (parts := [column[rows[name]] for column in table.texts.values()])
    }
    return Snapshot(rows, columns, texts, links)


def _neighbourhood(forecast: Forecast, cutoff: Cutoff) -> dict[str, np.ndarray]:
    rows = {name: np.empty(0, np.int64) for name in forecast.tables} | {forecast.entity: cutoff.entities}
    for _ in range(HOPS):
        found = {name: [known] for name, known in rows.items()}
        for link in forecast.links:
            found[link.child].append(link.latest(rows[link.parent], cutoff.time, LATEST_ROWS))
            parents = link.parents[rows[link.child]]
            parents = parents[parents != NO_ROW]
            found[link.parent].append(parents[forecast.tables[link.parent].times[parents] < cutoff.time])
        rows = {
            name: np.r_[known, np.setdiff1d(np.concatenate(found[name]), known)]
            for name, known in rows.items()
        }
    return rows


def _columns(forecast: Forecast, name: str, rows: np.ndarray, now: int) -> np.ndarray:
    """A row's age, its listed numbers and categories, and the count and sums of the rows that point at it."""
    table = forecast.tables[name]

    def age(times: np.ndarray) -> np.ndarray:
        return np.where(times == ALWAYS, 0, now - times) / DAY

    amounts = [age(table.times[rows])]
    for values in table.numbers.values():
        amounts += [np.nan_to_num(values[rows]), np.isnan(values[rows])]
    for link in forecast.links_to(name):
        starts = [ALWAYS, *(now - round(share * forecast.window) for share in LOOK_BACKS)]
        counts = [link.count(rows, start, now) for start in starts]
        idle = np.zeros(len(rows))
        idle[counts[0] > 0] = age(link.times[link.latest(rows, now, 1)])
        amounts += [*counts, idle]
        for values in forecast.tables[link.child].numbers.values():
            amounts += [link.total(rows, values, start, now) for start in starts]
    codes = [_codes(cells[rows]) for cells in table.categories.values()]
    return np.column_stack([np.arcsinh(np.column_stack(amounts)), *codes]).astype(np.float32)


def _codes(cells: np.ndarray) -> np.ndarray:
    digests = b"".join(blake2b(cell.encode(), digest_size=CODE_BYTES).digest() for cell in cells)
    return np.unpackbits(np.frombuffer(digests, np.uint8)).reshape(len(cells), 8 * CODE_BYTES)
