from typing import Annotated, Any

import typer

from umbel.cli.options import new_app, with_options
from umbel.exchange.by_file.options import AggregateOptions

app = new_app()


@app.command()
@with_options(AggregateOptions)
def aggregate(
    uploads: Annotated[list[str], typer.Argument(help="The sites' uploads.")],
    out: Annotated[str, typer.Option(help="The model to write.")],
    **options: Any,
) -> None:
    from umbel.exchange.by_file.aggregate import aggregate

    model = aggregate(uploads, out, **options)
    typer.echo(f"Wrote {out}: {len(model.summary.classes)} classes from {len(model.sites)} sites.")
