from pathlib import Path
from typing import Annotated

import typer

from umbel.cli.options import new_app

app = new_app()


@app.command()
def report(folder: Annotated[Path, typer.Argument(help="The --out folder of a finished run.")]) -> None:
    from umbel.reporting import report

    typer.echo(f"Wrote {report(folder)}")
