import json
from functools import partial

import numpy as np
import pytest
from csv_rows import read_csv
from text_graphs import TOPICS, write_encoder, write_graph

import umbel
from umbel.bosq.selectors import BUILT_IN, Selector
from umbel.datasets.synthetic import synthetic_arrays
from umbel.errors import DataError, RunError, SettingsError, UploadError


@pytest.fixture
def folder(tmp_path):
    return write_graph(tmp_path / "graph")


@pytest.fixture
def explain(folder, encoder):
    return partial(umbel.explain, encoder=encoder, explanations=folder / "answers.jsonl", budget=18, steps=30)


def test_verdicts_beat_the_run_with_no_llm_which_is_a_budget_of_zero(explain, tmp_path):
    data = write_graph(tmp_path / "many", labels=(8, 2))
    result, without = explain(data, budget=36).result, explain(data, budget=0).result
    assert result["accuracy"] > result["no_llm"]["accuracy"] + 0.1
    assert (without["accuracy"], without["llm_calls"]) == (result["no_llm"]["accuracy"], 0)


def test_the_text_of_explanations_helps_by_itself(explain, folder):
    result = explain(folder, budget="all", use="text", model="gcn").result
    assert result["llm_calls"] == 150
    assert result["accuracy"] > result["no_llm"]["accuracy"] + 0.1


def test_an_llm_that_always_says_the_same_is_not_believed(explain, tmp_path, server):
    run = explain(write_graph(tmp_path / "many", labels=(8, 2)), explanations=None, llm=server.url, budget=40)
    assert {node["verdict"] for node in run.chosen} == {"biology"}
    assert sum(node["weight"] for node in run.chosen) < 2
    assert run.result["accuracy"] > run.result["no_llm"]["accuracy"] - 0.03


def test_one_that_mostly_names_its_favourite_is_found_out_and_does_no_harm(explain, tmp_path):
    data, names = write_graph(tmp_path / "many", labels=(8, 2)), list(TOPICS)
    verdicts = {f"n{node}": names[node % 3 if node % 10 < 3 else 0] for node in range(150)}
    lines = [json.dumps({"id": node, "explanation": verdict}) for node, verdict in verdicts.items()]
    (answers := tmp_path / "a.jsonl").write_text("\n".join(lines))
    run = explain(data, explanations=answers, budget="80%", use="verdict")
    assert {habit["called"] for habit in run.result["llm"]["confusions"]} == {"biology"}
    assert run.result["accuracy"] >= run.result["no_llm"]["accuracy"]


@pytest.mark.parametrize("selector", BUILT_IN)
def test_every_selector_spends_the_budget_exactly_and_repeats(explain, folder, server, selector):
    first, second = (explain(folder, explanations=None, llm=server.url, selector=selector) for _ in range(2))
    assert len(server.requests) - 1 == len(set(server.texts)) == first.result["llm_calls"] == 18
    assert first.predictions["explained"].sum() == second.result["llm"]["reused"] == 18
    assert np.array_equal(first.predictions["confidence"], second.predictions["confidence"])


def test_the_papers_selector_asks_only_where_the_training_loss_can_hear(explain, folder):
    graph = umbel.load(folder)
    heard = (graph.split == 1).astype(float)
    for _ in range(2):
        heard += graph.adjacency @ heard
    chosen = explain(folder, selector="bosq", budget=6).predictions["explained"] == 1
    assert np.mean(heard > 0) < 0.2
    assert np.sum(heard[chosen] > 0) >= 4


@pytest.mark.parametrize("selector", ["coverage", "bosq"])
def test_test_labels_reach_no_prompt_and_no_prediction(explain, folder, tmp_path, server, selector):
    other = write_graph(
        tmp_path / "other", change=lambda row: row | {"label": "canary"} if row["split"] == "test" else row
    )
    runs = [explain(data, explanations=None, llm=server.url, selector=selector) for data in (other, folder)]
    assert "canary" not in json.dumps(server.requests)
    assert runs[0].result["accuracy"] == 0
    assert all(
        np.array_equal(runs[0].predictions[name], column) for name, column in runs[1].predictions.items()
    )


def test_class_names_alone_are_enough(explain, folder, tmp_path):
    bare = write_graph(tmp_path / "bare", change=lambda row: {"id": row["id"], "text": row["text"]})
    with pytest.raises(DataError, match="--classes"):
        explain(bare)
    run = explain(bare, classes="biology, music, sailing", budget=45)
    assert run.result["accuracy"] is None
    assert np.mean(run.predictions["prediction"] == np.resize(list(TOPICS), 150)) > 0.6


