import json
import socket

import numpy as np
import pytest
from llm_double import MODEL, completion, honest, text_of, tokens

from umbel.errors import RunError, SettingsError
from umbel.llm_service import ClassQuestion, Explainer, LlmOptions, connect

QUESTION = ClassQuestion("", ("Systems", "Theory"))


def explainer(server, texts, budget=None, question=QUESTION, **options):
    backend = connect(question, LlmOptions(llm=server.url, **options))
    return Explainer(
        backend, budget or len(texts), np.arange(len(texts)), texts.__getitem__, np.ones(len(texts), bool)
    )


def ask(server, texts, **options):
    asking = explainer(server, texts, **options)
    asking.ask(range(len(texts)))
    return asking


@pytest.fixture(scope="module")
def recorded(real_data):
    """The replies of a real vLLM 0.33."""
    replies = json.loads((real_data / "vllm_replies.json").read_text())
    return {name: (reply["status"], reply["body"]) for name, reply in replies.items()}


def test_each_text_is_paid_for_once_across_nodes_and_runs(server):
    first = ask(server, ["On Theory", "On Systems", "On Theory"])
    assert [answer.verdict for answer in first.answers.values()] == ["Theory", "Systems", "Theory"]
    assert (first.finish().calls, first.finish().reused, first.finish().prompt_tokens) == (3, 1, 200)
    again = ask(server, ["On Systems", "On Theory"])
    assert (again.finish().reused, again.finish().prompt_tokens, len(server.requests)) == (2, 0, 2)


def test_another_model_or_prompt_is_asked_afresh(server):
    ask(server, ["a"])
    ask(server, ["a"], question=ClassQuestion("", ("Art", "Theory")))
    server.models = 200, {"data": [{"id": "other"}]}
    ask(server, ["a"])
    assert [request["model"] for request in server.requests] == [MODEL, MODEL, "other"]


def test_the_budget_caps_distinct_nodes_and_counts_failures(server):
    server.reply = lambda request: completion("") if text_of(request) == "b" else honest(request)
    asking = explainer(server, list("abcd"), budget=3)
    asking.ask([0, 1, 1])
    asking.ask([0, 1])
    with pytest.raises(RunError, match="1 left in the budget"):
        asking.ask([2, 3])
    assert set(server.texts) == {"a", "b"}


def test_concurrency_is_used_and_bounded(server):
    server.delay = 0.1
    ask(server, list("abcdefghi"), concurrency=3)
    assert server.most_in_flight == 3


def assert_fails_and_is_not_stored(server, reply, reason):
    server.reply = lambda request: reply
    with pytest.raises(RunError, match=reason):
        ask(server, ["On Theory"]).finish()
    server.reply = honest
    asking = ask(server, ["On Theory"])
    assert (asking.answers[0].verdict, asking.finish().reused) == ("Theory", 0)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (completion(None), "empty"),
        (completion("Theory, I think."), "not JSON"),
        (completion('{"label": "Art", "explanation": "So."}'), "no valid label"),
        (completion('{"label": "Theory", "explanation": " "}'), "no explanation"),
        (completion('{"label": "Theory", "explanation": "So."}', "abort"), "abort"),
        (completion('{"label": "Theory", "explanation": "So."}', "length"), "cut off"),
        ((200, {"choices": []}), "no chat completion"),
        ((200, b"<html>"), "no chat completion"),
        ((503, {}), "503"),
    ],
)
def test_a_bad_reply_is_never_stored(server, reply, reason):
    assert_fails_and_is_not_stored(server, reply, reason)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("schema", "cut off"),
        ("schema cut", "cut off"),
        ("trunc -1", "cut off"),
        ("long+out", "empty"),
        ("choice", "not JSON"),
        ("surrogate", "TextEncodeInput"),
        ("maxtok", "max_tokens=5000"),
        ("wrong model", "does not exist"),
        ("nokey", "needs an API key"),
    ],
)
def test_real_vllm_faults_are_named_and_never_stored(server, recorded, name, reason):
    server.models = recorded["models"]
    assert_fails_and_is_not_stored(server, recorded[name], reason)


