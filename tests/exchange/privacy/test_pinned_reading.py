"""Under --epsilon, one more node changes nothing in an upload but its own class's sums, and those by little."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from csv_rows import write_csv
from scipy import sparse

import umbel
from umbel.errors import DataError
from umbel.exchange.privacy.noise import COUNT_WEIGHT, SENSITIVITY

CELLS = (
    *(
        "",
        "NA",
        "true",
        "7",
        "1.234",
        "1,234",
        "12,5",
        "1.234,5",
        "1,200.50",
        "$3",
        "(4)",
        "15%",
        "1e3",
        "inf",
    ),
    *("Lyon", "not known", "2024-03-04", "03/04/2024", "25/03/2024", "1_000", "0x10", "1" * 70, "-", "+"),
)


@pytest.fixture
def sent(monkeypatch):
    """An upload's header and sums, without the noise."""
    monkeypatch.setattr("umbel.exchange.site.add_noise", lambda totals, scale: totals)

    def summarize(data, classes="flu,cold", **options):
        if isinstance(data, list):
            write_csv(Path("site/nodes.csv"), [{"id": n, **row} for n, row in enumerate(data)])
            write_csv(Path("site/edges.csv"), [{"source": 0, "target": 1}])
            data = "site"
        upload = umbel.summarize(data, site="a", epsilon=0.1, classes=classes, **options)
        table = upload.content.table / 2**32
        return upload.protocol, np.column_stack([COUNT_WEIGHT * table[:, 0], table[:, 1:]])

    return summarize


def assert_neighbours(first, second):
    assert first[0] == second[0]
    assert np.linalg.norm(first[1] - second[1]) <= SENSITIVITY


@pytest.mark.parametrize("decimal", ["point", "comma"])
@pytest.mark.parametrize("seed", range(3))
def test_an_unlabelled_node_changes_nothing_whatever_its_cells(seed, decimal, sent):
    rng = np.random.default_rng(seed)
    rows = [{"label": "flu", **{f"c{n}": cell for n, cell in enumerate(CELLS)}}] * 5
    before = sent(rows, decimal=decimal)
    for _ in range(3):
        extra = {"label": "", **{f"c{n}": cell for n, cell in enumerate(rng.permutation(CELLS))}}
        after = sent([extra, *rows], decimal=decimal)
        assert after[0] == before[0]
        np.testing.assert_allclose(after[1], before[1], atol=1e-5)


def test_the_decimal_mark_is_asked_for_and_never_inferred(sent):
    rows = [{"label": "flu", "balance": f"2,{100 + n}", "fee": "1,200.50"} for n in range(50)]
    more = [*rows, {"label": "flu", "balance": "12,5", "fee": "3.5"}]
    with pytest.raises(DataError, match=r"line 2: '2,100' may have a decimal comma.*--decimal"):
        sent(more)
    assert_neighbours(sent(rows, decimal="point"), sent(more, decimal="point"))


def test_an_attribute_that_one_node_has_does_not_show(sent):
    graph = nx.path_graph(9)
    nx.set_node_attributes(graph, {node: {"label": "flu", "age": 20 + node} for node in graph})
    before = sent(graph, features="age,viral_load")
    graph.add_node(99, label="flu", age=40, viral_load=5000, transplant=1, text="a note")
    assert_neighbours(before, sent(graph, features="age,viral_load"))
    with pytest.raises(DataError, match="list the attributes to use in --features"):
        sent(graph)


def test_one_label_does_not_change_what_the_others_mean(sent):
    rows = [{"label": "", "class": "flu", "age": 30}] * 9
    assert_neighbours(sent(rows), sent([*rows, {"label": "cold", "class": "", "age": 1}]))
    rows = [{"label": "-", "age": 30}] * 9
    assert_neighbours(sent(rows, "+,-"), sent([*rows, {"label": "+", "age": 1}], "+,-"))
    signs = [(sparse.eye_array(len(y)), np.ones((len(y), 2)), y) for y in ([-1] * 9, [-1] * 9 + [1])]
    assert_neighbours(*(sent(data, "-1,1") for data in signs))


@pytest.mark.parametrize(
    ("cells", "refusal"),
    [
        ([[1.0, 2.0], [1.0, 2.0], [1.0, 2.0, 3.0]], "a list of the same length"),
        (["[1.5, 2.5]"] * 3, "spells out lists"),
    ],
)
def test_a_length_that_only_the_cells_show_is_refused(cells, refusal, sent):
    with pytest.raises(DataError, match=refusal):
        sent(pd.DataFrame({"id": range(3), "label": "flu", "v": cells}))


def test_a_table_that_was_loaded_with_inference_is_refused(organisations):
    with pytest.raises(DataError, match="pass the tables themselves"):
        umbel.summarize(umbel.load("north"), epsilon=1, classes="fraud")


def test_numbers_and_undeclared_categories_both_reach_the_model():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    nodes = pd.DataFrame(
        {"id": range(600), "ward": np.where(y == 0, "east", "west"), "dose": np.where(y == 1, 500, 5)}
    )
    upload = umbel.summarize(nodes.assign(label=y), epsilon=10, classes="0,1,2")
    predicted = umbel.predict(umbel.aggregate([upload]), nodes, readout="cosine").columns["prediction"]
    assert np.mean(predicted == y.astype(str)) > 0.99