def test_with_no_labels_only_an_llm_that_reads_outvotes_the_class_names(tmp_path, encoder):
    """The tiny encoder knows none of these names, so they bear out neither LLM."""
    bare = write_graph(tmp_path / "bare", change=lambda row: {"id": row["id"], "text": row["text"]})

    def weight(verdicts):
        lines = [{"id": f"n{node}", "explanation": f"Class {'xyz'[v]}."} for node, v in enumerate(verdicts)]
        (answers := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
        run = umbel.explain(bare, encoder=encoder, explanations=answers, classes="x,y,z", budget=60)
        return sum(node["weight"] for node in run.chosen)

    assert weight(np.random.default_rng(0).integers(3, size=150)) < 0.5 * weight(np.arange(150) % 3)


def test_a_partly_labelled_graph_with_no_split_trains_on_every_label(explain, tmp_path):
    def unsplit(row):
        return {"id": row["id"], "text": row["text"], "label": row["label"] * (row["split"] == "train")}

    result = explain(write_graph(tmp_path / "real", labels=(1, 0), change=unsplit)).result
    assert result["labels"] == {"train": 3, "validation": 0, "test": 0}


def test_nodes_with_no_text_are_predicted_but_never_asked_about(explain, tmp_path, server):
    data = write_graph(
        tmp_path / "gaps", 30, change=lambda row: row | {"text": ""} if "1" in row["id"] else row
    )
    run = explain(data, explanations=None, llm=server.url, budget="all")
    assert run.result["llm_calls"] == 18
    assert all(server.texts)
    assert set(run.predictions["prediction"]) <= set(TOPICS)


def test_columns_of_numbers_are_used_beside_the_text(explain, tmp_path):
    def measured(row):
        return row | {"text": "note", "size": 10 ** list(TOPICS).index(row["label"])}

    run = explain(write_graph(tmp_path / "sizes", change=measured), budget=0)
    assert (run.result["accuracy"], run.enriched.space.width) == (1, 32)


def test_misleading_edges_are_smoothed_less(tmp_path):
    np.savez(tmp_path / "g.npz", **synthetic_arrays(1500, 9000, 20, 4, homophily=0, signal=3))
    assert umbel.explain(tmp_path / "g.npz", budget=0).result["accuracy"] > 0.9


def test_precomputed_embeddings_need_no_encoder(tmp_path):
    np.savez(tmp_path / "g.npz", **synthetic_arrays(200, 600, 8, 3))
    lines = [{"id": node, "explanation": "Class 1.", "embedding": [node] * 8} for node in range(200)]
    (answers := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run = umbel.explain(tmp_path / "g.npz", budget="2%", selector="bosq", explanations=answers, steps=10)
    chosen = np.flatnonzero(run.predictions["explained"])
    assert len(chosen) == 4
    assert np.allclose(run.enriched.features[chosen], chosen[:, None], atol=1e-3)
    with pytest.raises(DataError, match="No node has text"):
        umbel.explain(tmp_path / "g.npz", budget=1)


def test_a_plain_graph_with_a_numeric_target(explain, tmp_path, server):
    def priced(row):
        return row | {"label": 100 * list(TOPICS).index(row["label"]) + int(row["id"][1:]) / 1000}

    data = write_graph(tmp_path / "prices", labels=(20, 10), change=priced)
    result = explain(data, explanations=None, llm=server.url, about="its price.", steps=100).result
    assert result["mae_constant"] == pytest.approx(200 / 3, abs=0.1)
    assert max(result["mae"], result["no_llm"]["mae"]) < 0.7 * result["mae_constant"]
    assert "its price." in server.requests[0]["messages"][0]["content"]


def test_an_array_of_fractions_is_a_numeric_target_too(tmp_path):
    arrays = synthetic_arrays(400, 800, 4, 2)
    np.savez(tmp_path / "g.npz", **arrays | {"y": arrays["x"][:, 0]})
    result = umbel.explain(tmp_path / "g.npz", budget=0).result
    assert result["mae"] < result["mae_constant"] * 0.6


def test_a_selector_can_be_plugged_in_but_cannot_overspend(explain, folder, tmp_path):
    (plugin := tmp_path / "last.py").write_text(
        "from umbel.bosq.selectors import Selector\n"
        "class Last(Selector):\n"
        "    def scores(self, search):\n"
        "        return range(search.task.size)\n"
    )
    assert [node["id"] for node in explain(folder, selector=plugin, budget=2).chosen] == ["n149", "n148"]

    class Greedy(Selector):
        def scores(self, search):
            search.ask(search.candidates)

    with pytest.raises(RunError, match="18 left in the budget"):
        explain(folder, selector=Greedy)


def test_sites_enrich_privately_then_federate_if_their_encoders_agree(explain, folder, tmp_path, encoder):
    other = write_encoder(tmp_path / encoder.name, seed=1)
    for seed, (site, model) in enumerate({"a": encoder, "b": encoder, "c": other}.items()):
        run = explain(
            write_graph(tmp_path / site, labels=(9, 2), seed=seed), encoder=model, out=tmp_path / site / "out"
        )
        graph = umbel.load(tmp_path / site / "out" / "enriched.npz")
        assert (graph.space, graph.classes, graph.ids[5]) == (run.enriched.space, tuple(TOPICS), "n5")
        assert (graph.adjacency != run.enriched.adjacency).nnz == 0
        umbel.summarize(tmp_path / site / "out" / "enriched.npz", out=tmp_path / f"{site}.upload")
    umbel.aggregate([tmp_path / "a.upload", tmp_path / "b.upload"], out=tmp_path / "m.model")
    with pytest.raises(UploadError, match="encoder"):
        umbel.aggregate([tmp_path / "a.upload", tmp_path / "c.upload"], out=tmp_path / "n.model")
    umbel.simulate(tmp_path / "a" / "out" / "enriched.npz", sites=2, partition="random")


def test_saved_answers_replay_the_run_and_are_never_overwritten(explain, folder, tmp_path):
    first, saved = explain(folder, out=tmp_path / "out"), tmp_path / "out" / "chosen.jsonl"
    assert np.array_equal(
        explain(folder, explanations=saved).predictions["prediction"], first.predictions["prediction"]
    )
    with pytest.raises(SettingsError, match="overwrite"):
        explain(folder, explanations=saved, out=tmp_path / "out")


def test_stored_answers_that_cannot_be_used_are_counted(explain, folder, tmp_path, caplog):
    lines = [{"id": name, "explanation": "Hard to say."} for name in ("n20", "n21", "nobody")]
    (answers := tmp_path / "vague.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert explain(folder, explanations=answers).result["llm_calls"] == 2
    assert "1 ids name no node" in caplog.text
    assert "2 stored explanations give no verdict" in caplog.text


def test_a_dry_run_and_a_bad_key_both_stop_before_the_encoding(folder, server, tmp_path):
    options = {"llm": server.url, "budget": "10%", "encoder": tmp_path / "absent", "out": tmp_path / "out"}
    estimate = umbel.explain(folder, dry_run=True, **options).result["llm"]
    assert (estimate["calls"], estimate["completion_tokens"]) == (15, 15 * 256)
    assert 15 * 50 < estimate["prompt_tokens"] < 15 * 150
    assert not server.keys_seen
    server.key = "secret"
    with pytest.raises(RunError, match="API key"):
        umbel.explain(folder, **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"budget": -1}, "whole number"),
        ({"selector": "best"}, "'best' is unknown"),
        ({"llm": "some/model"}, "not both"),
        ({"device": "cuda:99"}, "CUDA devices"),
        ({"tables": "."}, "--tables goes with"),
        ({"encoder": "none", "use": "text", "explanations": None}, "paid for and unused"),
    ],
)
def test_bad_settings_are_named(explain, folder, options, problem):
    with pytest.raises(SettingsError, match=problem):
        explain(folder, **options)


