import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import umbel
from umbel.datasets.named import NAMES
from umbel.datasets.synthetic import synthetic_arrays
from umbel.errors import SettingsError
from umbel.simulation.benchmark.grid import BenchmarkGrid

GRIDS = sorted((Path(__file__).parents[3] / "benchmarks" / "grids").rglob("*.toml"))
PLUGIN = "import umbel\nclass Mine(umbel.Rule):\n    def combine(self, prototypes, counts):\n        {}\n"


@pytest.fixture
def grid(tmp_path):
    """A grid file beside two graphs and a plug-in, all of which it names by relative paths."""
    for seed, name in enumerate("ab"):
        np.savez(tmp_path / f"{name}.npz", **synthetic_arrays(300, 900, 16, 3, seed=seed))
    (tmp_path / "mine.py").write_text(PLUGIN.format("return prototypes[0]"))
    (tmp_path / "grid.toml").write_text(
        'graphs = ["a.npz", "b.npz"]\nseeds = [0, 1, 2]\n[settings]\nsites = [2, 4]\n'
        '[methods]\ndefault = {}\nmine = { strategy = "mine.py", readout = "cosine", min-class-count = 1 }\n'
    )
    return tmp_path / "grid.toml"


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_run_equals_the_simulation_with_its_settings(grid, tmp_path):
    result = umbel.benchmark(grid)
    assert len(result.runs) == 24 and not result.failures
    mine = {"strategy": tmp_path / "mine.py", "readout": "cosine", "min_class_count": 1}
    for run in result.runs:
        options = {
            "sites": int(run["variant"].removeprefix("sites=")),
            **(mine if run["method"] == "mine" else {}),
        }
        record = umbel.simulate(tmp_path / run["graph"], seed=run["seed"], compare=False, **options).record
        for key in ("accuracy_at_sites", "macro_f1_full_graph", "upload_bytes"):
            assert run[key] == record[key]


def test_methods_that_change_the_sites_do_not_share_them(grid, tmp_path):
    methods = {
        "plain": {},
        "noisy": {"feature-noise": 0.9},
        "masked": {"masked": True},
        "alone": {"alone": True},
    }
    graph = str(tmp_path / "a.npz")
    runs = {
        run["method"]: run
        for run in umbel.benchmark({"graphs": [graph], "seeds": [0], "methods": methods}).runs
    }
    for name, options in ("plain", {}), ("noisy", {"feature_noise": 0.9}), ("masked", {"masked": True}):
        record = umbel.simulate(graph, seed=0, **options).record
        assert (runs[name]["accuracy_at_sites"], runs[name]["upload_bytes"]) == (
            record["accuracy_at_sites"],
            record["upload_bytes"],
        )
    assert runs["alone"]["accuracy_at_sites"] == record["methods"][-1]["accuracy_at_sites"]
    assert runs["alone"]["traffic"] == 0


def test_intervals_are_students_over_seeds(grid, tmp_path):
    umbel.benchmark(grid, tmp_path / "out")
    chosen = {"method": "mine", "variant": "sites=4"}.items()
    runs = [row for row in rows(tmp_path / "out" / "runs.csv") if chosen <= row.items()]
    values = np.array([float(run["accuracy_at_sites"]) for run in runs]).reshape(2, 3)
    summary = [row for row in rows(tmp_path / "out" / "summary.csv") if chosen <= row.items()]
    found = {row["graph"]: row for row in summary if row["measure"] == "accuracy_at_sites"}
    for graph, sample in ("a.npz", values[0]), ("(mean)", values.mean(axis=0)):
        low, high = stats.ttest_1samp(sample, 0).confidence_interval()
        assert float(found[graph]["mean"]) == pytest.approx(sample.mean())
        assert float(found[graph]["margin"]) == pytest.approx((high - low) / 2)
        assert (
            f"{100 * sample.mean():.1f} ±{50 * (high - low):.1f}"
            in (tmp_path / "out" / "summary.md").read_text()
        )


