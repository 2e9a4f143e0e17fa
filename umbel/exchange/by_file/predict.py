"""At a site: label every node with a model."""

from pathlib import Path
from typing import Any

from umbel.datasets import read
from umbel.errors import SettingsError
from umbel.exchange import codec
from umbel.exchange.by_file.options import PredictOptions
from umbel.exchange.codec import naming
from umbel.exchange.labelling import label_nodes
from umbel.exchange.upload import STRATEGY_OF, Model, defined_by
from umbel.files import File, check_output
from umbel.readout.scores import Prediction
from umbel.settings import Method, ReadoutOptions
from umbel.spreadsheet import write_table
from umbel.strategies import find_rule


def predict(model: Model | File, data: Any, out: File | None = None, **options: Any) -> Prediction:
    """Label every node of a graph, which need not have taken part in the model."""
    given = PredictOptions.parse(options)
    check_output(out, inputs=[model, data, given.nodes, given.edges])
    if not isinstance(model, Model):
        with naming(model):
            model = codec.decode(codec.read_bytes(Path(model)), Model)
    recipe = model.protocol.recipe
    shaped: dict[str, Any] = {"alpha": recipe.alpha, "hops": recipe.hops, "epsilon": recipe.epsilon}
    if "strategy" not in given.model_fields_set and model.predictor in STRATEGY_OF:
        shaped["strategy"] = STRATEGY_OF[model.predictor]
    rule = find_rule(Method.parse(given.model_dump(include=set(ReadoutOptions.model_fields)) | shaped))
    if defined_by(rule, "predict") != model.predictor:  # A file never decides what code is imported.
        raise SettingsError(
            f"This model was made by the strategy {model.strategy!r}, whose way of predicting differs. "
            "Name that strategy with --strategy."
        )
    graph = read(data, given.model_copy(update={"as_stored": model.protocol.as_stored}), model.protocol.space)
    prediction = label_nodes(graph, model, rule, with_gain=True)
    if out:
        write_table(Path(out), prediction.columns)
    return prediction
