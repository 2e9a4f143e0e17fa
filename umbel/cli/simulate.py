from datetime import datetime
from typing import Any

import typer

from umbel.cli.options import new_app, with_options
from umbel.simulation.options import SimulateOptions

app = new_app()


@app.command()
@with_options(SimulateOptions, without=("members",))
def simulate(**options: Any) -> None:
    """Split one graph over sites and run the whole exchange on this machine.

    Without --out, the results go to a new folder under runs/.
    """
    from umbel.simulation.simulate import simulate

    options.setdefault("out", f"runs/{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3])
    typer.echo(simulate(**options))
    typer.echo(f"Wrote {options['out']}")
