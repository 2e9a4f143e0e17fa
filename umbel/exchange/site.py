"""All that leaves a site. Every transport goes through here, and so through the site's policy."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from umbel.errors import PolicyError, SettingsError, UploadError
from umbel.exchange.checks import beyond_class_means
from umbel.exchange.contribution import contribution
from umbel.exchange.disclosure import account_of
from umbel.exchange.labelling import label_nodes
from umbel.exchange.outbox import Outbox, Sent
from umbel.exchange.privacy.census import Census, Sealed, add_up, seal
from umbel.exchange.privacy.ledger import bind_key, open_ledger
from umbel.exchange.privacy.noise import add_noise, beyond_threshold, noise_multiplier
from umbel.exchange.privacy.policy import USUAL_EPSILON_LIMIT, Policy
from umbel.exchange.privacy.sharing import Sharing
from umbel.exchange.protocol import MASKING_VERSION, Recipe, UploadProtocol
from umbel.exchange.site_model import SiteModel
from umbel.exchange.totals import Totals
from umbel.exchange.upload import Model, Tally, Upload
from umbel.files import home
from umbel.graph import UNLABELLED, Graph, Split
from umbel.graph.classes import match_classes
from umbel.progress import step
from umbel.readout.prediction import Prediction
from umbel.settings import Method
from umbel.site_effects import EFFECTS, masked_effect_terms
from umbel.strategies import Rule
from umbel.strategies.pooled import Pooled
from umbel.summary import Summary, has_means, hop_means

if TYPE_CHECKING:  # The cryptography library is loaded only where masks are used.
    from umbel.exchange.privacy.keys import Keys

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    name: str
    graph: Graph
    policy: Policy
    keys: Keys | None = None
    ledger: Path | None = None  # Only a simulated site, whose keys and data are throwaways, has none.
    tamper: Callable[[Summary], Summary] | None = None  # How a simulated site lies.
    outbox: Outbox = field(default_factory=Outbox)

    @classmethod
    def real(cls, name: str, graph: Graph, policy: Policy) -> Site:
        """A site with its keys and ledger on disk. If it has keys, the roster gives its name."""
        ledger = Path(policy.ledger) if policy.ledger else home() / "ledger.sqlite"
        if not policy.key and not policy.roster:
            return cls(name, graph, policy, ledger=ledger, outbox=Outbox.at_home())
        if not policy.key or not policy.roster:
            raise SettingsError("Masking needs both --key and --roster.")
        from umbel.exchange.privacy.keys import Keys

        keys = Keys.read(Path(policy.key), Path(policy.roster))
        return cls(keys.site, graph, policy, keys, ledger, outbox=Outbox.at_home())

    def sharing(self, method: Method, census: Census | None = None) -> Sharing:
        return Sharing(self.graph, self.policy, method, census)

    def offered_classes(self, method: Method) -> tuple[str, ...]:
        """The classes that a plain upload would name."""
        self._allow(method)
        return () if method.epsilon else self.sharing(method).classes

    def census_entry(self, rule: Rule) -> Census:
        rows = match_classes(rule.method.classes, self.graph.classes)
        counts = np.append(self.sharing(rule.method).counts, 0)[rows]
        return Census.of(counts, self.policy.min_class_count, rule.census_terms(counts))

    def count(self, rule: Rule) -> Sealed:
        """The site's entry in the census, sealed for each site on the roster."""
        entry, keys, binding = self._census_parts(rule)
        if self.ledger:
            with open_ledger(self._bound(self.ledger), self.name) as ledger:
                ledger.use_mask(binding, _digest([entry.fewest, entry.table.tolist()]))
        return seal(entry, keys, binding)

    def read_census(self, rule: Rule, received: Sealed) -> Census:
        return add_up(received, *self._census_parts(rule))

    def summarize(self, rule: Rule, census: Census | None = None) -> Upload:
        with self.release(rule, census) as upload:
            return upload

    @contextmanager
    def release(self, rule: Rule, census: Census | None = None) -> Iterator[Upload]:
        """The upload, already charged to the ledger. If the block fails to write it, the charge is taken back."""
        with step(f"Summarizing {self.graph.name}"):
            method, (upload, summary) = rule.method, self._upload(rule, census)
        if rule.one_shot and rule.adapts:
            disclosed = account_of(upload) if self.ledger else {}  # Only a real site gets a page.
            sent = Sent.of(summary, self.graph.for_training(), disclosed, with_marks=bool(self.ledger))
            self.outbox.keep(upload.fingerprint, sent)
        if not (self.ledger and isinstance(totals := upload.content, Totals)):
            yield upload
            return
        with open_ledger(self._bound(self.ledger), self.name) as ledger:
            if method.epsilon:
                limit = self.policy.epsilon_limit or USUAL_EPSILON_LIMIT
                ledger.spend(noise_multiplier(method.epsilon, method.delta), limit, self.policy.delta_limit)
            if self.keys:
                content = b"".join(values.tobytes() for values in (totals.table, *totals.extras.values()))
                ledger.use_mask(upload.protocol.binding, hashlib.sha256(content).digest())
        try:
            yield upload
        except OSError, UploadError:
            with open_ledger(self.ledger, self.name) as again:
                again.strike(ledger.added)
            raise

    def label(self, model: Model, rule: Rule) -> tuple[Prediction, SiteModel | None]:
        return label_nodes(self.graph, model, rule, contribution(model, self.graph, self.outbox, self.name))

    def for_rounds(self, rule: Rule, classes: tuple[str, ...]) -> Graph:
        """The graph that a round may train on, with its labels numbered as in `classes`."""
        self._allow_rule(rule)
        if rule.method.masked or rule.method.epsilon:
            raise PolicyError("Rounds carry no masks and no noise.")
        graph = self.sharing(rule.method).shareable()
        labels = np.append(match_classes(graph.classes, classes), UNLABELLED)[graph.labels]
        return replace(graph, labels=labels, classes=classes, verdicts=None)

    def tally(self, prediction: Prediction, method: Method) -> Tally | None:
        """Totals over the test nodes. They carry no noise, so under a privacy budget they are withheld."""
        nodes = self.graph.labelled(Split.TEST)
        if method.epsilon or self.policy.epsilon_limit or len(nodes) < self.policy.min_class_count:
            return None
        predicted = match_classes(prediction.classes, self.graph.classes)[prediction.winners[nodes]]
        return Tally(len(nodes), int(np.sum(predicted == self.graph.labels[nodes])))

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
        method = rule.method
        self._allow(method)
        if not (rule.one_shot or self.policy.share_extras):
            raise PolicyError(
                f"'{method.strategy}' sends what it trains, round after round, which can expose single nodes. "
                "Opt in with share-extras."
            )
        if method.epsilon and method.strategy != Pooled.name:
            raise PolicyError(
                f"The noise is sized for class sums and counts, and not for '{method.strategy}'."
            )
        if (method.masked or method.epsilon) and not method.classes:
            raise SettingsError("Masks and noise need --classes: the same public list at every site.")
        if method.masked and not method.round:
            raise SettingsError(
                "Masks need --round: a name that all sites agree on and have not used before."
            )

    def _protocol(self, rule: Rule) -> UploadProtocol:
        protocol = UploadProtocol(Recipe.of(rule), self.graph.space, self.graph.as_stored)
        if not self.keys:
            return protocol
        roster, fingerprint = tuple(sorted(self.keys.roster)), self.keys.fingerprint
        return replace(
            protocol, roster=roster, roster_fingerprint=fingerprint, masking_version=MASKING_VERSION
        )

    def _upload(self, rule: Rule, census: Census | None) -> tuple[Upload, Summary]:
        self._allow_rule(rule)
        method, protocol = rule.method, self._protocol(rule)
        sharing = self.sharing(method, census)
        graph = sharing.shareable()
        summary = rule.summarize(graph)
        if not (self.policy.share_extras or method.masked) and (more := beyond_class_means(summary, graph)):
            raise PolicyError(
                f"'{method.strategy}' uploads more than class means and counts ({more}), "
                "which can expose single nodes. Mask the upload, or opt in with share-extras."
            )
        classes = len(method.classes if method.masked else summary.classes)
        with_means = rule.uses_means and rule.adapts and not method.epsilon and has_means(graph, classes)
        if with_means or summary.means is not None:  # They are the site's own work, and never a plug-in's.
            summary = replace(summary, means=hop_means(graph) if with_means else None)
        if method.epsilon:
            summary = replace(summary, counts=beyond_threshold(summary.counts, sharing.fewest_labels))
        if self.tamper:
            summary = self.tamper(summary)
        for note in sharing.notes() if self.ledger else ():
            log.warning("%s", note)
        is_plain = not (method.masked or method.epsilon)
        content = summary if is_plain else self._protect(summary, rule, protocol, census)
        return Upload(self.name, protocol, content, sharing.rare_below), summary

    def _protect(
        self, summary: Summary, rule: Rule, protocol: UploadProtocol, census: Census | None
    ) -> Totals:
        """The site's terms over the public classes, with noise, masks or both."""
        method, rows = rule.method, match_classes(summary.classes, rule.method.classes)
        if (rows < 0).any():
            raise PolicyError("This site holds a class that --classes does not list.")
        sums = census.terms[rows] if census else np.zeros_like(rule.census_terms(summary.counts), float)
        extras = {} if method.epsilon else dict(summary.extras)
        if summary.means is not None:
            terms = masked_effect_terms(rule.masked_weights(summary.counts, sums), summary.means)
            extras[EFFECTS] = np.zeros((len(method.classes), terms.shape[1]))
            extras[EFFECTS][rows] = terms
        totals = Totals.of(
            summary.classes, rule.masked_terms(summary, sums), extras, len(protocol.roster) or 1
        )
        totals = totals.over(method.classes)
        if method.epsilon:
            totals = add_noise(totals, protocol.noise(sites=1))
        if not self.keys:
            return totals
        from umbel.exchange.privacy.masking import mask

        return mask(totals, self.keys, protocol.binding)

    def _census_parts(self, rule: Rule) -> tuple[Census, Keys, bytes]:
        self._allow_rule(rule)
        if not (self.keys and rule.method.takes_census):
            raise PolicyError("Counts are added up only under masks, and never in a run with noise.")
        binding = _digest(["census", asdict(Recipe.of(rule)), self.keys.fingerprint])
        return self.census_entry(rule), self.keys, binding

    def _bound(self, ledger: Path) -> Path:
        """The ledger, once it is known to be the one that has recorded this key's masks."""
        if self.keys and self.policy.key:
            bind_key(Path(self.policy.key), self.keys.roster[self.name], ledger, self.name)
        return ledger


def _digest(facts: object) -> bytes:
    return hashlib.sha256(json.dumps(facts).encode()).digest()
