from typing import Annotated, Any

import typer

from umbel.cli.options import new_app, with_options
from umbel.exchange.by_file.options import PredictOptions

app = new_app()


@app.command()
@with_options(PredictOptions, without=("as_stored",))
def predict(
    model: Annotated[str, typer.Option(help="A site model from `umbel adapt`, or the global model.")],
    data: Annotated[str, typer.Option(help="The graph to label: a folder of tables, or a file.")],
    out: Annotated[
        str, typer.Option(help="The table to write: CSV, or Parquet if it ends in .parquet.")
    ] = "predictions.csv",
    **options: Any,
) -> None:
    from umbel.exchange.by_file.predict import predict

    prediction = predict(model, data, out, **options)
    typer.echo(f"Wrote {out}: {len(prediction.ids):,} nodes.")
    typer.echo(prediction.gain_note)
