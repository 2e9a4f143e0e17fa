import gzip
import io
import shutil
import urllib.request
import zipfile

import numpy as np
import pytest

import umbel
from umbel.datasets.named import benchmark_name
from umbel.errors import DataError


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path))
    (tmp_path / "datasets").mkdir()
    return tmp_path / "datasets"


def unreachable(*arguments, **options):
    raise OSError("no network")


def test_spellings():
    spellings = ["Amazon_Photo", "CS", "Coauthor-Physics", "Roman_empire", "arxiv", "cara"]
    names = ["photo", "coauthor-cs", "coauthor-physics", "roman-empire", "ogbn-arxiv", None]
    assert list(map(benchmark_name, spellings)) == names


@pytest.mark.parametrize(("folder", "nodes"), [("Cora", 2708), ("texas", 183)])
def test_pygs_files_are_converted_once(folder, nodes, datasets, real_data):
    shutil.copytree(real_data / "pyg" / folder, datasets / folder, copy_function=shutil.copyfile)
    first = umbel.load(folder)
    shutil.rmtree(datasets / folder)
    assert first.num_nodes == nodes
    np.testing.assert_equal(umbel.load(folder).labels, first.labels)


@pytest.mark.parametrize(
    ("name", "sources", "raw"),
    [
        ("photo", r"amazon_electronics_photo.npz from \S+/npz", "/Photo/raw"),
        ("arxiv", r"arxiv.zip from \S+/nodeproppred", ""),
        (
            "squirrel",
            r"out1_\S+ and \S+ from \S+/new_data/squirrel, .* from \S+/splits",
            "/squirrel/geom_gcn/raw",
        ),
        ("texas", r"\S+ and \S+ from \S+/new_data/texas, and texas_split.* from \S+/splits", "/texas/raw"),
        ("actor", r"\S+ and \S+ from \S+/new_data/film, and film_split.* from \S+/splits", "/Actor/raw"),
    ],
)
def test_a_failed_download_says_where_to_put_the_files(name, sources, raw, datasets, monkeypatch):
    monkeypatch.setattr(urllib.request, "urlopen", unreachable)
    with pytest.raises(DataError, match=f"Fetch {sources}, put them in {datasets}{raw},"):
        umbel.load(name)


def test_an_interrupted_download_leaves_nothing_that_breaks_the_next(datasets, monkeypatch):
    whole = io.BytesIO()
    masks = dict.fromkeys(("train_masks", "val_masks", "test_masks"), np.zeros((10, 3), bool))
    np.savez(whole, node_features=np.eye(3), node_labels=[0, 1, 1], edges=[[0, 1]], **masks)

    class Interrupted(io.BytesIO):
        def read(self, size):
            if self.tell():
                raise KeyboardInterrupt
            return super().read(100)

    monkeypatch.setattr(urllib.request, "urlopen", lambda *_, **__: Interrupted(whole.getvalue()))
    with pytest.raises(KeyboardInterrupt):
        umbel.load("roman-empire")
    assert [path for path in datasets.rglob("*") if path.is_file()] == []
    monkeypatch.setattr(urllib.request, "urlopen", lambda *_, **__: io.BytesIO(whole.getvalue()))
    assert umbel.load("roman-empire").labels.tolist() == [0, 1, 1]


def test_a_partial_file_is_named(datasets):
    (datasets / "Photo/raw").mkdir(parents=True)
    (datasets / "Photo/raw/amazon_electronics_photo.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(DataError, match=r"Photo/raw is not whole.*Delete that folder"):
        umbel.load("photo")


def test_ogbs_archive(datasets):
    tables = {"raw/edge": "0,1\n1,2\n", "raw/node-feat": "1,0\n0,1\n1,1\n", "raw/node-label": "0\n1\n1\n"}
    tables |= {f"split/time/{part}": f"{node}\n" for node, part in enumerate(["train", "valid", "test"])}
    with zipfile.ZipFile(datasets / "arxiv.zip", "w") as archive:
        for name, text in tables.items():
            archive.writestr(f"arxiv/{name}.csv.gz", gzip.compress(text.encode()))
    graph = umbel.load("ogbn-arxiv")
    assert (graph.adjacency.nnz, list(graph.labels), list(graph.split)) == (4, [0, 1, 1], [1, 2, 3])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.array([[1.0], [np.nan]])}, "row 1 hold a NaN"),
        ({"edge_index": np.array([[0], [5]])}, "names node 5"),
        ({"y": np.array([0.5, 1])}, "0.5 in row 0"),
        ({"x": np.array([[{}], [{}]])}, "plain arrays"),
        ({"train_mask": np.ones(2, bool), "test_mask": np.ones(2, bool)}, "another mask"),
    ],
)
def test_a_faulty_npz_is_named(change, message, tmp_path):
    np.savez(tmp_path / "g.npz", **{"x": np.eye(2), "edge_index": np.array([[0], [1]]), "y": [0, 1]} | change)
    with pytest.raises(DataError, match=f"g.npz.*{message}"):
        umbel.load(tmp_path / "g.npz")
