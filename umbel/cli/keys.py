from typing import Annotated

import typer

from umbel.cli.options import new_app

app = new_app()


@app.command()
def keys(
    site: Annotated[str, typer.Option(help="The site's name, as the other sites will know it.")],
    out: Annotated[str, typer.Option(help="The folder for the two files.")] = ".",
) -> None:
    from umbel.exchange.privacy.keys import keys

    key, public = keys(site, out)
    typer.echo(f"Wrote {key}, which stays here, and {public}, which goes to every other site.")
