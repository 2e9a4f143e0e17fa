"""Sites with chosen numbers of labels, and a federation of them that runs in this process."""

import numpy as np
from direct_grid import DirectGrid
from scipy import sparse

import umbel


def clinic(seed=0, unlabelled=10, **counts):
    """A graph with dense features, and so many labels of each class."""
    rng = np.random.default_rng(seed)
    labels = np.array([name for name, count in counts.items() for _ in range(count)] + [None] * unlabelled)
    edges = sparse.random_array((len(labels), len(labels)), density=2 / len(labels), rng=rng)
    return umbel.load((edges, rng.normal(size=(len(labels), 8)), labels))


class Federation:
    """Real sites, which answer Flower's messages under their own policies. `policies` are by site."""

    def __init__(self, holdings, masked=True, policies=None, **policy):
        self.graphs = {f"s{n}": clinic(n, **counts) for n, counts in enumerate(holdings)}
        self.masked, self.apps, self.intercept = masked, {}, lambda site, message: None
        for site, graph in self.graphs.items():
            keys = {"key": umbel.keys(site, "keys")[0], "roster": "keys"} if masked else {}
            options = keys | policy | (policies or {}).get(site, {})
            self.apps[site] = umbel.site_app(lambda _, own=graph: own, ledger=f"{site}.ledger", **options)

    def run(self, **options):
        """The model's summary. `intercept` sees each message on its way to a site."""
        from flwr.app import Context, RecordDict

        from umbel.flower.rounds import task_identity

        def deliver(message, context):
            self.intercept(site := context.node_config["name"], message)
            return self.apps[site](message, context)

        contexts = {n: Context(1, n, {"name": site}, RecordDict(), {}) for n, site in enumerate(self.apps, 1)}
        strategy = umbel.Spear(masked=self.masked, **options)
        with task_identity():
            strategy.start(DirectGrid(deliver, contexts))
        return strategy.result.model.summary


def counts_of(summary):
    return dict(zip(summary.classes, summary.counts.round().tolist(), strict=True))
