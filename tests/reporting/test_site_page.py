import html
from pathlib import Path

import pytest

import umbel

SITES = ("north", "south", "west")


def page(model, data, **options):
    site_model = umbel.adapt(model, data, "own.model", **options)
    return site_model, html.unescape(Path("own.model.html").read_text())


@pytest.mark.parametrize("masked", [False, True])
def test_it_has_the_gain_each_class_and_the_real_upload(organisations, masked):
    for site in SITES * masked:
        umbel.keys(site, "keys")
    masks = {"roster": "keys", "classes": umbel.load("all").classes, "round": "1"}
    uploads = [
        umbel.summarize(site, **(masks | {"key": f"keys/{site}.key"} if masked else {})) for site in SITES
    ]
    site_model, text = page(umbel.aggregate(uploads), "north")
    gain, disclosed = site_model.gain, umbel.inspect(uploads[0]).record()
    assert "<h1>north</h1>" in text and f"On {gain.labels} labels" in text
    assert all(f"{100 * each.recall:.1f}" in text and each.name in text for each in gain.classes)
    assert all(sentence in text for sentence in [*disclosed["statements"], *disclosed["classes"]])
    assert ("It is masked" in text) == masked
    umbel.SiteModel.read("own.model").report("again.html")
    assert Path("again.html").read_bytes() == Path("own.model.html").read_bytes()


def test_it_says_when_a_site_sent_nothing_or_cannot_know(organisations, monkeypatch):
    model = umbel.aggregate([umbel.summarize(site) for site in SITES[1:]])
    assert "No upload of this site is in the model" in page(model, "north", site="north")[1]
    monkeypatch.setenv("UMBEL_HOME", str(organisations / "another machine"))
    text = page(model, "south")[1]
    assert "That is not known" in text and "No gain is reported" in text
