import logging
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from umbel.cli.options import new_app
from umbel.errors import RunError

app = new_app()


@app.command()
def benchmark(
    grid: Annotated[Path, typer.Argument(help="A TOML file of graphs, settings, methods and seeds.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder for the results.  [default: runs/GRID]")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Repeat the runs that are already there.")] = False,
) -> None:
    """Run a grid of simulations, and write its tables, picture and report.

    If it is stopped, the same command carries on from the last finished run.
    """
    from umbel.simulation.benchmark.sweep import benchmark

    out, console = out or Path("runs", grid.stem), Console(stderr=True)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    if console.is_terminal:  # The bar's clock shows life, and a slow step's lines would tear it.
        logging.getLogger("umbel.progress").setLevel(logging.WARNING)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("")

        def show(finished: int, total: int, run: object) -> None:
            bar.update(task, completed=finished, total=total, description=str(run))
            if not console.is_terminal:
                typer.echo(f"{finished + 1}/{total} {run}", err=True)

        result = benchmark(grid, out, fresh=fresh, progress=show)
    typer.echo(f"{result}\n")
    seconds, reused = result.record["seconds"]["total"], result.record["reused"]
    typer.echo(f"{result.record['planned']} runs, {reused} of them reused, in {seconds:.1f} s. Wrote {out}")
    if failures := result.failures:
        raise RunError(
            f"{len(failures)} of {len(result.runs)} runs failed. The first: {failures[0]['failure']}"
        )