@pytest.mark.parametrize("name", ["long", "huge"])
def test_a_server_that_states_no_limit_gets_shorter_text_until_it_accepts(server, recorded, name):
    server.models, server.limit = (200, {"data": [{"id": MODEL}]}), 10**6
    server.reply = lambda request: recorded[name] if tokens(request["messages"]) > 500 else honest(request)
    assert ask(server, ["Theory " + "word " * 50_000]).answers[0].verdict == "Theory"


def test_long_text_is_shortened_to_leave_room_for_the_answer(server):
    assert ask(server, ["Theory " + "w " * 50_000]).answers[0].verdict == "Theory"
    (request,) = server.requests
    assert 600 < tokens(request["messages"]) <= 1024 - request["max_tokens"]
    assert request["messages"][0] == QUESTION.messages("")[0]


def test_passing_faults_are_retried(server):
    replies = [(500, {}), (429, {}), completion("Prose.")]
    server.reply = lambda request: replies.pop(0) if replies else honest(request)
    assert ask(server, ["On Theory"]).answers[0].verdict == "Theory"


def test_a_hung_server_times_out(server):
    server.delay = 2
    with pytest.raises(RunError, match=r"no reply came in 0\.5 s"):
        ask(server, ["a"], timeout=0.5, retries=0).finish()


def test_an_llm_that_never_answers_is_dropped_early(server):
    server.reply, server.delay = lambda request: completion(""), 0.005
    with pytest.raises(RunError, match="in a row"):
        ask(server, [str(number) for number in range(500)], concurrency=2)
    assert len(set(server.texts)) < 100


def test_connecting_names_what_is_wrong_and_sends_no_text(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-server")
    with pytest.raises(SettingsError, match=f"no model 'nope'. It serves: {MODEL}"):
        explainer(server, ["a"], llm_model="nope")
    with pytest.raises(SettingsError, match="Lower --answer-tokens"):
        explainer(server, ["a"], answer_tokens=1000)
    server.key = "right"
    with pytest.raises(RunError, match="needs an API key"):
        explainer(server, ["a"])
    monkeypatch.setenv("UMBEL_LLM_API_KEY", "wrong")
    with pytest.raises(RunError, match="refused the key"):
        explainer(server, ["a"])
    monkeypatch.setenv("UMBEL_LLM_API_KEY", "right")
    assert explainer(server, ["a"]).backend.model == MODEL
    assert not server.requests
    assert "meant-for-another-server" not in server.keys_seen


def test_an_unreachable_server_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(RunError, match=f"Cannot reach the LLM server at {url}/v1"):
            connect(QUESTION, LlmOptions(llm=url))


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("http://me:hunter2@127.0.0.1/v1", "UMBEL_LLM_API_KEY"),
        ("http://127.0.0.1:hunter2/v1", "no server's address"),
        ("ftp://127.0.0.1/hunter2", "no server's address"),
    ],
)
def test_a_bad_url_is_refused_without_being_echoed(url, problem):
    with pytest.raises(SettingsError, match=problem) as refusal:
        LlmOptions.parse({"llm": url})
    assert "hunter2" not in str(refusal.value)


def test_a_pasted_key_is_trimmed_and_a_broken_one_is_not_echoed(server, monkeypatch):
    server.key = "hunter2"
    monkeypatch.setenv("UMBEL_LLM_API_KEY", "hunter2\n")
    assert explainer(server, ["a"]).backend.model == MODEL
    monkeypatch.setenv("UMBEL_LLM_API_KEY", "hunter2\nmore")
    with pytest.raises(SettingsError, match="UMBEL_LLM_API_KEY holds") as refusal:
        explainer(server, ["a"])
    assert "hunter2" not in str(refusal.value)
