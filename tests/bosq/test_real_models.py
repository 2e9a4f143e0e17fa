"""The real encoder and a real small LLM, in this process and behind `transformers serve`."""

import socket
import subprocess
import time
from urllib.request import urlopen

import pytest
from text_graphs import TOPICS, write_graph

import umbel

pytestmark = pytest.mark.llm
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def served(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["transformers", "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    with (
        (log := tmp_path / "serve.log").open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file) as process,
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
    first, again = (umbel.explain(data, budget=3, answer_tokens=64, **options) for _ in range(2))
    answered = [node for node in first.chosen if node["explanation"]]
    assert answered
    assert all(node["verdict"] in TOPICS and node["prompt_tokens"] > 50 for node in answered)
    assert again.result["llm"]["reused"] == len(answered)
    assert first.result["accuracy"] > 0.7


def test_the_embedded_model(tmp_path):
    check(tmp_path / "graph", llm=MODEL)


def test_a_real_server_that_ignores_the_schema(tmp_path, served):
    check(tmp_path / "graph", llm=served)
