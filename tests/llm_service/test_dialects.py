"""Servers other than vLLM. Their replies here follow their documentation, and were not recorded."""

import json

import numpy as np
import pytest
from llm_double import MODEL, completion, honest
from text_graphs import write_graph

import umbel
from umbel.errors import RunError
from umbel.llm_service import ClassQuestion, Explainer, LlmOptions, connect, endpoint

QUESTION = ClassQuestion("", ("Systems", "Theory"))
ANSWER = json.dumps({"label": "Theory", "explanation": "So."})


@pytest.fixture
def hosted(server):
    server.models = 200, {"data": [{"id": MODEL}]}
    return server


def verdicts(server, texts, **options):
    backend = connect(QUESTION, LlmOptions(llm=server.url, **options))
    explainer = Explainer(backend, len(texts), np.arange(len(texts)), texts.__getitem__, np.ones(len(texts)))
    explainer.probe()
    explainer.ask(range(len(texts)))
    explainer.finish()
    return [answer.verdict for answer in explainer.answers.values()]


def error(message, status=400, code=None):
    return status, {"error": {"message": message, "code": code}}


def reasoning_model(request):
    if "max_tokens" in request:
        return error(
            "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        )
    if "temperature" in request:
        return error("Unsupported value: 'temperature' does not support 0 with this model.")
    if request["reasoning_effort"] != "low":
        return error(
            "Unsupported value: 'reasoning_effort'. Supported values are: 'low', 'medium', and 'high'."
        )
    return honest(request) if request["max_completion_tokens"] > 1000 else completion("", "length")


def test_a_reasoning_models_parameters_are_learnt_once_and_on_no_nodes_text(hosted):
    hosted.reply = reasoning_model
    assert verdicts(hosted, ["On Theory", "On Systems"]) == ["Theory", "Systems"]
    assert sorted(hosted.texts) == ["On Systems", "On Theory"]
    hosted.requests.clear()
    assert verdicts(hosted, ["More Theory"]) == ["Theory"]
    assert len(hosted.requests) == 1


def test_a_parameter_that_is_unknown_is_dropped_at_once(hosted):
    refusal = error("Unrecognized request argument supplied: reasoning_effort")
    hosted.reply = lambda request: refusal if "reasoning_effort" in request else honest(request)
    assert verdicts(hosted, ["On Theory"]) == ["Theory"]
    assert len(hosted.requests) == 3


def test_a_refusal_with_no_cure_takes_one_request_and_comes_before_the_encoding(hosted, tmp_path):
    hosted.reply = lambda request: error("This model takes no system message.")
    with pytest.raises(RunError, match="takes no system message"):
        umbel.explain(write_graph(tmp_path / "g"), budget=9, llm=hosted.url, encoder=tmp_path / "absent")
    assert len(hosted.requests) == 1


def test_ollamas_default_tag_is_found_and_its_thinking_is_turned_off(server):
    server.models = 200, {"data": [{"id": "qwen3:latest"}, {"id": "qwen3:32b"}]}
    server.reply = lambda r: honest(r) if r.get("reasoning_effort") == "none" else completion("", "length")
    assert verdicts(server, ["On Theory"], llm_model="qwen3") == ["Theory"]
    assert {request["model"] for request in server.requests} == {"qwen3:latest"}


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_the_answer_after_a_think_block_is_read_and_given_room(hosted, opening):
    draft = '<think>{"label": "Systems", "explanation": "Perhaps."}'
    whole = f"{opening}{draft.removeprefix('<think>').join(['Say ', '?'])}</think>\n{ANSWER}"
    hosted.reply = lambda r: completion(whole) if r["max_tokens"] > 1000 else completion(draft, "length")
    assert verdicts(hosted, ["a"]) == ["Theory"]
    assert hosted.texts == ["a"]


def test_an_exhausted_quota_stops_the_run_at_once_and_keeps_what_was_paid_for(hosted):
    spent = error("You exceeded your current quota.", 429, "insufficient_quota")
    hosted.reply = lambda request: spent if len(hosted.texts) > 2 else honest(request)
    with pytest.raises(RunError, match="You exceeded your current quota"):
        verdicts(hosted, list("abcdefgh"), concurrency=1)
    assert hosted.texts == list("abc")
    hosted.reply = honest
    verdicts(hosted, list("abc"))
    assert hosted.texts == list("abcc")


@pytest.mark.parametrize("status", [400, 401, 404, 429, 500])
def test_a_servers_own_words_are_kept_without_the_key(hosted, monkeypatch, status):
    monkeypatch.setenv("UMBEL_LLM_API_KEY", "hunter2")
    hosted.reply = lambda request: error("Out of memory\n\x1b for hunter2", status)
    with pytest.raises(RunError, match=r"Out of memory +for \[key\]"):
        verdicts(hosted, ["a"])


def test_openais_account_headers_go_to_no_other_host(server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project")
    verdicts(server, ["a"])
    assert not any(name.startswith("openai") for name in server.headers_seen)
    monkeypatch.setattr(endpoint, "OPENAI_HOST", "127.0.0.1")
    verdicts(server, ["b"])
    assert {"openai-organization", "openai-project"} <= server.headers_seen
