"""Files that an earlier umbel wrote must still open. Run this module to write samples of a new format."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import llm_double
import numpy as np
from text_graphs import TOPICS, write_encoder, write_graph

import umbel
from umbel.bosq.encoder import Encoder
from umbel.files import home
from umbel.llm_service import ClassQuestion, LlmOptions, connect

SAMPLES = Path(__file__).parent / "samples" / "1"
QUESTION = ClassQuestion("", tuple(TOPICS))


def restore(name):
    home().mkdir(parents=True)
    shutil.copy(SAMPLES / name, home())


def chosen():
    return [json.loads(line) for line in (SAMPLES / "chosen.jsonl").read_text().splitlines()]


def test_stored_answers_are_not_paid_for_again(server):
    """This also fails if the prompt changes, which would make every user pay again."""
    restore("answers.sqlite")
    outcomes = dict(
        connect(QUESTION, LlmOptions(llm=server.url)).outcomes([node["text"] for node in chosen()])
    )
    assert [outcomes[i].answer.verdict for i in range(3)] == [node["verdict"] for node in chosen()]
    assert not server.requests


def test_stored_embeddings_are_those_of_the_enriched_graph(encoder):
    restore("embeddings.sqlite")
    graph, reader = umbel.load(SAMPLES / "enriched.npz"), Encoder(str(encoder), 256)
    assert (graph.classes, graph.features.shape) == (tuple(TOPICS), (9, 32))
    reader.identity, reader.source = graph.space.encoder, None  # With no model, only the store can answer.
    for node in chosen():
        [expected] = reader.encode([f"{node['explanation']}\n{node['text']}"])
        assert np.allclose(graph.features[graph.ids == node["id"]], expected, atol=1e-6)


def test_the_chosen_nodes_replay_and_match_the_result():
    result = json.loads((SAMPLES / "result.json").read_text())
    replay = umbel.explain(
        SAMPLES / "enriched.npz", explanations=SAMPLES / "chosen.jsonl", budget="all"
    ).result
    assert result["format"] == replay["format"]
    assert result.keys() <= replay.keys()
    assert result["llm"]["prompt_tokens"] == replay["llm"]["prompt_tokens"] == 300


if __name__ == "__main__":  # PYTHONPATH=tests python tests/bosq/test_stored_formats.py
    with tempfile.TemporaryDirectory() as os.environ["UMBEL_HOME"], llm_double.serving() as double:
        os.chdir(home())
        data, model = write_graph(Path("graph"), 9, (1, 1)), write_encoder(Path("tiny"))
        umbel.explain(data, encoder=model, llm=double.url, budget=3).save(SAMPLES)
        (SAMPLES / "report.html").unlink()
        for store in home().glob("*.sqlite"):
            shutil.copyfile(store, SAMPLES / store.name)
