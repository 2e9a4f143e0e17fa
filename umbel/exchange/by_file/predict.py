"""At a site: label every node with a model."""

from typing import Unpack

import numpy as np

from umbel.datasets import read
from umbel.errors import SettingsError, UploadError
from umbel.exchange import codec
from umbel.exchange.by_file.adapt import read_site, rule_for
from umbel.exchange.by_file.options import PredictOptions
from umbel.exchange.labelling import adapt_site, label_nodes
from umbel.exchange.site_model import SiteModel
from umbel.exchange.upload import Model
from umbel.files import File, as_path, check_output
from umbel.graph import Graph
from umbel.keywords import PredictKeywords
from umbel.progress import step
from umbel.readout.prediction import Prediction
from umbel.readout.reasons import reasons
from umbel.spreadsheet import write_table


def predict(
    model: Model | SiteModel | File, data: object, out: File | None = None, **options: Unpack[PredictKeywords]
) -> Prediction:
    """Label every node of a graph, which need not have taken part in the model.

    A site model scores each node from its neighbourhood alone. A global model is first adapted to the
    graph. `data` is anything that `umbel.load` takes. The options are those of `umbel predict`, with
    underscores. A table is written only if `out` names one, as Parquet if it ends in `.parquet`.
    """
    given = PredictOptions.parse(options)
    if given.top and given.rank is None:
        raise SettingsError("--top needs --rank, to name the class whose likeliest nodes are wanted.")
    check_output(out, inputs=[model, data, given.nodes, given.edges])
    if not isinstance(model, Model | SiteModel):
        model = _opened(model)
    if isinstance(model, SiteModel):
        graph = _read_arrivals(data, model, given)
        check_output(out, inputs=graph.files)
        prediction = model.predict(graph)
    else:
        rule = rule_for(model, given)
        graph, sent = read_site(data, model, given)
        check_output(out, inputs=graph.files)
        if given.reasons:
            model = adapt_site(graph, model, rule, sent)
            prediction = model.predict(graph)
        else:
            prediction, _ = label_nodes(graph, model, rule, sent)
    rows, ranked = np.arange(graph.num_nodes), None
    if given.rank is not None:
        rows = prediction.ranking(ranked := prediction.position_of(given.rank))[: given.top]
        prediction = prediction.at(rows).with_columns({"rank": np.arange(1, len(rows) + 1)})
    if given.probabilities or ranked is not None:
        shown = [(c, name) for c, name in enumerate(prediction.classes) if given.probabilities or c == ranked]
        prediction = prediction.with_columns(
            {f"p_{name}": prediction.probabilities[:, c] for c, name in shown}
        )
    if given.reasons and isinstance(model, SiteModel):
        classes = prediction.winners if ranked is None else np.full(len(rows), ranked)
        with step("Finding reasons"):
            found = reasons(model.scorer, model.view_of(graph), rows, classes, given.reasons)
        prediction = prediction.with_columns({f"reason_{k}": texts for k, texts in enumerate(found.T, 1)})
    if out:
        write_table(as_path(out, "out"), prediction.columns)
    return prediction


def _opened(file: File) -> Model | SiteModel:
    with codec.naming(file):
        data = codec.read_bytes(as_path(file, "model"))
        try:
            return SiteModel.from_bytes(data)
        except UploadError:
            return Model.from_bytes(data)


def _read_arrivals(data: object, model: SiteModel, given: PredictOptions) -> Graph:
    if given.model_fields_set & {"readout", "strategy", "params", "site"}:
        raise SettingsError(
            "A site model is already fitted, so --readout, --strategy and --site do not apply."
        )
    options = given.remembering(model.reading).model_copy(update={"as_stored": model.as_stored})
    return read(data, options.expecting_label(model.label_column), model.space)
