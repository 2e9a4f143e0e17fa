"""Small graphs with text, a tiny encoder for them, and the fixtures that tests of `explain` share."""

import json

import llm_double
import numpy as np
import pytest
from csv_rows import write_csv

TOPICS = {
    "biology": ["cell", "gene", "protein", "enzyme", "tissue"],
    "music": ["chord", "melody", "rhythm", "violin", "choir"],
    "sailing": ["mast", "keel", "harbour", "anchor", "tide"],
}
FILLER = ["note", "study", "long", "old", "first", "about", "small", "new"]


def write_graph(folder, nodes=150, labels=(2, 2), seed=0, change=lambda row: row):
    """Three topics. Each text has one word of its own topic, and the stored answers are all right."""
    rng, names, rows = np.random.default_rng(seed), list(TOPICS), []
    for node in range(nodes):
        topic, rank = names[node % 3], node // 3
        words = [rng.choice(TOPICS[topic]), *rng.choice(FILLER, 3), f"x{node}"]
        split = "train" if rank < labels[0] else "val" if rank < sum(labels) else "test"
        rows.append(change({"id": f"n{node}", "text": " ".join(words), "label": topic, "split": split}))
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "nodes.csv", rows)
    ends = [(node, node % 3 + 3 * rng.integers(nodes // 3)) for node in range(0, nodes, 2)]
    write_csv(folder / "edges.csv", [{"source": f"n{a}", "target": f"n{b}"} for a, b in ends])
    answers = [
        {"id": f"n{node}", "explanation": f"{names[node % 3].title()}, surely."} for node in range(nodes)
    ]
    (folder / "answers.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))
    return folder


def write_encoder(folder, seed=0):
    """A real BERT with random weights, which makes a serviceable bag of words and needs no download."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *TOPICS, *FILLER]
    words += [word for topic in TOPICS.values() for word in topic]
    BertTokenizer({word: i for i, word in enumerate(words)}, model_max_length=256).save_pretrained(folder)
    torch.manual_seed(seed)
    shape = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = BertModel(BertConfig(vocab_size=len(words), **shape))
    model.embeddings.position_embeddings.weight.data *= 0.1
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(autouse=True)
def fresh_stores(tmp_path, monkeypatch):
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("UMBEL_LLM_API_KEY", raising=False)


@pytest.fixture
def server():
    with llm_double.serving() as double:
        yield double
