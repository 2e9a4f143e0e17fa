"""The in-process engine. Sites and server exchange the same bytes as they would over Flower."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from umbel.errors import describe
from umbel.exchange.result import Result
from umbel.exchange.rounds import Rounds
from umbel.exchange.server import Server
from umbel.exchange.upload import Model
from umbel.graph import Graph
from umbel.readout.prediction import Prediction
from umbel.simulation.scenario import Scenario
from umbel.strategies import find_rule
from umbel.strategies.base import Arrays

Engine = Callable[[Scenario], tuple[Result, Mapping[str, Prediction]]]


def run_locally(scenario: Scenario) -> tuple[Result, dict[str, Prediction]]:
    """As over Flower, one site's failure to answer is not the run's."""
    rule = find_rule(scenario.settings.method)
    server = Server(rule, one_source=True)
    with server.stopwatch("summarize"):
        counted = scenario.sites() if rule.method.takes_census else ()
        sealed = server.relay({site.name: site.count(rule) for site in counted})
    for site in scenario.sites():
        try:
            with server.stopwatch("summarize"):
                upload = site.summarize(rule, site.read_census(rule, sealed[site.name]) if sealed else None)
            data = upload.to_bytes()
        except Exception as error:
            server.left_out[site.name] = describe(error)
        else:
            server.receive(site.name, data)
    memories: dict[str, Arrays] = defaultdict(dict)
    data = _refined(scenario, server, server.finish(scenario.quorum), memories).to_bytes()
    model, predictions, tallies = Model.from_bytes(data), {}, []
    for site in scenario.sites():
        server.download_bytes += len(data)
        own = model.with_extras(rule.personal_arrays(memories[site.name]))
        with server.stopwatch("sites"):
            labelled, _ = site.label(own, rule)
        # Without its logits and its fit, which would keep every site's arrays alive.
        predictions[site.name] = Prediction(
            labelled.ids, labelled.classes, labelled.winners, labelled.confidence
        )
        if tally := site.tally(predictions[site.name], rule.method):
            tallies.append(tally)
    return server.result(model, tallies), predictions


def _refined(scenario: Scenario, server: Server, model: Model, memories: Mapping[str, Arrays]) -> Model:
    @cache
    def graphs() -> dict[str, Graph]:
        return {site.name: site.for_rounds(server.rule, model.summary.classes) for site in scenario.sites()}

    def courier(requests: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        for site, request in requests.items():
            try:
                yield site, server.rule.answer(graphs()[site], request, memories[site])
            except Exception as error:
                server.left_out[site] = describe(error)

    return Rounds(server, model, courier, scenario.quorum).run()
