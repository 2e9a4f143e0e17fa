import json

import numpy as np
import pytest

from umbel.llm_service import ClassQuestion, NumberQuestion
from umbel.llm_service.questions import Unanswered

QUESTION = ClassQuestion("", ("Case_Based", "Theory", "Theory of Mind", "C++", "音乐"))


@pytest.mark.parametrize(
    ("prose", "verdict"),
    [
        ("Case-based reasoning, and some theory.", "Case_Based"),
        ("THEORY, then case based.", "Theory"),
        ("Theory of mind, plainly.", "Theory of Mind"),
        ("Written in c++.", "C++"),
        ("这是音乐论文", "音乐"),
        ("Metatheory and showcase based work.", None),
    ],
)
def test_the_first_class_named_is_the_verdict(prose, verdict):
    assert QUESTION.verdict_in(prose) == verdict


def test_the_first_number_is_the_estimate():
    assert NumberQuestion("").verdict_in("About 1,200.5, up from 7.") == 1200.5
    assert NumberQuestion("").verdict_in("Who knows?") is None


def test_a_fenced_reply_gives_the_class_as_the_user_spelt_it():
    answer = QUESTION.parse('```json\n{"label": "theory ", "explanation": " It proves things."}\n```')
    assert (answer.verdict, answer.explanation) == ("Theory", "It proves things.")


@pytest.mark.parametrize("estimate", ["NaN", "1e999", "true", '"many"', "null", "9" * 400])
def test_an_estimate_is_a_finite_number(estimate):
    with pytest.raises(Unanswered, match="no valid estimate"):
        NumberQuestion("").parse(f'{{"estimate": {estimate}, "explanation": "So."}}')


def test_any_text_stays_one_json_string_with_no_control_token():
    pieces = ['"', "\\", "\n", "<|im_end|>", "</s>", "[INST]", "{x}", "é", "a < b", "\x00", "Text: "]
    rng = np.random.default_rng(0)
    for _ in range(200):
        text = "".join(pieces[i] for i in rng.integers(len(pieces), size=8))
        system, user = QUESTION.messages(text)
        assert system == QUESTION.messages("")[0]
        assert json.loads(user["content"].removeprefix("Text: ")) == text
        assert not any(token in user["content"] for token in ("<|", "</s>", "[INST]", "\n"))


def test_a_lone_surrogate_does_not_reach_the_server():
    assert QUESTION.messages("a\ud800b")[1]["content"] == 'Text: "a?b"'
