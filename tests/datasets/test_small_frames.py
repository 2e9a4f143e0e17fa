"""A few rows in memory are read without a query, to the same graph."""

import sys

import numpy as np
import pandas as pd
import pytest

import umbel
from umbel.datasets import DataOptions, read
from umbel.datasets.tabular import table
from umbel.errors import DataError


def frames(seed):
    rng, size = np.random.default_rng(seed), 12
    ids = np.arange(size) * 7 if seed % 2 else np.array([f"\u00a0e\u0301{i} " for i in range(size)], object)
    nodes = pd.DataFrame(
        {
            "id": ids,
            "label": rng.choice(np.array(["ill ", "well", None], object), size),
            "amount": np.where(rng.random(size) < 0.2, np.nan, rng.lognormal(5, 3, size)),
            "visits": rng.integers(2**40, size=size),
            "insured": rng.random(size) < 0.5,
            "city": rng.choice(["Zu\u0308rich", "Zürich\u3000", "\tLyon", ""], size),
            "day": rng.choice(["2024-02-29", "25/03/2024 10:30", "NA"], size),
            "text": None if seed % 3 else "two words",
        }
    )
    return nodes, pd.DataFrame({"source": rng.choice(ids, 20), "target": rng.choice(ids, 20)})


@pytest.mark.parametrize("seed", range(4))
def test_arrivals_need_no_database(seed, contents, monkeypatch):
    with monkeypatch.context() as through_sql:
        through_sql.setattr(table.Table, "array", lambda *_: None)
        expected = contents(graph := umbel.load(frames(seed)))
    monkeypatch.delattr(table, "_shared")
    found = contents(read(frames(seed), DataOptions(), graph.space))
    assert found["ids"] == list(map(str, frames(seed)[0]["id"]))
    assert found | {"ids": 0, "edges": 0} == expected | {"ids": 0, "edges": 0}
    assert (read(frames(seed), DataOptions(), graph.space).adjacency != graph.adjacency).nnz == 0


def test_the_same_spaces_are_trimmed():
    query = f"SELECT chr(i::INT) FROM range(1, {sys.maxunicode >> 5}) t(i) WHERE trim(chr(i::INT)) = ''"
    with table.database(small=True) as db:
        assert {space for (space,) in db.connection.execute(query).fetchall()} == set(table.SPACES)


@pytest.mark.parametrize(
    ("ids", "amount", "message"),
    [
        (["a", "b", "a "], 1, "row 3: the id 'a' is already on row 1"),
        (["a", "b", None], 1, "row 3: this row has no id"),
        (["a", "c", "d"], 1, "row 1: the node 'b' is not in the node frame"),
        (["a", "b", "c"], [1, 2, -1e300], "row 3: the column 'amount' holds numbers"),
    ],
)
def test_faults_are_still_named(ids, amount, message):
    edges = pd.DataFrame({"source": ["a"], "target": ["b"]})
    with pytest.raises(DataError, match=message):
        umbel.load((pd.DataFrame({"id": ids, "amount": amount}), edges))
