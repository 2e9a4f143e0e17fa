"""`umbel explain`."""

from collections.abc import Mapping
from typing import Any

import typer

from umbel.bosq import ExplainOptions, explain
from umbel.cli.options import new_app, with_options

app = new_app()


@app.command()
@with_options(ExplainOptions)
def command(
    data: str = typer.Option(
        ..., help="A graph with text, a relational TASK.toml, or a RelBench task's name."
    ),
    out: str = typer.Option("runs/explain", help="The folder for the predictions and the result."),
    **options: Any,
) -> None:
    from umbel.reporting.explanation import treatment

    result = explain(data, out=out, **options).result
    llm = result["llm"]
    if result.get("dry_run"):
        typer.echo(
            f"At most {llm['calls']:,} calls, with about {llm['prompt_tokens']:,} prompt tokens "
            f"and up to {llm['completion_tokens']:,} answer tokens. Nothing was sent."
        )
        return
    typer.echo(
        f"{llm['calls']:,} LLM calls ({llm['reused']:,} paid for earlier, {llm['failed']:,} failed), "
        f"{llm['prompt_tokens'] + llm['completion_tokens']:,} tokens, {result['seconds']['total']:.1f} s."
    )
    for sentence in treatment(result):
        typer.echo(sentence)
    typer.echo(_scores(result))
    typer.echo(f"Wrote {out}")


def _scores(result: Mapping[str, Any]) -> str:
    no_llm = result["no_llm"]
    if result.get("accuracy") is not None:
        return f"Test accuracy: {result['accuracy']:.1%}. With no LLM: {no_llm['accuracy']:.1%}."
    if result.get("mae") is not None:
        return (
            f"Test MAE: {result['mae']:.4g}. With no LLM: {no_llm['mae']:.4g}. "
            f"The training median: {result['mae_constant']:.4g}."
        )
    return "There are no test labels to score."
