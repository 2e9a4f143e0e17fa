import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from csv_rows import read_csv
from literal import random_graph
from sites import CLASSES

import umbel
from umbel.datasets.synthetic import synthetic_arrays
from umbel.errors import DataError, PolicyError, SettingsError, UploadError

pytestmark = pytest.mark.usefixtures("organisations")


def uploads(**options):
    for site in CLASSES:
        umbel.summarize(site, f"{site}.upload", **options)
    return [f"{site}.upload" for site in CLASSES]


@pytest.mark.parametrize("strategy", ["spear", "pooled", "ridge", "robust"])
def test_files_give_the_predictions_of_simulate(strategy):
    umbel.aggregate(uploads(strategy=strategy, share_extras=True), "global.model", strategy=strategy)
    for site in CLASSES:
        umbel.predict("global.model", site, f"{site}.csv")
    assert umbel.simulate("all", strategy=strategy, out="run").accuracy_at_sites > 0.85
    by_file = [row for site in CLASSES for row in read_csv(Path(f"{site}.csv"))]
    for ours, simulated in zip(by_file, read_csv(Path("run/predictions.csv")), strict=True):
        assert (ours["id"], ours["prediction"]) == (simulated["id"], simulated["prediction"])
        assert float(ours["confidence"]) == pytest.approx(float(simulated["confidence"]), abs=1e-3)
    assert {row["prediction"] for row in by_file} == {"fraud", "retail", "'=trade"}  # No formula.


def test_order_and_repeats_change_no_byte():
    files = uploads()
    shutil.copy(files[0], "again.upload")
    umbel.aggregate(files, "a.model")
    umbel.aggregate([*files[::-1], "again.upload", files[1]], "b.model")
    assert Path("a.model").read_bytes() == Path("b.model").read_bytes()


def test_a_model_labels_a_site_that_took_no_part_and_has_no_labels():
    west = umbel.load("west")
    prediction = umbel.predict(umbel.aggregate(uploads()[:2]), replace(west, labels=np.full(80, -1)))
    assert np.mean(prediction.columns["prediction"] == np.array(west.classes)[west.labels]) > 0.6
    assert prediction.gain is None


@pytest.mark.parametrize(
    ("options", "difference"),
    [({"alpha": 0.5}, "its alpha is 0.5, not 0.15"), ({"as_stored": True}, "its edges are as stored")],
)
def test_a_differing_upload_is_refused_or_with_a_quorum_left_out(options, difference):
    files = uploads()
    umbel.summarize("west", "west.upload", **options)
    with pytest.raises(UploadError, match=f"west.upload cannot be used: unlike north.upload, .*{difference}"):
        umbel.aggregate(files)
    assert umbel.aggregate(files[::-1], quorum=2).sites == ("north", "south")


def test_two_versions_from_one_site_are_refused():
    files = uploads()
    umbel.summarize("west", "newer.upload", min_class_count=11)
    with pytest.raises(UploadError, match="different uploads from a site named 'west'"):
        umbel.aggregate([*files, "newer.upload"])


def test_spellings_of_a_class_are_one_class_and_it_is_said(cli):
    nodes = Path("west/nodes.csv")
    nodes.write_text(nodes.read_text().replace("fraud", "FRAUD"))
    done = cli("aggregate", *uploads(), "--out", "global.model")
    assert "'FRAUD' and 'fraud' as one class" in done.stderr
    assert "3 classes" in done.stdout


DAMAGE = {
    "truncated": (lambda data: data[:-9], "truncated"),
    "empty": (lambda data: b"", "not one of umbel's files"),
    "foreign": (lambda data: b"id,label\n1,a\n", "not one of umbel's files"),
    "one bit": (lambda data: data[:-5] + bytes([data[-5] ^ 1]) + data[-4:], "checksum"),
    "later": (lambda data: data.replace(b'"umbel":"2 ', b'"umbel":"9 '), "upgrade"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_upload_is_named_and_the_earlier_model_survives(kind, cli):
    files, (damage, cause) = uploads(), DAMAGE[kind]
    Path("global.model").write_text("earlier")
    Path(files[1]).write_bytes(damage(Path(files[1]).read_bytes()))
    message = cli("aggregate", *files, "--out", "global.model", fails=True).stderr
    assert "south.upload" in message
    assert cause in message
    assert Path("global.model").read_text() == "earlier"


def test_mixed_up_files_are_refused():
    files = uploads()
    model = umbel.aggregate(files, "global.model")
    with pytest.raises(UploadError, match="a model, not an upload"):
        umbel.aggregate(["global.model"])
    with pytest.raises(UploadError, match="an upload, not a model"):
        umbel.predict(files[0], "west")
    with pytest.raises(SettingsError, match="overwrite the input"):
        umbel.predict(model, "west", "west/nodes.csv")
    with pytest.raises(DataError, match="does not have the model's features"):
        umbel.predict(model, random_graph(0))


def test_defaults_withhold_small_classes_test_labels_and_moments():
    graph = random_graph(0)
    graph.labels[:] = [0] * 3 + [1] * 2 + [2] * 115
    graph.split[5:] = 3
    assert umbel.summarize(graph).content.classes == ("0",)
    with pytest.raises(PolicyError, match="share-extras"):
        umbel.summarize(graph, strategy="ridge")


def test_inspect_accounts_for_the_file_which_quotes_no_cell(cli):
    file, north = uploads()[0], umbel.load("north").for_training()
    account = cli("inspect", file).stdout
    assert f"'fraud': {np.sum(north.labels == north.classes.index('fraud'))}\n" in account
    assert f"{Path(file).stat().st_size:,} bytes" in account
    assert "'income" in account
    assert not any(secret in Path(file).read_bytes() for secret in (b"north001", b"offshore"))


def test_arrays_draw_a_warning_only_for_options_that_concern_tables(caplog):
    np.savez("g.npz", **synthetic_arrays(60, 100, 5))
    umbel.summarize("g.npz")
    assert caplog.text == ""
    umbel.summarize("g.npz", label="kind")
    assert "--label does not apply" in caplog.text
