from typing import Annotated

import typer

from umbel.cli.options import new_app

app = new_app()


@app.command()
def inspect(
    file: Annotated[str, typer.Argument(help="An upload or a model.")],
    everything: Annotated[bool, typer.Option("--all", help="Also print every name and number.")] = False,
) -> None:
    from umbel.exchange.disclosure import inspect

    for line in inspect(file).lines(everything=everything):
        typer.echo(line)
