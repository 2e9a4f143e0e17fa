"""The in-process engine. Sites and server exchange the same bytes as they would over Flower."""

from collections.abc import Callable, Mapping

from umbel.errors import describe
from umbel.exchange.codec import decode, encode
from umbel.exchange.labelling import label_nodes
from umbel.exchange.outcome import Outcome
from umbel.exchange.server import Server
from umbel.exchange.upload import Model
from umbel.flower.trained import TrainedRule
from umbel.readout.scores import Prediction
from umbel.simulation.scenario import Scenario
from umbel.strategies import find_rule

Engine = Callable[[Scenario], tuple[Outcome, Mapping[str, Prediction]]]


def run_locally(scenario: Scenario) -> tuple[Outcome, dict[str, Prediction]]:
    rule = find_rule(scenario.settings.method)
    server = Server(rule)
    for site in scenario.sites():
        try:
            with server.stopwatch("summarize"):
                upload = site.summarize(rule)
            data = encode(upload)
        except Exception as error:  # As over Flower, one site's failure is not the run's.
            server.left_out[site.name] = describe(error)
        else:
            server.receive(site.name, data)
    model, rounds = server.finish(scenario.quorum), None
    if isinstance(rule, TrainedRule):
        from umbel.simulation.local_rounds import train_locally  # Late, as it loads Flower.

        model, rounds, memories = train_locally(scenario, server, model, rule)
    data = encode(model)
    model, predictions, tallies = decode(data, Model), {}, []
    for site in scenario.sites():
        own = rule.own_model(model, memories[site.name]) if isinstance(rule, TrainedRule) else model
        predictions[site.name] = label_nodes(site.graph, own, rule)
        tallies.append(site.tally(predictions[site.name], rule.method))
    tested, correct = (
        sum(getattr(tally, key) for tally in tallies if tally) for key in ("tested", "correct")
    )
    outcome = server.outcome(model, len(data) * len(predictions), tested, correct)
    return rounds.added_to(outcome) if rounds else outcome, predictions
