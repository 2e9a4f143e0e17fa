"""A simulation in which each site first runs `umbel explain` on its own part of a text graph."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from umbel.bosq import ExplainOptions, explain_part
from umbel.errors import DataError, SettingsError
from umbel.graph.classes import match_classes
from umbel.simulation.options import AskingOptions
from umbel.simulation.scenario import Scenario
from umbel.simulation.scoring import Labelling

BILL = ("calls", "reused", "failed", "prompt_tokens", "completion_tokens")


def explain_options(asking: AskingOptions, seed: int) -> ExplainOptions | None:
    given = asking.model_dump(exclude_none=True)
    if given and asking.budget is None:
        raise SettingsError(f"--{next(iter(given)).replace('_', '-')} needs --budget.")
    return ExplainOptions.parse(given | {"seed": seed}) if given else None


@dataclass(frozen=True, eq=False)
class Asked:
    scenario: Scenario  # Each site holds its enriched graph.
    alone: Labelling  # What `explain` predicts at each site, with no federation.
    record: dict[str, object]  # The options, and all the sites' bill.

    @classmethod
    def at_sites(cls, scenario: Scenario, options: ExplainOptions) -> Asked:
        """The class names are public. No site sees a validation label, a test label or another's nodes."""
        graph = scenario.graph
        if graph.text is None or options.encoder == "none":
            raise DataError(f"--budget needs an encoder, and text. Name {graph.name}'s column with --text.")
        given = options.model_dump(mode="json", include=set(AskingOptions.model_fields))
        options, visible = options.model_copy(update={"classes": graph.classes}), graph.for_training()
        runs = {
            site: explain_part(visible.subgraph(nodes), options) for site, nodes in scenario.parts.items()
        }

        # With --unseen, some nodes are at no site, and only the full graph has their embeddings.
        whole = explain_part(visible, options.model_copy(update={"budget": 0})).enriched
        assert whole is not None
        features, verdicts = (
            whole.features.copy(),
            np.zeros((graph.num_nodes, len(graph.classes)), np.float32),
        )
        alone, bill = Labelling.gather(scenario, {}), Counter[str]()
        for site, run in runs.items():
            assert run.enriched is not None
            nodes = scenario.parts[site]
            features[nodes] = run.enriched.features
            verdicts[nodes] = 0 if run.enriched.verdicts is None else run.enriched.verdicts
            names, winners = np.unique(run.predictions["prediction"], return_inverse=True)
            alone.winners[nodes] = match_classes(tuple(names), graph.classes)[winners]
            alone.confidence[nodes] = run.predictions["confidence"]
            bill.update({item: run.result["llm"][item] for item in BILL})
        graph = replace(graph, features=features, space=whole.space, verdicts=verdicts, text=None, words=None)
        return cls(Scenario(scenario.settings, graph, scenario.parts), alone, given | bill)
