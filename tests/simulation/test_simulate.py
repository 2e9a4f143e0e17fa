import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from csv_rows import read_csv
from literal import random_graph

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays
from umbel.errors import RunError, SettingsError
from umbel.flower.run_config import KEYS
from umbel.graph import Split
from umbel.reporting.figures import duration
from umbel.settings import Settings

ROOT = Path(__file__).parents[2]


def test_the_command_writes_the_documented_files(cli, tmp_path):
    printed = cli("simulate", "--sites", 4, "--out", tmp_path).stdout
    assert all(row in printed for row in ("spear, adaptive", "SPEAR as published", "each site alone"))
    rows, result = read_csv(tmp_path / "predictions.csv"), json.loads((tmp_path / "result.json").read_text())
    assert list(rows[0]) == ["id", "prediction", "confidence", "site", "full_graph_prediction"]
    assert [row["id"] for row in rows] == list(map(str, range(3000)))
    assert result["accuracy_at_sites"] == result["correct"] / result["tested"]  # The sites' own tallies.
    assert result["upload_bytes"] > 4 * 200 * 4
    seconds = result["seconds"]
    assert 0 < seconds["compute"] < seconds["total"] and seconds["sites"] < seconds["exchange"]
    job = duration(seconds["exchange"])
    assert (
        f"The whole job took {job}," in printed and f"<b>{job}</b>" in (tmp_path / "report.html").read_text()
    )
    assert result["data"]["hash"] == umbel.simulate(compare=False).record["data"]["hash"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sites", "0"], "sites: "),
        (["--data", "missing.npz"], "missing.npz does not exist"),
        (["--strategy", "speer"], "'speer' is unknown"),
        (["--min-class-count", "999"], "No site uploaded a class"),
    ],
)
def test_a_bad_run_exits_non_zero_and_writes_nothing(arguments, cause, cli, tmp_path):
    assert cause in cli("simulate", *arguments, fails=True, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_settings():
    assert Settings.parse({"preset": "paper", "readout": "adaptive"}).readout == "adaptive"
    assert Settings.parse({"preset": "paper"}).min_class_count == 1
    with pytest.raises(SettingsError, match="Did you mean 'sites'"):
        umbel.simulate(site=3)
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["flwr"]["app"]["config"]
    assert declared == dict.fromkeys(KEYS, "")


def test_a_pyg_graph_gives_what_its_npz_gives(tmp_path):
    import torch
    from torch_geometric.data import Data

    arrays = synthetic_arrays(300, 900, 20)
    np.savez(tmp_path / "g.npz", **arrays)
    data = Data(**{name: torch.from_numpy(values) for name, values in arrays.items()})
    np.testing.assert_equal(
        *(umbel.simulate(each, sites=2).predictions for each in (data, tmp_path / "g.npz"))
    )


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import umbel; umbel.simulate(sites=2)", {"torch", "flwr", "duckdb"}),
        ("import umbel.client_app, umbel.server_app", {"torch"}),
        ("import umbel.cli.main", {"numpy", "pydantic"}),
    ],
)
def test_no_path_pays_for_anothers_libraries(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not unwanted & set(loaded.split())


def test_a_plug_in_by_file_module_and_entry_point(tmp_path, monkeypatch):
    metadata = tmp_path / "mine-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[umbel.strategies]\ntrimmed = trimmed_mean:TrimmedMean\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    graph, file = random_graph(0, nodes=1000), ROOT / "examples/trimmed_mean.py"

    def prototypes(strategy, params="trim=0.3"):
        result = umbel.simulate(graph, partition="random", strategy=strategy, params=params, compare=False)
        return result.model.summary.prototypes

    assert np.array_equal(prototypes(file), prototypes("trimmed_mean:TrimmedMean"))
    assert np.array_equal(prototypes(file), prototypes("trimmed"))
    assert not np.array_equal(prototypes(file), prototypes(file, ""))
    assert len(file.read_text().splitlines()) < 20
    with pytest.raises(SettingsError, match=r"no setting 'trm'\. It has: trim"):
        prototypes(file, "trm=1")


def test_a_plug_in_that_changes_what_sites_compute(organisations):
    strategy = ROOT / "examples/naive_bayes.py"
    plain, masked = (umbel.simulate("all", strategy=strategy, masked=masked) for masked in (False, True))
    assert plain.accuracy_full_graph > 0.7
    np.testing.assert_equal(plain.predictions, masked.predictions)
    with pytest.raises(SettingsError, match="Name that strategy"):  # A file never chooses code to run.
        umbel.predict(plain.model, "west")


def test_a_plug_in_that_makes_a_broken_model_is_named(tmp_path):
    source = "from umbel import Rule\nclass Broken(Rule):\n    def combine(self, p, n): return p[0] * float('nan')\n"
    (tmp_path / "broken.py").write_text(source)
    with pytest.raises(RunError, match=r"broken\.py' made an unusable model"):
        umbel.simulate(strategy=tmp_path / "broken.py")


@pytest.mark.parametrize("noise", ["edge_noise", "feature_noise"])
def test_the_papers_corruptions_hurt(noise):
    clean, damaged = (umbel.simulate(compare=False, **{noise: share}).accuracy_at_sites for share in (0, 0.8))
    assert damaged < clean - 0.03


def test_the_comparison_adds_no_warning_to_those_of_the_run(caplog):
    def warnings(compare):
        caplog.clear()
        umbel.simulate(sites=10, partition="random", attack="flip", attackers=1, compare=compare)
        return [record.message for record in caplog.records if record.levelname == "WARNING"]

    assert warnings(compare=True) == warnings(compare=False) != []


def test_a_split_is_fair_even_if_the_labels_were_drawn_with_its_seed():
    labels = np.zeros(1000, int)
    labels[np.random.default_rng(0).permutation(1000)[:200]] = 1
    arrays = synthetic_arrays(1000, 3000, 8, 2) | {"y": labels}
    graph = with_split(from_arrays(arrays, "graph", as_stored=False), seed=0)
    for part in Split.TRAIN, Split.TEST:
        assert graph.labels[graph.labelled(part)].mean() == pytest.approx(0.2, abs=0.08)
