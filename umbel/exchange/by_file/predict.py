"""At a site: label every node with a model."""

from typing import Any, Unpack

from umbel.datasets import read
from umbel.errors import SettingsError
from umbel.exchange.by_file.options import PredictOptions
from umbel.exchange.labelling import label_nodes
from umbel.exchange.upload import Model
from umbel.files import File, as_path, check_output
from umbel.keywords import PredictKeywords
from umbel.readout.scores import Prediction
from umbel.settings import Method, ReadoutOptions
from umbel.spreadsheet import write_table
from umbel.strategies import find_rule
from umbel.strategies.lookup import strategy_for


def predict(
    model: Model | File, data: object, out: File | None = None, **options: Unpack[PredictKeywords]
) -> Prediction:
    """Label every node of a graph, which need not have taken part in the model.

    `data` is anything that `umbel.load` takes. The options are those of `umbel predict`, with
    underscores. A table is written only if `out` names one.
    """
    given = PredictOptions.parse(options)
    check_output(out, inputs=[model, data, given.nodes, given.edges])
    if not isinstance(model, Model):
        model = Model.read(as_path(model, "model"))
    recipe = model.protocol.recipe
    shaped: dict[str, Any] = {"alpha": recipe.alpha, "hops": recipe.hops, "epsilon": recipe.epsilon}
    if "strategy" not in given.model_fields_set:
        shaped["strategy"] = strategy_for(model_format=model.predictor)
    rule = find_rule(Method.parse(given.model_dump(include=set(ReadoutOptions.model_fields)) | shaped))
    if rule.model_format != model.predictor:  # A file never decides what code is imported.
        raise SettingsError(
            f"This model was made by the strategy {model.strategy!r}, whose way of predicting differs. "
            "Name that strategy with --strategy."
        )
    graph = read(data, given.model_copy(update={"as_stored": model.protocol.as_stored}), model.protocol.space)
    check_output(out, inputs=graph.files)
    prediction = label_nodes(graph, model, rule, with_gain=True)
    if out:
        write_table(as_path(out, "out"), prediction.columns)
    return prediction
