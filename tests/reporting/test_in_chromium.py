import json
from dataclasses import replace

import pytest
from text_graphs import encoder, write_graph  # noqa: F401

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays

MARKUP = """"'></title></svg><img src=x onerror=alert(1)><script>alert(2)</script><marquee>&amp;"""


@pytest.mark.parametrize(("sites", "classes"), [(2, 2), (100, 6), (10, 40)])
def test_a_simulation_shows_every_site_and_class(browse, tmp_path, sites, classes):
    graph = from_arrays(synthetic_arrays(4000, 12_000, 64, classes, signal=3), "graph", as_stored=False)
    names = tuple(f"subject number {number:02}" for number in range(classes))
    result = umbel.simulate(replace(graph, classes=names), sites=sites, out=tmp_path)
    seen = browse(tmp_path / "report.html")
    rows, text, gain = seen["rows"], seen["text"], result.record["gain"]
    assert [rows[name] for name in ("Methods", "Sites", "Classes", "What left each site")] == [
        3,
        sites,
        classes,
        sites,
    ]
    assert all(name in text for name in names) and "this run" in text
    assert f"{100 * gain['federated']:.1f}% federated and {100 * gain['alone']:.1f}% alone" in text
    last = result.record["sites"][-1]["gain"]
    assert f"{100 * last['alone']:.1f}\t{100 * last['federated']:.1f}" in text


def test_markup_in_the_names_of_graphs_classes_and_sites_shows_as_text(browse, tmp_path):
    graph = from_arrays(synthetic_arrays(300, 900, 16, 3), f"graph {MARKUP}", as_stored=False)
    sites = (graph.ids % 2).astype(str).astype(object) + f" site {MARKUP}"
    umbel.simulate(replace(graph, classes=(MARKUP, "b", "x" * 500), sites=sites), out=tmp_path)
    text = browse(tmp_path / "report.html")["text"]
    assert f"graph {MARKUP}" in text and f"1 site {MARKUP}" in text and f"{MARKUP} (" in text


def test_markup_in_explanations_and_texts_shows_as_text(browse, tmp_path, encoder):  # noqa: F811
    folder = write_graph(tmp_path / "graph", change=lambda row: row | {"text": f"{row['text']} {MARKUP}"})
    answers = [{"id": f"n{node}", "explanation": f"Music, because {MARKUP}"} for node in range(150)]
    (folder / "answers.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))
    umbel.explain(
        folder, encoder=encoder, explanations=folder / "answers.jsonl", budget=7, out=tmp_path / "out"
    )
    seen = browse(tmp_path / "out" / "report.html")
    assert seen["rows"]["Chosen nodes"] == seen["text"].count(f"Music, because {MARKUP}") == 7
    assert seen["text"].count(MARKUP) == 14 and "LLM calls" in seen["text"]


def test_a_benchmark_sets_every_method_against_its_costs_even_one_that_failed(browse, tmp_path):
    methods = {MARKUP: {}, "alone": {"alone": True}, "pooled": {"sites": 1}, "broken": {"sites": 5000}}
    umbel.benchmark({"title": MARKUP, "graphs": ["synthetic"], "seeds": [0, 1], "methods": methods}, tmp_path)
    seen = browse(tmp_path / "report.html")
    assert seen["rows"]["Score against cost"] == 4 and seen["text"].startswith(MARKUP)
    assert (seen["rows"]["Accuracy at sites, %"], seen["rows"]["Runs that failed"]) == (3, 2)


def test_a_sites_own_page_fits_and_keeps_names_as_text(browse, organisations):
    model = umbel.aggregate([umbel.summarize("north", site=MARKUP), umbel.summarize("south")])
    umbel.adapt(model, "north", "north.model")
    assert browse(organisations / "north.model.html")["text"].startswith(MARKUP)
