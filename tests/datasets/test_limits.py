"""Input past a limit is refused in little memory, and no run costs the user a file."""

import gzip
import os
import signal
import subprocess
import sys
import tempfile
import threading

import numpy as np
import pytest

import umbel
from umbel.datasets.tabular.table import database
from umbel.errors import SettingsError, UmbelError
from umbel.relational.task_file import read_task_file

NODES = "id,label,x\n" + "".join(f"{i},{'ab'[i % 2]},{i % 2}\n" for i in range(300))
CAPPED = """
import resource, sys, psutil, umbel, umbel.datasets.tabular.files
cap = psutil.Process().memory_info().vms + (900 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(umbel.load(path))
    except umbel.errors.DataError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_oversized_input_is_refused_under_a_cap_on_memory(folder):
    gigabyte = gzip.compress(b"a" * 10**7) * 100

    def sparse_npz(width, classes):
        x = {"x_data": [], "x_indices": np.zeros(0, int), "x_indptr": [0] * 51, "x_shape": [50, width]}
        return lambda path: np.savez(path, **x, edge_index=[[0], [1]], y=np.arange(50) % classes)

    cases = {
        "first.csv.gz": (gzip.compress(b"id,text\n1,") + gigabyte, "line 2: a row may hold"),
        "last.csv.gz": (gzip.compress(NODES.encode()) + gigabyte, "line 302: a row may hold"),
        "last.csv": (NODES + "a" * 40_000_000, "line 302: a row may hold"),
        "g.graphml.gz": (gzip.compress(b'<graphml><node id="') + gigabyte, "a value of many megabytes"),
        "many.csv": ("id,label\n" + "".join(f"{i},c{i // 2}\n" for i in range(24_000)), "12,000 classes"),
        "wide.npz": (sparse_npz(2 * 10**9, 2), "2,000,000,000 features"),
        "means.npz": (sparse_npz(10**7, 50), "Their product"),
        "far.npz": (lambda path: np.savez(path, x=np.eye(2), edge_index=[[0], [2**27]]), "names node"),
        "deep.json": ("[" * 100_000, "nested too deeply"),
        "deep.gml": ("graph [ " + "a [ " * 100_000, "nested too deeply"),
    }
    site = folder({name: content for name, (content, _) in cases.items()})
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, *cases], cwd=site, text=True)
    for line, (_, cause) in zip(printed.splitlines(), cases.values(), strict=True):
        assert cause in line


@pytest.mark.parametrize("text", ["a = " + "[" * 100_000, "a." * 100_000 + "a = 1"], ids=["lists", "keys"])
def test_deeply_nested_settings_are_refused(text, folder):
    site = folder(t_toml=text, result_json="[" * 100_000)
    for read, path in (
        (umbel.benchmark, site / "t.toml"),
        (read_task_file, site / "t.toml"),
        (umbel.report, site),
    ):
        with pytest.raises(UmbelError, match="nested too deeply"):
            read(path)


def test_ctrl_c_inside_a_query_stays_an_interrupt():
    with pytest.raises(KeyboardInterrupt), database(small=True) as db:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        db.connection.execute("SELECT max(hash(range)) FROM range(2000000000)")


def test_no_copy_of_a_table_reaches_the_disk(folder, tmp_path, monkeypatch):
    site = folder(nodes_csv="An irregular file\n" + NODES)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert umbel.load(site).num_nodes == 300
    with database() as db:
        assert db.connection.sql("SELECT current_setting('temp_directory')").fetchall() == [("",)]


def test_an_output_never_replaces_an_input_a_key_or_a_ledger(folder):
    site = folder(customers_csv=NODES, calls_csv="source,target\n1,2\n")
    model = umbel.aggregate([umbel.summarize(site, site="a")])
    umbel.keys("a", site / "keys")
    umbel.summarize(site, epsilon=1, classes="a,b", ledger=site / "keys/spent")
    (site / "keys/link").symlink_to(site / "calls.csv")
    before = {path: path.read_bytes() for path in site.rglob("*") if path.is_file()}
    for path in before:
        with pytest.raises(SettingsError, match="would overwrite"):
            umbel.summarize(site, out=path)
        with pytest.raises(SettingsError, match="would overwrite"):
            umbel.predict(model, site, out=path)
    assert {path: path.read_bytes() for path in before} == before
    for _ in range(2):  # An earlier output is no input.
        umbel.predict(model, site, out=site / "nodes_scored.csv")


def test_a_simulation_does_not_replace_its_input(folder):
    site = folder(predictions_csv=NODES)
    with pytest.raises(SettingsError, match="would overwrite"):
        umbel.simulate(site / "predictions.csv", sites=2, out=site)
