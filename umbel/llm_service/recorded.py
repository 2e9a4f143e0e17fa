"""Answers that somebody has already paid for, in a `.jsonl` file."""

from pathlib import Path

from pydantic import BaseModel, FiniteFloat, NonNegativeInt, ValidationError

from umbel.errors import DataError
from umbel.llm_service.chat import Outcome
from umbel.llm_service.questions import Answer, Question, without_thoughts


class Line(BaseModel):
    id: int | str
    explanation: str | None
    verdict: str | FiniteFloat | None = None  # Otherwise, the first that the explanation names.
    embedding: tuple[FiniteFloat, ...] | None = None
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None


class Recorded:
    def __init__(self, path: Path, question: Question) -> None:
        self.model, self.question = path.name, question
        self.lines: dict[str, Line] = {}
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, content in enumerate(file, 1):
                if content.strip():
                    self._add(content, f"{path}, line {number}")

    def outcome(self, node_id: str) -> Outcome:
        line = self.lines[node_id]
        explanation = without_thoughts(line.explanation or "")
        given = self.question.checked(line.verdict)
        verdict = self.question.verdict_in(explanation) if given is None else given
        answer = Answer(explanation, verdict, line.embedding)
        return Outcome(answer, "", line.prompt_tokens or 0, line.completion_tokens or 0)

    def _add(self, content: str, place: str) -> None:
        try:
            line = Line.model_validate_json(content)
        except ValidationError as error:
            problem = error.errors()[0]
            raise DataError(
                f"{': '.join([place, *map(str, problem['loc'][:1])])}: {problem['msg'].lower()}. "
                'Each line is an object such as {"id": 7, "explanation": "..."}.'
            ) from None
        if str(line.id) in self.lines:
            raise DataError(f"{place}: node {line.id} is explained a second time.")
        if (line.explanation or "").strip():
            self.lines[str(line.id)] = line
