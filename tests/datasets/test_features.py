"""Features mean the same at every site, and no column drowns another."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import umbel
from umbel.datasets import DataOptions, read
from umbel.errors import DataError
from umbel.graph import FeatureSpace


def cosine_accuracy(features, labels):
    """Learn class means from the even rows, and score the odd rows."""
    rows = features.toarray() if sparse.issparse(features) else features
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
    means = np.stack([rows[::2][labels[::2] == label].mean(axis=0) for label in np.unique(labels)])
    scores = rows[1::2] @ (means / np.linalg.norm(means, axis=1, keepdims=True)).T
    return np.mean(scores.argmax(axis=1) == labels[1::2])


@pytest.mark.parametrize("seed", range(3))
def test_a_graph_cut_by_site_equals_the_sites_read_alone(seed, folder, contents):
    rng = np.random.default_rng(seed)
    size = 40
    frame = pd.DataFrame(
        {
            "id": [f"n{i}" for i in range(size)],
            "site": ["tiny", *rng.choice(["east", "west"], size - 1)],
            "label": rng.choice(["a", "b", ""], size),
            "age": [None, *rng.integers(18, 90, size - 1)],
            "grade": rng.choice(
                ["A+", "A-", "quite a long remark, which runs to more than a category"], size
            ),
            "text": ["", *(" ".join(rng.choice(["red", "green", "blue", "7"], 5)) for _ in range(size - 1))],
        }
    )
    whole = umbel.load(folder(nodes_csv=frame.to_csv(index=False)))
    for name, rows in frame.groupby("site"):
        alone = umbel.load(folder(nodes_csv=rows[rng.permutation(frame.columns)].to_csv(index=False)))
        assert contents(alone) == contents(whole.subgraph(np.flatnonzero(whole.sites == name)))


@pytest.mark.parametrize("others", [[], ["income"], ["income", "city"]])
def test_age_is_not_drowned(others):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    noise = {"income": rng.lognormal(10.7, 0.6, 2000), "city": rng.choice(list("wxyz"), 2000)}
    frame = pd.DataFrame({"age": rng.normal(30 + 25 * labels, 5), **{name: noise[name] for name in others}})
    assert cosine_accuracy(umbel.load(frame).features, labels) > 0.95


def test_age_is_not_drowned_by_a_score_of_other_measurements():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    others = {f"spent on {letter}": rng.lognormal(5, 1, 2000) for letter in "abcdefghijklmnopqrst"}
    frame = pd.DataFrame({"age": rng.normal(30 + 25 * labels, 5), **others})
    assert cosine_accuracy(umbel.load(frame).features, labels) > 0.85


@pytest.mark.parametrize(("usual", "gap"), [(36.6, 2), (1990, 20), (48.1, 1), (0.002, 0.004)])
def test_a_narrow_range_is_not_drowned(usual, gap):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=4000)
    narrow = rng.normal(usual + gap * labels, gap / 5)
    frame = pd.DataFrame({"narrow": narrow, "income": rng.lognormal(10.7, 0.6, 4000)})
    assert cosine_accuracy(umbel.load(frame).features, labels) > 0.8


@pytest.mark.parametrize("kind", ["words", "embedding"])
def test_a_wide_table_does_as_well_as_its_matrix(kind):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=2000)
    if kind == "words":
        matrix = (rng.random((2000, 200)) < rng.random((4, 200))[labels] * 0.1).astype(int)
    else:
        matrix = rng.normal(size=(4, 32))[labels] * 0.3 + rng.normal(size=(2000, 32))
    shown = np.where(np.arange(2000) % 10, -1, labels)
    frame = pd.DataFrame(matrix).assign(label=np.where(shown < 0, "", shown))
    found = []
    for data in frame, (frame[["label"]], None, matrix):
        model = umbel.aggregate([umbel.summarize(data, site="a")])
        found.append(np.mean(umbel.predict(model, data).columns["prediction"] == labels.astype(str)))
    assert found[0] > found[1] - 0.03 > 0.5


@pytest.mark.parametrize(
    ("heading", "spell"),
    [
        ("Vector", lambda row: str(row.tolist())),
        ("vector", str),
        ("vector:float[]", lambda row: ";".join(map(str, row))),
        ("vector", lambda row: ",".join(map(str, row))),
    ],
)
def test_a_list_of_numbers_in_a_cell_is_a_vector(heading, spell, folder, contents):
    rows = np.random.default_rng(0).normal(size=(4, 20)).round(3)
    frame = pd.DataFrame({"id": list("abcd"), "note": "x", "vector": [None, *rows[1:].tolist()]})
    saved = frame.drop(columns="vector").assign(**{heading: ["", *map(spell, rows[1:])]})
    site = folder(nodes_csv=saved.to_csv(index=False))
    assert contents(graph := umbel.load(site)) == contents(umbel.load(frame))
    assert contents(read(site, DataOptions(), graph.space)) == contents(graph)
    assert len(umbel.load(site, features="vector").space.columns) == 20
    assert dict(umbel.load(site, text="vector").space.columns)["vector"] == "text"


def test_lists_of_any_length_are_tags_and_a_damaged_vector_is_an_error(folder):
    tags = umbel.load(folder(nodes_csv="id,tags,phone\na,3;17,020 7946 0958\nb,3;5;9,020 7946 0959\n"))
    assert tags.space.columns == (("phone", "text"), ("tags", "text"))
    whole = ";".join(["0.5"] * 16)
    with pytest.raises(DataError, match="line 4: the column 'v' holds lists of 16 numbers"):
        umbel.load(folder(nodes_csv=f"id,v\na,{whole}\nb,{whole}\nc,{whole[:30]}\n"))


def test_encoding_2_is_the_one_that_saved_models_were_built_with(folder):
    site = folder(nodes_csv="id,x,text\na,-1,The graph of a GRAPH and its nodes: graph graph!\n")
    text, number = np.split(umbel.load(site).features.toarray()[0], [4096])
    angles = -np.log(2) * np.array([0.5, 2, 8, 32, 128, 512])
    circles = np.column_stack([np.cos(angles), np.sin(angles)]) * 0.62174 * 0.8 ** np.arange(6)[:, None]
    assert number == pytest.approx([-np.log(2) / 16, 0, *circles.ravel()], abs=3e-5)
    assert {int(slot): text[slot] * 5**0.5 for slot in text.nonzero()[0]} == pytest.approx({758: -2, 2031: 1})


def test_encoding_1_is_the_one_that_saved_models_were_built_with(folder):
    site = folder(nodes_csv="id,x,text\na,-1,The graph of a GRAPH and not its nodes: graph graph!\n")
    features = read(site, DataOptions(), FeatureSpace(4108, (("text", "text"), ("x", "numbers")))).features
    angles = -np.log(2) * np.array([0.25, 1.25, 6.25, 31.25, 156.25, 781.25])
    radii = np.array([[0.71914], [0.50339], [0.35238], [0.24666], [0.17266], [0.12087]])
    circles = np.column_stack([np.cos(angles), np.sin(angles)]) * radii
    assert features.data[:12] == pytest.approx(circles.ravel(), abs=3e-5)
    words = dict(zip(features.indices[12:].tolist(), features.data[12:] * 5**0.5, strict=True))
    assert words == pytest.approx({3399: -2, 946: -1})


def test_categories_differ_by_symbols_and_by_column_but_not_by_case(folder, contents):
    nodes = "id,a,b\n1,A+,\n2,A-,\n3,,A+\n4,a+ ,\n5,,\n"
    plus, minus, other, lower, empty = contents(umbel.load(folder(nodes_csv=nodes)))["features"]
    assert plus == lower and plus != minus and plus != other and not empty


def test_an_empty_cell_is_not_a_zero(folder, contents):
    empty, zero = contents(umbel.load(folder(nodes_csv="id,x\n1,\n2,0\n")))["features"]
    assert zero and empty and not zero.keys() & empty.keys()


def test_a_model_says_how_columns_are_read(folder, contents):
    first = umbel.load(folder(nodes_csv="id,zip,age\n1,8001,30\n2,EC1,40\n"), text="ZIP")
    second = read(folder(nodes_csv="id,age,note,zip\n1,30,x,8001\n"), DataOptions(), first.space)
    assert second.space == first.space
    assert contents(second)["features"] == contents(first)["features"][:1]
    with pytest.raises(DataError, match=r"no column 'age'.*model was built with it"):
        read(folder(nodes_csv="id,zip\n1,8001\n"), DataOptions(), first.space)
    with pytest.raises(DataError, match="line 2: the column 'age' holds numbers"):
        read(folder(nodes_csv="id,zip,age\n1,8001,old\n"), DataOptions(), first.space)


def test_options_choose_the_columns(folder):
    site = folder(nodes_csv="key,party,Title,body,a,b\nk,left,Hello,there,1,2\n")
    graph = umbel.load(site, id="key", label="Party", text="title, body", features="b")
    assert graph.space.columns == (("b", "numbers"), ("body", "text"), ("title", "text"))
    assert (graph.classes, list(graph.text)) == (("left",), ["Hello\nthere"])
    with pytest.raises(DataError, match="cannot be a feature"):
        umbel.load(site, label="party", features="a,party")
    with pytest.raises(DataError, match=r"no column 'colour'.*key, party"):
        umbel.load(site, label="colour")


def test_a_graph_with_no_features_is_described_by_its_structure(folder, contents):
    graph = umbel.load(folder(edges_csv="source,target\nhub,a\nhub,b\n"))
    a, b, hub = contents(graph)["features"]
    assert a == b != hub
    assert {kind for _, kind in graph.space.columns} == {"structure"}
