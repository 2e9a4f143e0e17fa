"""A finished run as plain records. Test labels are read here, and nowhere else."""

from dataclasses import asdict
from typing import Any

import numpy as np

from umbel.bosq.objectives import Classes
from umbel.bosq.result import FORMAT
from umbel.bosq.search import Search, Selector
from umbel.bosq.task import Task
from umbel.bosq.verdicts import Verdicts
from umbel.graph import Split
from umbel.llm_service import Usage
from umbel.provenance import versions

STAGES = ("load", "connect", "encode", "train_no_llm", "select", "llm", "encode_answers", "train")
EXCERPT = 400  # Characters of a node's text to show beside its explanation.


def result_of(
    task: Task,
    search: Search,
    outputs: np.ndarray,
    verdicts: Verdicts | None,
    usage: Usage,
    names_weight: float | None,
) -> dict[str, Any]:
    objective, test = task.objective, task.labelled(Split.TEST)
    settings = search.options.model_dump(mode="json", exclude={"selector"})
    selector = search.options.selector
    name = (
        type(selector).__name__
        if isinstance(selector, Selector)
        else getattr(selector, "__name__", str(selector))
    )
    scores, no_llm = (
        objective.scores(task.targets[test], objective.predict(run[test]))
        for run in (outputs, search.baseline.outputs)
    )
    backend = search.explainer.backend
    return {
        "format": FORMAT,
        "command": "explain",
        **scores,
        "no_llm": no_llm,
        "llm_calls": usage.calls,
        "llm": {"model": backend and backend.model, **asdict(usage), **_treatment(verdicts)},
        "names_weight": names_weight,
        "seconds": {**{stage: search.watch.seconds[stage] for stage in STAGES}, "total": search.watch.total},
        "encoder": search.encoder and search.encoder.identity,
        "classes": list(objective.names) if isinstance(objective, Classes) else None,
        "labels": {split.name.lower(): len(task.labelled(split)) for split in Split if split},
        "data": dict(task.data),
        "settings": {"selector": name, **settings},
        "versions": versions(),
    }


def _treatment(verdicts: Verdicts | None) -> dict[str, Any]:
    """What was made of the verdicts."""
    return {
        "kappa": verdicts and verdicts.kappa,
        "reliability": verdicts and verdicts.reliability,
        "worth": float(verdicts.weights.sum()) if verdicts else 0.0,
        "confusions": verdicts.confusions if verdicts else [],
    }


def suggested_nodes(task: Task, nodes: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    """`label` is left empty for the person, and the prediction is left out so as not to sway them."""
    texts = np.array([task.describe(node) for node in nodes], object)
    return {"id": task.ids[nodes], "label": np.full(len(nodes), "", object), "score": scores, "text": texts}


def prediction_columns(search: Search, outputs: np.ndarray) -> dict[str, np.ndarray]:
    task = search.task
    explained = np.zeros(task.size, np.int8)
    explained[list(search.explainer.answers)] = 1
    columns = {
        "id": task.ids,
        **task.objective.columns(outputs),
        "explained": explained,
        "no_llm_prediction": task.objective.columns(search.baseline.outputs)["prediction"],
        **task.tags,
    }
    return {name: values[task.wanted] for name, values in columns.items()}


def chosen_nodes(search: Search, scores: np.ndarray, verdicts: Verdicts | None) -> list[dict[str, Any]]:
    """In the form that `--explanations` reads."""
    weights = dict(zip(verdicts.nodes.tolist(), verdicts.weights.tolist(), strict=True)) if verdicts else {}
    return [
        {
            "id": str(search.task.ids[node]),
            "score": float(np.nan_to_num(scores[node])),
            "verdict": outcome.answer and outcome.answer.verdict,
            "weight": weights.get(node, 0.0),
            "explanation": outcome.answer and outcome.answer.explanation,
            "failure": outcome.failure or None,
            "prompt_tokens": outcome.prompt_tokens,
            "completion_tokens": outcome.completion_tokens,
            "text": search.task.describe(node)[:EXCERPT],
        }
        for node, outcome in sorted(search.explainer.outcomes.items(), key=lambda item: -scores[item[0]])
    ]
