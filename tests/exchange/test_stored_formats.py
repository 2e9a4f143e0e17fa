"""Files that umbel wrote in each released format. They never change, and every later release must open them.

`samples/1` comes from three generated sites. Its key was made for it, and protects nothing.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from csv_rows import read_csv

import umbel
from umbel.errors import PolicyError

SAMPLES = Path(__file__).parent / "samples" / "1"
SITES = ("a", "b", "c")


@pytest.mark.parametrize("kind", ["plain", "masked", "noisy", "ridge"])
def test_uploads_still_make_the_model_that_they_made(kind):
    remade = umbel.aggregate([SAMPLES / f"{site}.{kind}" for site in SITES])
    stored = umbel.inspect(SAMPLES / f"{kind}.global").item
    assert (remade.protocol, remade.sites, remade.summary.classes) == (
        stored.protocol,
        SITES,
        ("high", "low"),
    )
    for name, values in stored.arrays.items():
        if name != "extra/receipts":
            np.testing.assert_allclose(remade.arrays[name], values, atol=1e-4)


@pytest.mark.parametrize("kind", ["plain", "masked", "noisy", "ridge"])
@pytest.mark.parametrize("readout", ["cosine", "adaptive"])
def test_models_still_label_the_same_tables(kind, readout):
    prediction = umbel.predict(SAMPLES / f"{kind}.global", SAMPLES / "a", readout=readout)
    assert prediction.gain is None
    assert list(prediction.columns["prediction"]) == [
        row["label"] for row in read_csv(SAMPLES / "a/nodes.csv")
    ]


def test_a_ledger_remembers_its_masks_and_its_budget_and_the_keys_still_serve(tmp_path):
    options = {"ledger": shutil.copy(SAMPLES / "ledger.sqlite", tmp_path), "classes": "high,low"}
    keys = {
        "key": shutil.copy(SAMPLES / "a.sample-key", tmp_path),
        "roster": SAMPLES / "roster.pub",
        "round": "1",
    }
    with pytest.raises(PolicyError, match="already hidden other data"):
        umbel.summarize(SAMPLES / "a", min_class_count=99, **keys, **options)
    with pytest.raises(PolicyError, match="past its limit"):
        umbel.summarize(SAMPLES / "a", epsilon=50, epsilon_limit=51, **options)
    assert umbel.summarize(SAMPLES / "a", **keys | {"round": "2"}, **options).site == "a"


def test_a_saved_run_still_makes_its_report(tmp_path):
    shutil.copytree(SAMPLES / "run", tmp_path / "run")
    umbel.report(tmp_path / "run")
    assert "SPEAR as published" in (tmp_path / "run/report.html").read_text()
