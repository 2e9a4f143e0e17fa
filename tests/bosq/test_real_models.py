"""The real encoder and a real small LLM, in this process and behind `transformers serve`."""

import os
import socket
import subprocess
import time
from urllib.request import urlopen

import pytest
import torch
from text_graphs import TOPICS, write_graph
from transformers import AutoTokenizer

import umbel
from umbel.llm_service import ClassQuestion
from umbel.llm_service.guidance import Guide
from umbel.llm_service.models import pretrained

pytestmark = pytest.mark.llm
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def served(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["transformers", "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--dtype", "float32"]  # Most CPUs only emulate the weights' own bfloat16.
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # On busy cores, threads spin while they wait.
    with (
        (log := tmp_path / "serve.log").open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=one_thread) as process,
    ):
        try:
            deadline = time.monotonic() + 600
            while not is_up(url := f"http://127.0.0.1:{port}"):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield url
        finally:
            process.terminate()


def is_up(url):
    try:
        with urlopen(f"{url}/health", timeout=5):
            return True
    except OSError:
        return False


def check(folder, **options):
    data = write_graph(folder, 60, change=lambda row: row | {"text": f"On {row['label']}: {row['text']}."})
    first, again = (umbel.explain(data, budget=2, answer_tokens=64, **options) for _ in range(2))
    answered = [node for node in first.chosen if node["explanation"]]
    assert answered
    assert all(node["verdict"] in TOPICS and node["prompt_tokens"] > 50 for node in answered)
    assert again.result["llm"]["reused"] == len(answered)
    assert first.result["accuracy"] > 0.7


def test_the_embedded_model(tmp_path):
    check(tmp_path / "graph", llm=MODEL)


def test_the_text_picks_the_class_and_not_the_models_liking_for_its_name():
    tokenizer = AutoTokenizer.from_pretrained(pretrained(MODEL).folder)
    question = ClassQuestion("", ("cs.AI", "cs.CV", "cs", 'a "b"', "音乐"))
    liking = 10 * torch.randn(len(tokenizer), generator=torch.Generator().manual_seed(0))
    guide = Guide(question, tokenizer, lambda reply: liking)
    for opening in question.openings():
        process, reply = guide.processor(1, 0), torch.empty(1, 0, dtype=torch.long)
        for token in tokenizer.encode(opening):
            logits = liking.clone()
            logits[token] += 0.1  # All that the text contributes.
            reply = torch.hstack([reply, process(reply, logits[None]).argmax(1, keepdim=True)])
        assert tokenizer.decode(reply[0]) == opening


def test_a_real_server_that_ignores_the_schema(tmp_path, served):
    check(tmp_path / "graph", llm=served, timeout=900)
