"""All that leaves a site. Every transport goes through here, and so through the site's policy."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from umbel.errors import PolicyError, SettingsError
from umbel.exchange.privacy.noise import add_noise, noise_multiplier, noise_scale
from umbel.exchange.privacy.policy import USUAL_EPSILON_LIMIT, Policy
from umbel.exchange.protocol import Recipe, UploadProtocol
from umbel.exchange.totals import Totals
from umbel.exchange.upload import Tally, Upload
from umbel.files import home
from umbel.graph import UNLABELLED, Graph, Split
from umbel.graph.classes import class_key, match_classes
from umbel.readout.receipts import RECEIPTS, receipts
from umbel.readout.scores import Prediction
from umbel.settings import Method
from umbel.strategies import Rule
from umbel.summary import Summary, held_classes

if TYPE_CHECKING:  # The cryptography library is loaded only where masks are used.
    from umbel.exchange.privacy.keys import Keys

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    name: str
    graph: Graph
    policy: Policy
    keys: "Keys | None" = None
    ledger: Path | None = None  # Only a simulated site, whose keys and data are throwaways, has none.
    tamper: Callable[[Summary], Summary] | None = None  # How a simulated site lies.

    @classmethod
    def real(cls, name: str, graph: Graph, policy: Policy) -> "Site":
        """A site with its keys and ledger on disk. If it has keys, the roster gives its name."""
        ledger = Path(policy.ledger) if policy.ledger else home() / "ledger.sqlite"
        if not policy.key and not policy.roster:
            return cls(name, graph, policy, ledger=ledger)
        if not policy.key or not policy.roster:
            raise SettingsError("Masking needs both --key and --roster.")
        from umbel.exchange.privacy.keys import Keys

        keys = Keys.read(Path(policy.key), Path(policy.roster))
        return cls(keys.site, graph, policy, keys, ledger)

    def offered_classes(self, method: Method) -> tuple[str, ...]:
        """The classes that an upload would name."""
        self._allow(method)
        return () if method.epsilon else held_classes(self._shareable(method))[0]

    def summarize(self, rule: Rule) -> Upload:
        method = rule.method
        self._allow_rule(rule)
        summary = rule.summarize(self._shareable(method))
        if summary.extras and not (self.policy.share_extras or method.masked):
            raise PolicyError(
                f"'{method.strategy}' uploads more than prototypes and counts ({', '.join(summary.extras)}), "
                "which can expose single nodes. Mask the upload, or opt in with share-extras."
            )
        if self.tamper:
            summary = self.tamper(summary)
        protocol = UploadProtocol(Recipe.of(rule), self.graph.space, self.graph.as_stored)
        if not (method.masked or method.epsilon):
            return Upload(self.name, protocol, summary)
        if self.keys:
            protocol = replace(
                protocol, roster=tuple(sorted(self.keys.roster)), roster_fingerprint=self.keys.fingerprint
            )
        return Upload(self.name, protocol, self._protect(summary, rule, protocol))

    def for_rounds(self, rule: Rule, classes: tuple[str, ...]) -> Graph:
        """The graph that a round may train on, with its labels numbered as in `classes`."""
        self._allow_rule(rule)
        graph = self._shareable(rule.method)
        labels = np.append(match_classes(graph.classes, classes), UNLABELLED)[graph.labels]
        return replace(graph, labels=labels, classes=classes)

    def tally(self, prediction: Prediction, method: Method) -> Tally | None:
        """Totals over the test nodes. They carry no noise, so under a privacy budget they are withheld."""
        nodes = self.graph.labelled(Split.TEST)
        if method.epsilon or self.policy.epsilon_limit or len(nodes) < self._fewest(method):
            return None
        predicted = match_classes(prediction.classes, self.graph.classes)[prediction.winners[nodes]]
        return Tally(len(nodes), int(np.sum(predicted == self.graph.labels[nodes])))

    def _fewest(self, method: Method) -> int:
        return max(self.policy.min_class_count, method.min_class_count)

    def _allow(self, method: Method) -> None:
        if self.keys and not method.masked:
            raise PolicyError("This site only sends masked uploads, and the run is not masked.")
        if method.masked and not self.keys:
            raise PolicyError("The run is masked, and this site has no masking key and roster.")
        if self.policy.epsilon_limit and not method.epsilon:
            raise PolicyError("This site has an epsilon-limit, so it only sends uploads made with --epsilon.")
        if method.epsilon and any(kind == "structure" for _, kind in self.graph.space.columns):
            raise PolicyError("--epsilon needs features that belong to the nodes; these are made from edges.")

    def _allow_rule(self, rule: Rule) -> None:
        self._allow(rule.method)
        if not (rule.one_shot or self.policy.share_extras):
            raise PolicyError(
                f"'{rule.method.strategy}' sends what it trains, round after round, which can expose single nodes. "
                "Opt in with share-extras."
            )

    def _shareable(self, method: Method) -> Graph:
        """The graph with only the labels that may shape an upload."""
        graph = self.graph.for_training()
        if self._fewest(method) == 1 and not method.epsilon:
            return graph
        counts = np.bincount(graph.labels + 1, minlength=len(graph.classes) + 1)[1:]
        if method.epsilon:  # A threshold would let one node move several; the noise protects small classes.
            shared = match_classes(graph.classes, method.classes) >= 0
            _warn_unlisted(np.array(graph.classes)[~shared & (counts > 0)].tolist())
        else:
            shared = counts >= self._fewest(method)
        return replace(
            graph, labels=np.where(np.append(shared, False)[graph.labels], graph.labels, UNLABELLED)
        )

    def _protect(self, summary: Summary, rule: Rule, protocol: UploadProtocol) -> Totals:
        """The site's terms over the public classes, with noise, masks or both."""
        method, sharers = rule.method, len(protocol.roster) or 1
        if not method.classes:
            raise SettingsError("Masks and noise need --classes: the same public list at every site.")
        if not set(map(class_key, summary.classes)) <= set(protocol.recipe.classes):
            raise PolicyError("This site holds a class that --classes does not list.")
        if self.keys and not method.round:
            raise SettingsError(
                "Masks need --round: a name that all sites agree on and have not used before."
            )
        extras = (
            {} if method.epsilon else {**summary.extras, RECEIPTS: receipts(summary, protocol.space.width)}
        )
        totals = Totals.of(summary.classes, rule.terms(summary), extras, sharers).over(method.classes)
        if method.epsilon:  # Under masks only the sum is seen, so each site adds its share of the variance.
            totals = add_noise(totals, noise_scale(method.epsilon, method.delta) / np.sqrt(sharers))
        binding = hashlib.sha256(json.dumps(asdict(protocol)).encode()).digest()
        if self.keys:
            from umbel.exchange.privacy.masking import mask

            totals = mask(totals, self.keys, binding)
        if self.ledger:
            self._record(self.ledger, totals, method, binding)
        return totals

    def _record(self, path: Path, totals: Totals, method: Method, binding: bytes) -> None:
        from umbel.exchange.privacy.ledger import open_ledger

        with open_ledger(path, self.name) as ledger:
            if method.epsilon:
                limit = self.policy.epsilon_limit or USUAL_EPSILON_LIMIT
                ledger.spend(noise_multiplier(method.epsilon, method.delta), limit, self.policy.delta_limit)
            if self.keys:
                content = b"".join(values.tobytes() for values in (totals.table, *totals.extras.values()))
                ledger.use_mask(binding, hashlib.sha256(content).digest())


def _warn_unlisted(classes: Sequence[str]) -> None:
    if classes:
        log.warning("Left out of the upload, as --classes does not list them: %s.", ", ".join(classes))
