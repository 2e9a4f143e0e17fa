"""The report of `umbel explain`: what the LLM bought, what it cost, and what it said."""

from collections.abc import Mapping, Sequence

from umbel.reporting.cells import Cell, Table
from umbel.reporting.figures import MISSING, counted, duration, percent
from umbel.reporting.page import Record, page


def explanation_page(record: Record, chosen: Sequence[Record]) -> str:
    llm = record["llm"]
    figures = {
        **_scores(record),
        f"LLM calls, {llm['reused']:,} of them paid for earlier": f"{llm['calls']:,}",
        f"tokens, {llm['completion_tokens']:,} of them answers": f"{_tokens(llm):,}",
    }
    return page(
        "explanation",
        f"{counted(len(chosen), 'node')} sent to an LLM",
        record,
        selector=record["settings"]["selector"],
        llm=llm,
        figures=figures,
        treatment=treatment(record),
        chosen=_chosen(chosen),
        seconds=record["seconds"]["total"],
        stages=_stages(record["seconds"]),
    )


def treatment(record: Record) -> list[str]:
    """What was made of the class names and the verdicts. A result may be older than these keys."""
    llm, sentences = record["llm"], []
    if (weight := record.get("names_weight")) is not None:
        sentences.append(f"The class names have a weight of {weight:.2f}, where 1 is their full worth.")
    if llm.get("reliability") is not None:
        worth = f"its verdicts count as {llm['worth']:.1f} labels"
        sentences.append(f"The LLM's reliability looks like {llm['reliability']:.0%}, and {worth}.")
    return sentences + [
        f"It seems to call {habit['class']!r} {habit['called']!r} {habit['share']:.0%} of the time, "
        "which was allowed for."
        for habit in llm.get("confusions", ())
    ]


def _tokens(usage: Record) -> int:
    return usage["prompt_tokens"] + usage["completion_tokens"]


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


def _chosen(chosen: Sequence[Record]) -> Table:
    rows = [
        (
            node["id"],
            node["text"],
            Cell(node["explanation"] or f"No answer: {node['failure']}", "prose"),
            MISSING if node["verdict"] is None else str(node["verdict"]),
            f"{node['score']:.3g}",
            f"{node['weight']:.2f}",
            f"{_tokens(node):,}",
        )
        for node in chosen
    ]
    return Table(
        ("node", "its text", "explanation", "verdict", "score", "weight", "tokens"), rows, (0, 1, 2, 3)
    )


def _stages(seconds: Mapping[str, float]) -> Table:
    rows = [
        (name.replace("_", " "), Cell(duration(spent), bar=spent / seconds["total"]))
        for name, spent in seconds.items()
        if name != "total"
    ]
    return Table(("stage", "time"), rows)
