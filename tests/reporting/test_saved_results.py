import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays
from umbel.graph import Split


@pytest.fixture(scope="module")
def graph():
    return with_split(from_arrays(synthetic_arrays(600, 1800, 16, 4, signal=3), "small", as_stored=False), 0)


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


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"masked": True}, "It is masked"),
        ({"masked": True}, "masked and sealed"),
        ({}, "Labels withheld"),
        ({"epsilon": 4}, "ε = 4"),
        ({"attack": "flip"}, "(attacker)"),
        ({"partition": "dirichlet"}, "flatters"),
        ({"unseen": True}, "Test nodes on the full graph"),
        ({"compare": False, "sites": 1}, "over 1 site "),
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


@pytest.mark.parametrize(
    ("sample", "words"),
    [("exchange/samples/1/run", "does not record"), ("reporting/samples/benchmark-1", "small.npz")],
)
def test_results_of_format_1_still_make_a_report(tmp_path, sample, words):
    shutil.copy(Path(__file__).parents[1] / sample / "result.json", tmp_path)
    assert words in umbel.report(tmp_path).read_text()


def test_a_site_with_no_labels_has_no_score_alone_and_no_part_in_the_gain(graph, tmp_path):
    bare = (graph.split == Split.TEST) & (np.arange(600) < 200)
    record = umbel.simulate(
        replace(graph, sites=np.where(bare, "bare", "full").astype(object)), out=tmp_path
    ).record
    without, labelled = record["sites"]
    assert without["accuracy_alone"] is None and without["gain"] is None
    assert record["gain"] == labelled["gain"]
    assert "at the sites that have labels" in (tmp_path / "report.html").read_text()


def test_the_picture_is_well_formed_whatever_the_names(tmp_path):
    umbel.benchmark({"graphs": ["synthetic"], "seeds": [0], "methods": {"a<b&\x01": {}}}, tmp_path)
    assert "a<b&" in "".join(ElementTree.parse(tmp_path / "frontier.svg").getroot().itertext())
