"""The report of `umbel explain`: what the LLM bought, what it cost, and what it said."""

from collections.abc import Mapping, Sequence
from typing import Any

from umbel.reporting.figures import MISSING, counted, duration, percent
from umbel.reporting.markup import Html, tag
from umbel.reporting.page import bar, colour, page, section, table, tiles, warnings

Record = Mapping[str, Any]


def explanation_page(record: Record, chosen: Sequence[Record]) -> Html:
    llm = record["llm"]
    figures = {
        **_scores(record),
        f"LLM calls, {llm['reused']:,} of them paid for earlier": f"{llm['calls']:,}",
        f"tokens, {llm['completion_tokens']:,} of them answers": f"{llm['prompt_tokens'] + llm['completion_tokens']:,}",
    }
    subtitle = f"Selector: {record['settings']['selector']}. LLM: {llm['model'] or 'none'}."
    failed = [f"{counted(llm['failed'], 'call')} gave no usable answer."] if llm["failed"] else []
    return page(
        f"{counted(len(chosen), 'node')} sent to an LLM",
        subtitle,
        record,
        tiles(figures),
        warnings(failed),
        _chosen(chosen),
        _time(record["seconds"]),
    )


def _scores(record: Record) -> dict[str, str]:
    if record.get("accuracy") is not None:
        return {
            "test accuracy": f"{percent(record['accuracy'])}%",
            "with no LLM": f"{percent(record['no_llm']['accuracy'])}%",
        }
    if record.get("mae") is not None:
        errors = {
            "test MAE": record["mae"],
            "with no LLM": record["no_llm"]["mae"],
            "for the training median": record["mae_constant"],
        }
        return {name: f"{error:.4g}" for name, error in errors.items()}
    return {"no test labels to score": MISSING}


def _chosen(chosen: Sequence[Record]) -> Html:
    rows = [
        (
            node["id"],
            node["text"],
            tag("span", node["explanation"] or f"No answer: {node['failure']}", class_="prose"),
            MISSING if node["verdict"] is None else node["verdict"],
            f"{node['score']:.3g}",
            f"{node['weight']:.2f}",
            f"{node['prompt_tokens'] + node['completion_tokens']:,}",
        )
        for node in chosen
    ]
    header = ["node", "its text", "explanation", "verdict", "score", "weight", "tokens"]
    note = "The score is the selector's. The weight is how much the verdict counted as a label."
    return section("Chosen nodes", note, table(header, rows, text=(0, 1, 2, 3)))


def _time(seconds: Mapping[str, float]) -> Html:
    stages = {name: spent for name, spent in seconds.items() if name != "total"}
    rows = [
        (name.replace("_", " "), duration(spent), bar([(spent / seconds["total"], colour(0), None)]))
        for name, spent in stages.items()
    ]
    return section("Time", f"{duration(seconds['total'])} in all.", table(["stage", "time", ""], rows))
