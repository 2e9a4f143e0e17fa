import json
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays
from umbel.graph import Split
from umbel.simulation import views


@pytest.fixture(scope="module")
def graph():
    return with_split(from_arrays(synthetic_arrays(600, 1800, 16, 4, signal=3), "small", as_stored=False), 0)


def layout(folder):
    return json.loads((folder / "map.json").read_text())


def test_the_report_is_rebuilt_byte_for_byte_with_neither_the_data_nor_numpy(graph, tmp_path, cli):
    umbel.simulate(graph, out=tmp_path)
    page = (tmp_path / "report.html").read_bytes()
    (tmp_path / "report.html").unlink()
    assert "report.html" in cli("report", tmp_path).stdout
    assert (tmp_path / "report.html").read_bytes() == page
    code = "import sys, umbel; umbel.report(sys.argv[1]); umbel.report(sys.argv[1]); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


@pytest.mark.parametrize("content", [None, "{", "[]", '{"command": "benchmark"}'])
def test_a_folder_without_a_sound_result_is_named_and_its_report_kept(tmp_path, cli, content):
    (tmp_path / "report.html").write_text("earlier")
    if content:
        (tmp_path / "result.json").write_text(content)
    assert str(tmp_path) in cli("report", tmp_path, fails=True).stderr
    assert (tmp_path / "report.html").read_text() == "earlier"


@pytest.mark.parametrize("unseen", [False, True])
def test_the_confusion_matrix_counts_the_predictions(graph, unseen):
    result, test = umbel.simulate(graph, unseen=unseen), graph.labelled(Split.TEST)
    pairs = Counter(
        zip(graph.labels[test].tolist(), map(int, result.predictions["prediction"][test]), strict=True)
    )
    assert {
        (true, predicted): count for true, predicted, count in result.record["confusion"]["cells"]
    } == pairs


def test_what_is_said_to_have_left_the_sites_is_what_the_model_counts(graph):
    result, sent = umbel.simulate(graph), Counter()
    for site in result.record["sites"]:
        sent.update({name: count for name, count in site["labels"].items() if name not in site["withheld"]})
    model = result.model.summary
    assert sent == dict(zip(model.classes, model.counts, strict=True))
    assert any(site["withheld"] for site in result.record["sites"])


def test_on_the_map_pooled_prototypes_are_the_weighted_means_of_the_local_ones(graph, tmp_path):
    umbel.simulate(graph, strategy="pooled", sites=4, out=tmp_path)
    saved, local = layout(tmp_path), defaultdict(list)
    for x, y, label, _, count in saved["local"]:
        local[label] += [(x, y)] * count
    nodes = np.array(saved["nodes"])
    assert len(saved["global"]) == 4 and len(nodes) == 600
    for x, y, label in saved["global"]:
        assert np.hypot(x, y) == pytest.approx(1, abs=0.01)
        assert np.mean(local[label], axis=0) == pytest.approx((x, y), abs=0.01)
        assert nodes[nodes[:, 2] == label, :2].mean(axis=0) == pytest.approx((x, y), abs=0.3)


def test_a_large_graph_is_mapped_from_a_sample(graph, tmp_path, monkeypatch):
    monkeypatch.setattr(views, "MAPPED_NODES", 100)
    monkeypatch.setattr(views, "DOTS", 50)
    umbel.simulate(graph, partition="random", out=tmp_path)
    assert (layout(tmp_path)["sites"], len(layout(tmp_path)["nodes"])) == (2, 50)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"masked": True}, "under masks"),
        ({"epsilon": 4}, "ε = 4"),
        ({"attack": "flip"}, "(attacker)"),
        ({"partition": "dirichlet"}, "flatters"),
        ({"unseen": True}, "Test nodes on the full graph"),
        ({"compare": False, "sites": 1}, "over 1 site "),
        ({"strategy": "ridge"}, "the arrays that Ridge computes"),
        ({"strategy": "fedproto", "params": "rounds=2"}, "in 2 rounds"),
    ],
)
def test_the_report_says_how_the_run_differed(graph, tmp_path, options, words):
    umbel.simulate(graph, out=tmp_path, **options)
    assert words in (tmp_path / "report.html").read_text()


def test_one_class_and_no_test_labels_still_make_a_report(graph, tmp_path):
    labels = np.where(graph.split == Split.TRAIN, 0, -1)
    umbel.simulate(replace(graph, labels=labels, classes=("only",)), out=tmp_path)
    assert "no test labels" in (tmp_path / "report.html").read_text()


def test_a_deployed_run_reports_what_its_coordinator_knows(graph, tmp_path):
    result = umbel.simulate(graph, sites=3)
    record = {key: value for key, value in result.record.items() if key not in ("methods", "data", "sites")}
    umbel.Result(record | {"left_out": {"<late>": "it did not answer"}}, result.model).write(tmp_path)
    page = umbel.report(tmp_path).read_text()
    assert "3 sites took part" in page and "&lt;late&gt;" in page and "it did not answer" in page


def test_the_picture_is_well_formed_whatever_the_names(tmp_path):
    umbel.benchmark({"graphs": ["synthetic"], "seeds": [0], "methods": {"a<b&\x01": {}}}, tmp_path)
    assert "a<b&" in "".join(ElementTree.parse(tmp_path / "frontier.svg").getroot().itertext())
