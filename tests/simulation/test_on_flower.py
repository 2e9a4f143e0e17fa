"""Real SuperLinks and Ray. Each run takes ten seconds or so, so each checks several things."""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

import umbel
from umbel.flower.superlink import CONNECTION, private_superlink

pytestmark = pytest.mark.flower
ROOT = Path(__file__).parents[2]


@pytest.fixture
def survivors(monkeypatch):
    """The processes that this test started and that are still there after a few seconds."""
    monkeypatch.setenv("UMBEL_TEST_MARK", mark := uuid.uuid4().hex)

    def find(patience=15):
        for _ in range(10 * patience + 1):
            processes = psutil.process_iter(["environ"])
            found = [p for p in processes if (p.info["environ"] or {}).get("UMBEL_TEST_MARK") == mark]
            if not found:
                break
            time.sleep(0.1)
        return found

    return find


def assert_same_as_local(out, data, **options):
    umbel.simulate(data, out=out / "local", **options)
    assert (out / "predictions.csv").read_bytes() == (out / "local/predictions.csv").read_bytes()
    flower, local = (json.loads((folder / "result.json").read_text()) for folder in (out, out / "local"))
    assert flower["settings"]["engine"] == "flower"
    assert (flower["tested"], flower["correct"]) == (local["tested"], local["correct"])


def test_both_engines_agree_and_nothing_is_left_running(cli, tmp_path, survivors):
    cli("simulate", "--engine", "flower", "--out", tmp_path)
    assert not survivors()
    assert_same_as_local(tmp_path, "synthetic")
    assert (tmp_path / "global.model").read_bytes() == (tmp_path / "local/global.model").read_bytes()


def test_a_masked_plug_in_with_relative_paths(cli, organisations):
    Path("mine.py").write_text((ROOT / "examples/naive_bayes.py").read_text())
    cli(
        "simulate", "--engine", "flower", "--data", "all", "--strategy", "mine.py", "--masked", "--out", "run"
    )
    assert_same_as_local(Path("run"), "all", strategy="mine.py")


def test_a_failed_run_exits_non_zero_with_its_cause(cli, tmp_path, survivors):
    done = cli(
        "simulate", "--engine", "flower", "--sites", 2, "--min-class-count", 999, fails=True, cwd=tmp_path
    )
    assert "No site uploaded a class" in done.stderr
    assert not survivors()


def test_a_killed_command_takes_its_superlink_along(tmp_path, survivors):
    command = [sys.executable, "-m", "umbel", "simulate", "--engine", "flower", "--out", tmp_path]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        while process.poll() is None and len(survivors(patience=0)) < 5:
            time.sleep(0.1)
        assert process.poll() is None
        process.kill()
    assert not survivors(patience=40)


def test_plain_flwr_run_with_its_two_nodes_and_its_stale_directory(organisations):
    plug_in = ROOT / "examples/trimmed_mean.py"
    (organisations / "daemon").mkdir()
    with private_superlink(organisations / "daemon") as environment:

        def run(config):
            command = ["flwr", "run", ".", CONNECTION, "--stream", "-c", config]
            return subprocess.check_output(
                command, env=environment, cwd=ROOT, text=True, stderr=subprocess.STDOUT
            )

        assert "each site alone" in run(
            f"data='{organisations}/all' out='{organisations}/run' strategy='{plug_in}'"
        )
        assert "data='all' is a relative path" in run("data='all'")  # It exists, where the daemon started.
    assert_same_as_local(organisations / "run", "all", strategy=plug_in)
