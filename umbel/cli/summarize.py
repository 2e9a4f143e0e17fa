from typing import Annotated, Any

import typer

from umbel.cli.options import new_app, with_options
from umbel.exchange.by_file.options import SummarizeOptions

app = new_app()


@app.command()
@with_options(SummarizeOptions)
def summarize(
    data: Annotated[str, typer.Option(help="The site's graph: a folder of tables, or a file.")],
    out: Annotated[str, typer.Option(help="The upload to write.")],
    **options: Any,
) -> None:
    from umbel.exchange.by_file.summarize import summarize

    upload = summarize(data, out, **options)
    typer.echo(f"Wrote {out} for the site {upload.site!r}, with {len(upload.content.classes)} classes.")
    typer.echo("Before you send it, `umbel inspect` says exactly what it discloses.")
