"""The report's account of what left each site, against the bytes that the server was handed."""

import html
import re

import pytest

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays
from umbel.exchange.server import Server


class Fussy(umbel.Rule):
    def summarize(self, site):
        if site.ids[0] == 0:
            raise ValueError("no")
        return super().summarize(site)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Simulate, and return the record, the real uploads, the page's text and its last table's rows, by site."""
    uploads, receive = {}, Server.receive

    def overheard(server, site, data):
        uploads[site] = data
        receive(server, site, data)

    def simulate(data=None, **options):
        graph = data or from_arrays(synthetic_arrays(1200, 3600, 16, 5, signal=3), "small", as_stored=False)
        record = umbel.simulate(graph, compare=False, out=tmp_path / "out", **options).record
        section = (
            (tmp_path / "out" / "report.html")
            .read_text()
            .split("What left each site")[1]
            .split("</section>")[0]
        )
        rows = [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in section.split("<tr>")[2:]]
        return record, uploads, html.unescape(section), {site: cells for site, *cells in rows}

    monkeypatch.setattr(Server, "receive", overheard)
    return simulate


@pytest.mark.parametrize(
    "options",
    [{}, {"masked": True}, {"epsilon": 4, "classes": "0,1,2"}, {"strategy": "robust"}, {"strategy": "ridge"}],
    ids=str,
)
def test_each_row_has_the_size_and_the_classes_of_the_real_upload(run, options):
    record, uploads, text, rows = run(**options)
    assert rows.keys() == uploads.keys()
    for site in record["sites"]:
        upload = umbel.Upload.from_bytes(uploads[site["name"]])
        size, _, sent, kept = rows[site["name"]]
        besides = int(size.replace(",", "")) - len(uploads[site["name"]])
        assert besides > 0 if "masked" in options else besides == 0  # Masks take a census first.
        if "masked" in options or "epsilon" in options:
            assert sent == ", ".join(upload.content.classes)
        else:
            pairs = zip(upload.content.classes, upload.content.counts, strict=True)
            assert sent == ", ".join(f"{name} ({count:.0f})" for name, count in pairs)
        assert set(re.findall(r"(\d) \(", kept)) == site["labels"].keys() - set(upload.content.classes)
        assert all(sentence in text for sentence in umbel.inspect(upload).record()["statements"])


def test_sites_that_robust_ignores_are_not_said_to_be_used(run):
    record, _, _, rows = run(strategy="robust", partition="random", attack="flip", attackers=2)
    liars = [site["name"] for site in record["sites"] if site["attacker"]]
    assert [site for site, cells in rows.items() if cells[1] != "used it"] == liars == record["ignored"]


def test_a_site_that_failed_sent_nothing(run):
    record, uploads, _, rows = run(strategy=Fussy)
    (failed,) = record["left_out"]
    size, fate, sent, _ = rows[failed]
    assert failed not in uploads and (size, sent) == ("0", "–") and fate.startswith("left it out")


def test_column_names_are_said_to_leave(run, organisations):
    _, _, text, _ = run("all")
    assert all(name in text for name, _ in umbel.load("all").space.columns)
