"""Run a whole federation on one machine, and score it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from logging import Logger
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from umbel.bosq import ExplainOptions
from umbel.datasets import DataOptions, read
from umbel.errors import SettingsError
from umbel.exchange import server
from umbel.exchange.labelling import adapt_site
from umbel.exchange.result import MODEL_FILE, PREDICTIONS_FILE, RESULT_FILE, Result
from umbel.exchange.upload import Model
from umbel.files import check_output, check_writable
from umbel.graph import UNLABELLED, Graph
from umbel.keywords import SimulateKeywords
from umbel.plugins import require_importable
from umbel.progress import step
from umbel.provenance import data_hash, versions
from umbel.readout.prediction import Prediction
from umbel.reporting.render import REPORT_FILE, report
from umbel.settings import Method, Settings
from umbel.simulation.asking import Asked, explain_options
from umbel.simulation.gains import site_gains
from umbel.simulation.local import Engine, run_locally
from umbel.simulation.options import AskingOptions, SimulateOptions
from umbel.simulation.scenario import Scenario
from umbel.simulation.scoring import NO_PREDICTION, Labelling, confusion, score
from umbel.simulation.unfederated import label_alone
from umbel.stopwatch import Stopwatch
from umbel.strategies import find_rule

PAPER_METHOD = Method(readout="cosine", min_class_count=1).model_dump()


def simulate(data: object = "synthetic", **options: Unpack[SimulateKeywords]) -> Result:
    """Deal a graph out to sites, run the exchange, and label every node.

    `data` is anything that `umbel.load` takes. The options are those of `umbel simulate`, with
    underscores. Files are written only if `out` names a folder.
    """
    name = data if isinstance(data, str | PathLike) else f"<{type(data).__name__}>"
    SimulateOptions.parse(given := {**options, "data": name})  # Names every mistake at once.
    asking, rest = AskingOptions.split(given)
    settings = Settings.parse(rest)
    return run_simulation(data, settings, engine_for(settings), explain_options(asking, settings.seed))


def engine_for(settings: Settings) -> Engine:
    if settings.engine == "flower":
        from umbel.simulation.on_flower import run_on_flower

        return run_on_flower
    return run_locally


def run_simulation(
    data: Any, settings: Settings, engine: Engine, asking: ExplainOptions | None = None
) -> Result:
    stopwatch = Stopwatch()
    settings = checked(settings)
    with stopwatch("load"), step(f"Reading {settings.data}"):
        graph = read(data, DataOptions.parse(settings.model_dump(include=set(DataOptions.model_fields))))
    for name in (MODEL_FILE, PREDICTIONS_FILE, RESULT_FILE, REPORT_FILE) if settings.out else ():
        check_output(
            Path(settings.out or "", name), [*graph.files, settings.partition, asking and asking.explanations]
        )
    with stopwatch("partition"), step("Dealing the graph out to sites"):
        scenario = Scenario.draw(graph, settings, needs_labels=asking is None)
    if asking is None:
        return run_scenario(scenario, engine, stopwatch)
    with stopwatch("explain"):
        asked = Asked.at_sites(scenario, asking)
    return run_scenario(asked.scenario, engine, stopwatch, asked)


def checked(settings: Settings) -> Settings:
    """The settings as their rule wants them. A wrong strategy or output folder fails here, before a long load."""
    if settings.members:
        raise SettingsError("--members is for deployments: see `umbel deploy`.")
    rule = find_rule(settings.method)
    if settings.engine == "flower":
        require_importable(settings.strategy)
    if settings.out:
        check_writable(Path(settings.out))
    return rule.simulated(settings)


def run_scenario(
    scenario: Scenario, engine: Engine, stopwatch: Stopwatch, asked: Asked | None = None
) -> Result:
    graph, settings, rule = scenario.graph, scenario.settings, find_rule(scenario.settings.method)
    with stopwatch("exchange"), step("Running the exchange"):  # Up to the last site's predictions.
        exchanged, predictions = engine(scenario)
    at_sites = Labelling.gather(scenario, predictions)
    full_graph = label_full_graph(scenario, exchanged.model, stopwatch)

    chosen = score(scenario, at_sites, full_graph)
    methods, alone = [{"name": f"{Path(settings.strategy).name}, {rule.variant}", **chosen}], None
    if settings.compare:
        with stopwatch("compare"), step("Comparing with SPEAR and with each site alone"):
            alone = asked.alone if asked else label_alone(scenario)
            methods += [
                {"name": "SPEAR as published", **_score_paper(scenario)},
                {"name": "each site alone", **score(scenario, alone, None)},
            ]
    seconds = {**exchanged.record["seconds"], **stopwatch.seconds}
    seconds["compute"] = sum(
        seconds.get(stage, 0) for stage in ("summarize", "aggregate", "train", "readout")
    )
    record = {
        "settings": scenario.settings.model_dump(mode="json"),
        "versions": versions(),
        "data": _describe(graph),
        **exchanged.record,
        **chosen,
        "methods": methods,
        **({"llm": asked.record} if asked else {}),
        "withheld": scenario.withheld(rule),
        **site_gains(scenario, at_sites, alone),
        "confusion": confusion(graph, full_graph, "on the full graph")
        if full_graph and settings.unseen
        else confusion(graph, at_sites, "at their sites"),
    }
    columns = _columns(scenario, at_sites, full_graph or Labelling.gather(scenario, {}))
    record["seconds"] = seconds | {"total": stopwatch.total}
    result = Result(record, exchanged.model, columns)
    if settings.out:
        with step(f"Writing {settings.out}"):
            result.write(settings.out)
            report(settings.out)
    return result


def label_full_graph(scenario: Scenario, model: Model, stopwatch: Stopwatch) -> Labelling | None:
    graph, rule = scenario.graph, find_rule(scenario.settings.method)
    if not rule.has_global_model:
        return None
    unlabelled = replace(graph, labels=np.full_like(graph.labels, UNLABELLED), verdicts=None)
    with stopwatch("readout"), step("Labelling the full graph"):
        if rule.adapts:
            return Labelling.whole(graph, adapt_site(unlabelled, model, rule).predict(unlabelled))
        scores = rule.predict(model.summary, unlabelled)
        scores.winners  # noqa: B018  (Picking them is part of the readout.)
    return Labelling.whole(graph, Prediction.of(graph.ids, scores))


def _score_paper(scenario: Scenario) -> dict[str, float | None]:
    paper = scenario.under(**PAPER_METHOD, quorum=1)
    with _muted(server.log):  # Its remarks on the uploads would pass for remarks on the user's own run.
        exchanged, predictions = run_locally(paper)
    return score(
        paper, Labelling.gather(paper, predictions), label_full_graph(paper, exchanged.model, Stopwatch())
    )


@contextmanager
def _muted(log: Logger) -> Iterator[None]:
    log.addFilter(nothing := lambda record: False)
    try:
        yield
    finally:
        log.removeFilter(nothing)


def _describe(graph: Graph) -> dict[str, object]:
    return {
        "name": graph.name,
        "hash": data_hash(graph),
        "nodes": graph.num_nodes,
        "edges": graph.adjacency.nnz // (1 if graph.as_stored else 2),
        "features": graph.space.width,
        "classes": list(graph.classes),
    }


def _columns(scenario: Scenario, at_sites: Labelling, full_graph: Labelling) -> dict[str, np.ndarray]:
    """A node that `unseen` keeps off the sites has no site, and takes its full-graph prediction."""
    graph = scenario.graph
    names, sites = np.array([*graph.classes, ""], object), np.full(graph.num_nodes, "", object)
    for site, nodes in scenario.parts.items():
        sites[nodes] = site
    placed = at_sites.winners != NO_PREDICTION
    return {
        "id": graph.ids,
        "prediction": names[np.where(placed, at_sites.winners, full_graph.winners)],
        "confidence": np.where(placed, at_sites.confidence, full_graph.confidence),
        "site": sites,
        "full_graph_prediction": names[full_graph.winners],
    }