def test_verdicts_travel_in_the_enriched_graph_even_with_no_labels(explain, tmp_path):
    bare = write_graph(tmp_path / "bare", change=lambda row: {"id": row["id"], "text": row["text"]})
    run = explain(bare, classes="sailing, biology, music", budget=45, out=tmp_path / "out")
    graph = umbel.load(tmp_path / "out" / "enriched.npz")
    weights = dict(zip(graph.ids, graph.verdicts.sum(axis=1), strict=True))
    assert [weights[node["id"]] for node in run.chosen] == pytest.approx([n["weight"] for n in run.chosen])
    assert graph.classes == tuple(TOPICS)
    heard = np.flatnonzero(run.predictions["explained"])
    assert np.mean(graph.verdicts[heard].argmax(axis=1) == heard % 3) > 0.9


@pytest.mark.parametrize("selector", ["coverage", "bosq"])
def test_a_person_is_sent_to_unlabelled_nodes_with_no_llm(explain, folder, tmp_path, selector):
    run = explain(folder, explanations=None, budget=0, suggest=6, selector=selector, out=tmp_path / "out")
    rows = read_csv(tmp_path / "out" / "to_label.csv")
    assert len({row["id"] for row in rows} - {f"n{node}" for node in range(12)}) == 6
    assert all(row["text"].endswith(f"x{row['id'][1:]}") and not row["label"] for row in rows)
    assert run.result["llm_calls"] == 0
    with pytest.raises(SettingsError, match="a person's labels"):
        explain(folder, suggest=6, out=tmp_path / "out")


def test_a_person_is_sent_first_to_where_the_labels_are_not(tmp_path):
    arrays = synthetic_arrays(400, 2000, 16, 4, signal=5)
    labels = np.where((arrays["y"] < 3) & (np.arange(400) < 60), arrays["y"], -1)
    np.savez(tmp_path / "g.npz", **arrays | {"y": labels})
    suggested = umbel.explain(tmp_path / "g.npz", budget=0, suggest=3).suggested["id"]
    assert arrays["y"][suggested[0]] == 3


@pytest.mark.parametrize("labels", [(0, 0), (2, 2)])
def test_a_simulation_explains_at_each_site_and_federates_the_verdicts(tmp_path, encoder, labels, caplog):
    data = write_graph(
        tmp_path / "g", labels=labels, change=lambda r: r | {"text": f"{r['label']} {r['text']}"}
    )
    options = {"sites": 2, "partition": "random", "encoder": encoder, "explanations": data / "answers.jsonl"}
    record = umbel.simulate(data, budget=6, out=tmp_path / "out", **options).record
    assert (record["llm"]["calls"], len(record["took_part"])) == (12, 2)
    assert record["accuracy_at_sites"] > 0.7
    assert "name no node" not in caplog.text
    with pytest.raises(SettingsError, match="needs --budget"):
        umbel.simulate(data, **options)