def test_a_killed_benchmark_carries_on_where_it_stopped(grid, tmp_path, cli):
    out, wait = tmp_path / "out", tmp_path / "wait"
    wait.touch()
    stall = (
        f"while len(counts) > 2 and __import__('os').path.exists({str(wait)!r}): print('stalled', flush=True)"
    )
    (tmp_path / "mine.py").write_text(PLUGIN.format(f"{stall}\n        return prototypes[0]"))
    command = [sys.executable, "-m", "umbel", "benchmark", grid, "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"stalled\n"
        process.kill()
    finished = (out / "journal.jsonl").read_text().count('"key"')
    with (out / "journal.jsonl").open("a") as journal:
        journal.write('\n{"key": "cut sh')
    wait.unlink()
    done = cli("benchmark", grid, "--out", out)
    assert 0 < finished < 24 and f"24 runs, {finished} of them reused" in done.stdout
    assert "24/24" in done.stderr
    resumed, whole = json.loads((out / "result.json").read_text())["runs"], umbel.benchmark(grid).runs
    assert [run["accuracy_at_sites"] for run in resumed] == [run["accuracy_at_sites"] for run in whole]
    assert umbel.benchmark(grid, out).record["reused"] == 24


def test_a_run_is_repeated_when_what_it_depends_on_changes(grid, tmp_path, monkeypatch):
    def reused(**options):
        return umbel.benchmark(grid, tmp_path / "out", **options).record["reused"]

    assert (reused(), reused(), reused(fresh=True)) == (0, 24, 0)
    (tmp_path / "mine.py").write_text(PLUGIN.format("return prototypes[-1]"))
    assert reused() == 12
    np.savez(tmp_path / "a.npz", **synthetic_arrays(300, 900, 16, 3, seed=9))
    assert reused() == 12
    grid.write_text(grid.read_text().replace("[2, 4]", "[2, 3]"))
    assert reused() == 12
    monkeypatch.setattr(
        "umbel.simulation.benchmark.bench.PACKAGE", tmp_path / "empty"
    )  # As if umbel's own code had changed.
    assert reused() == 0


def test_a_failing_method_costs_the_others_nothing_and_fails_the_command(grid, tmp_path, cli):
    (tmp_path / "mine.py").write_text(PLUGIN.format("return 1 / 0"))
    done = cli("benchmark", grid, "--out", tmp_path / "out", fails=True)
    assert "12 of 24 runs failed" in done.stderr and "mine.py, line 4" in done.stderr
    for run in rows(tmp_path / "out" / "runs.csv"):
        assert bool(run["accuracy_at_sites"]) == (run["method"] == "default") != bool(run["failure"])


def test_a_graph_that_cannot_be_read_fails_only_its_own_runs(grid, tmp_path):
    (tmp_path / "a.npz").write_text("not arrays")
    failures = umbel.benchmark(grid).failures
    assert len(failures) == 12 and all(
        run["graph"] == "a.npz" and "a.npz" in run["failure"] for run in failures
    )


def test_a_mean_is_withheld_unless_every_graph_has_a_figure(grid, tmp_path):
    graphs = [str(tmp_path / name) for name in ("a.npz", "b.npz")]
    methods = {"both": {}, "one": {"graphs": graphs[:1]}}
    summary = umbel.benchmark({"graphs": graphs, "seeds": [0], "methods": methods}).summary
    assert {row["method"] for row in summary if row["graph"] == "(mean)"} == {"both"}


def test_names_stay_text_in_markdown_and_in_spreadsheets(grid, tmp_path):
    name = "=a|b <i>*c*</i>\n[d](e)"
    umbel.benchmark(
        {"graphs": [str(tmp_path / "a.npz")], "seeds": [0], "methods": {name: {}}}, tmp_path / "out"
    )
    assert r"| =a\|b \<i\>\*c\*\</i\> \[d\](e) |" in (tmp_path / "out" / "summary.md").read_text()
    assert rows(tmp_path / "out" / "runs.csv")[0]["method"] == f"'{name}"


def test_a_tuned_method_keeps_its_best_candidate_by_validation_labels(grid, tmp_path):
    rivals = {"readout": "cosine", "alpha": [0.0, 0.4, 0.9]}
    methods = {"each": rivals, "tuned": rivals | {"tune": "validation_accuracy"}}
    plan = {
        "graphs": [str(tmp_path / "a.npz")],
        "seeds": [0],
        "settings": {"sites": [2, 3]},
        "methods": methods,
    }
    runs = umbel.benchmark(plan).runs
    tuned = [run for run in runs if run["method"] == "tuned"]
    assert [run["variant"] for run in tuned] == ["sites=2", "sites=3"]
    for run, each in zip(tuned, (runs[:3], runs[3:6]), strict=True):
        best = max(each, key=lambda rival: rival["validation_accuracy"])
        assert best["variant"] == f"{run['variant']}, {run['tuned']}" and run["tuned"] != "alpha=0.0"
        assert run["accuracy_at_sites"] == best["accuracy_at_sites"]


def test_params_vary_like_settings_and_a_method_overrides_the_grid():
    shared = {"sites": [2, 3], "params": {"rounds": 2, "optimizer": "adam"}}
    methods = {"m": {"strategy": "fedavg", "sites": 5, "params": {"rate": [0.1, 0.2]}}}
    runs = BenchmarkGrid.parse(
        {"graphs": ["synthetic"], "seeds": [7], "settings": shared, "methods": methods}
    ).runs(Path())
    assert [(run.variant, run.settings.sites, run.settings.params) for run in runs] == [
        (f"rate={rate}", 5, f'seed=7, rounds=2, optimizer="adam", rate={rate}') for rate in (0.1, 0.2)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graphs = [", "bad.toml"),
        ('graph = ["cora"]', "Did you mean 'graphs'"),
        ('graphs = ["cora"]\nclock = "cpu"\n[settings]\nengine = "flower"', "only this process"),
        ('graphs = ["cora"]\nshow = ["speed"]', "show"),
        ('graphs = ["cora"]\n[settings]\nsites = []', "'sites' is empty"),
        ('graphs = ["cora"]\n[settings]\nseed = [1, 2]', "under 'seeds'"),
        ('graphs = ["cora"]\n[methods.m]\nalone = true\npooled = true', "not both"),
        ('graphs = ["cora"]\n[methods.m]\nalone = "trees"\nparams = { leafs = 4 }', "Did you mean 'leaves'"),
        ('graphs = ["cora"]\n[methods.m]\nalpha = [0.1, 7]', "'m': alpha"),
        ('graphs = ["cora"]\n[methods.m]\nstrategy = "spaer"', "'m': 'spaer' is unknown"),
    ],
)
def test_a_bad_grid_is_refused_before_any_run(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        umbel.benchmark(tmp_path / "bad.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("path", GRIDS, ids=lambda path: path.stem)
def test_the_ready_grids_ask_for_valid_runs_on_named_graphs(path):
    runs = BenchmarkGrid.read(path).runs(path.parent)
    named = {run.settings.data in (*NAMES, "synthetic") for run in runs}
    assert named == {path.stem not in ("held-out", "tabular")}
