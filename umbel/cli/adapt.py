from typing import Annotated, Any

import typer

from umbel.cli.options import new_app, with_options
from umbel.exchange.by_file.options import AdaptOptions

app = new_app()


@app.command()
@with_options(AdaptOptions, without=("as_stored", "readout"))
def adapt(
    model: Annotated[str, typer.Option(help="The global model from `umbel aggregate`.")],
    data: Annotated[str, typer.Option(help="The site's graph: a folder of tables, or a file.")],
    out: Annotated[str, typer.Option(help="The site model to write. It stays at the site.")],
    **options: Any,
) -> None:
    from umbel.exchange.by_file.adapt import adapt, page_beside

    site_model = adapt(model, data, out, **options)
    typer.echo(f"Wrote {out}, which only you can read, and {page_beside(out)}. Keep them at this site.")
    typer.echo(site_model.gain_note)
