import sqlite3
from contextlib import closing

import pytest

from umbel.errors import DataError
from umbel.llm_service import ClassQuestion, LlmOptions, connect
from umbel.llm_service.store import Store

QUESTION = ClassQuestion("", ("Systems", "Theory"))


def recorded(folder, *lines):
    (path := folder / "answers.jsonl").write_text("\n".join(lines))
    return connect(QUESTION, LlmOptions(explanations=path))


def test_a_file_of_answers_gives_verdicts_and_skips_empty_ones(tmp_path):
    backend = recorded(
        tmp_path,
        '{"id": 7, "explanation": "Theory, not systems.", "prompt_tokens": 5}',
        "",
        '{"id": "b", "explanation": "Not theory.", "verdict": "Systems"}',
        '{"id": "c", "explanation": "Unclear."}',
        '{"id": "d", "explanation": ""}',
    )
    verdicts = {name: backend.outcome(name).answer.verdict for name in backend.lines}
    assert verdicts == {"7": "Theory", "b": "Systems", "c": None}
    assert backend.outcome("7").prompt_tokens == 5


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"id": 2, "expl', "invalid json"),
        ('{"id": 2}', "explanation"),
        ('{"id": "1", "explanation": "b"}', "second"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, problem):
    with pytest.raises(DataError, match=f"line 2: .*{problem}"):
        recorded(tmp_path, '{"id": 1, "explanation": "a"}', line)


def test_a_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    Store(path := tmp_path / "store.sqlite").save({b"key": b"value"})
    assert path.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(DataError, match="format 99"):
        Store(path)
    path.write_text("something else " * 100)
    with pytest.raises(DataError, match="damaged"):
        Store(path)
    assert path.read_text().startswith("something else")
