"""The classes that built-in strategies and plug-ins extend. They hold arrays and know no transport."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from umbel.errors import PolicyError, SettingsError, UploadError
from umbel.graph import Graph
from umbel.graph.classes import class_key
from umbel.readout.adaptation import Adaptation, Peers
from umbel.readout.cosine import cosine_scores
from umbel.readout.scores import Scores
from umbel.settings import Method, Settings
from umbel.summary import Summary, smoothed_prototypes

LONGEST_PROTOTYPE = 1.01  # A mean of unit rows, with room for rounding.

Arrays = dict[str, np.ndarray]


class Federation(Protocol):
    """The sites of a run, as a rule with rounds reaches them. Requests and replies are the rule's own affair."""

    width: int  # The number of features.
    sites: list[str]  # Those that still take part.

    def ask(self, requests: Mapping[str, Any]) -> dict[str, Any]:
        """Take each request to its site's `answer`, and return the replies that come, in order of name."""

    def end_round(self, sent: int, received: Mapping[str, int], faults: Mapping[str, str]) -> None:
        """Count the round's bytes, and leave out each site whose reply has a fault."""


class Rule:
    """One exchange, in three steps: `summarize` at each site, `aggregate` once, `predict` at each site.

    Override `combine` to change only how the server merges prototypes. Annotated class attributes
    are the rule's own settings, which users set with `--params`. Those without an annotation,
    below, declare what the rule is; no other code asks about its class.
    """

    name = ""  # What `--strategy` calls a built-in rule.
    additive = False  # Whether the server needs only the sum of the sites' `terms`.
    one_shot = True  # Whether the upload is all that a site sends.
    has_global_model = True  # If not, only a site's own memory can label nodes.
    under_noise = ""  # The strategy that runs under --epsilon, if any can. It is not inherited,
    uses_means = False  # nor is whether a table's upload also has `Summary.means`, which the server adds up,
    reversible = False  # nor whether a site can take exactly what it sent out of the model.
    adaptable = True  # Whether `predict` is `adapt`'s scores. A class that overrides it must say so anew.

    # How files name what `summarize` and `terms` compute, and the `predict` that a model needs.
    # A class that overrides one of those steps gives it its own name, unless it declares another.
    summary_format = "prototypes"
    terms_format = ""
    model_format = ""

    def __init_subclass__(cls) -> None:
        for attribute in "under_noise", "uses_means", "reversible":
            setattr(cls, attribute, vars(cls).get(attribute, getattr(Rule, attribute)))
        cls.adaptable = vars(next(kind for kind in cls.__mro__ if "predict" in vars(kind))).get(
            "adaptable", False
        )
        formats = {"summarize": "summary_format", "terms": "terms_format", "predict": "model_format"}
        for step, attribute in formats.items():
            author = next(ancestor for ancestor in cls.__mro__ if step in vars(ancestor))
            setattr(cls, attribute, vars(cls).get(attribute, vars(author).get(attribute, author.__name__)))

    def __init__(self, method: Method) -> None:
        self.method = method

    @property
    def adapts(self) -> bool:
        """Whether a site fits a model of its own."""
        return self.adaptable and self.method.readout == "adaptive"

    @property
    def variant(self) -> str:
        """What follows the strategy's name in a table of results."""
        return self.method.readout + (f", ε = {self.method.epsilon:g}" if self.method.epsilon else "")

    def summarize(self, site: Graph) -> Summary:
        """What leaves a site. Held-out labels and withheld classes are already erased from `site`."""
        precision = np.float64 if self.method.epsilon else np.float32  # Rounding must not add sensitivity.
        return smoothed_prototypes(site, self.method.alpha, self.method.upload_hops, precision)

    def check(self, summary: Summary, width: int) -> None:
        """Raise `UploadError` if no honest site with `width` features could have sent this summary."""
        if self.summary_format == Rule.summary_format:
            check_prototypes(summary, width, extras={})

    def ignores(self, summaries: Sequence[Summary]) -> list[bool]:
        """Which of the valid summaries to keep from `aggregate`, because they disagree with the rest."""
        return [False] * len(summaries)

    def aggregate(self, summaries: Sequence[Summary]) -> Summary:
        """The model, from the valid summaries in order of site name. Classes are matched by name."""
        held = defaultdict(list)
        for summary in summaries:
            for row in zip(summary.classes, summary.prototypes, summary.counts, strict=True):
                held[class_key(row[0])].append(row)
        classes, prototypes, counts = [], [], []
        for key in sorted(held):
            names, local, sizes = zip(*held[key], strict=True)
            classes.append(min(names))
            prototypes.append(self.combine(np.stack(local), np.array(sizes)))
            counts.append(sum(sizes))
        return Summary(tuple(classes), np.array(counts), np.stack(prototypes))

    def combine(self, prototypes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """One class's global prototype (F,), from its holders' prototypes (K, F) and counts (K,)."""
        return np.average(prototypes, axis=0, weights=counts)

    def terms(self, summary: Summary) -> np.ndarray:
        """For an additive rule, a site's terms: (C, K), a row for each of its classes, which starts with the count."""
        raise NotImplementedError

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        """For an additive rule, the model, from the sums of all sites' terms and extras."""
        raise NotImplementedError

    def census_terms(self, counts: np.ndarray) -> np.ndarray:
        """(C, M) numbers, from a site's counts, whose sums `masked_terms` needs. Every site learns them."""
        return np.empty((len(counts), 0))

    def masked_weights(self, counts: np.ndarray, census: np.ndarray) -> np.ndarray:
        """(C,) the one weight that each of a site's class means gets in a masked sum."""
        return counts

    def masked_terms(self, summary: Summary, census: np.ndarray) -> np.ndarray:
        """`terms` under masks. `census` has the sums of `census_terms`, or zeros where none were taken."""
        return self.terms(summary)

    def solve_masked(
        self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]
    ) -> Summary:
        """`solve`, for the sums of `masked_terms`."""
        return self.solve(classes, sums, extras)

    def predict(self, model: Summary, site: Graph) -> Scores:
        """Score every node. `site` keeps its training labels, which never leave it."""
        if self.method.readout == "cosine":
            self._check_width(model, site.space.width)
            return cosine_scores(model, site, self.method.alpha, self.method.hops)
        scorer = self.adapt(Peers(model), site).scorer
        return Scores(scorer.classes, scorer.logits(site))

    def adapt(self, peers: Peers, site: Graph) -> Adaptation:
        """Fit the site's own model."""
        self._check_width(peers.summary, (peers.space or site.space).width)
        return Adaptation(peers, site, (self.method.alpha, self.method.upload_hops))

    def _check_width(self, model: Summary, width: int) -> None:
        if model.prototypes.shape[1] != width:
            raise SettingsError(
                f"'{self.method.strategy}' made prototypes of {model.prototypes.shape[1]} columns for "
                f"{width} features, so it needs a `predict` of its own."
            )

    def refine(self, model: Summary, federation: Federation) -> Summary:
        """On the server: any rounds that come between `aggregate` and `predict`."""
        return model

    def answer(self, site: Graph, request: Any, memory: Arrays) -> Any:
        """At a site: the reply to one of `refine`'s requests."""
        raise PolicyError(f"'{self.method.strategy}' has no rounds.")

    def personal_arrays(self, memory: Arrays) -> Arrays:
        """Arrays that replace, or add to, the model's extras when a site labels its own nodes."""
        return {}

    def simulated(self, settings: Settings) -> Settings:
        """A simulation's settings, as this rule needs them."""
        return settings


class AdditiveRule(Rule):
    """A rule that needs only sums over sites: its uploads can be masked, and folded in as they arrive.

    Give `terms` and `solve` in place of `aggregate`. A summary's extras are summed too.
    """

    additive = True


def check_prototypes(summary: Summary, width: int, extras: Mapping[str, tuple[int, ...]]) -> None:
    """Insist on means of unit rows, and on extras of exactly these names and shapes."""
    if summary.prototypes.shape[1] != width:
        raise UploadError(f"its prototypes have {summary.prototypes.shape[1]} features, not {width}")
    if {name: values.shape for name, values in summary.extras.items()} != extras:
        raise UploadError("its extra arrays are not those that this strategy sends")
    longest = np.linalg.norm(summary.prototypes.astype(float), axis=1).max(initial=0)
    if longest > LONGEST_PROTOTYPE:
        raise UploadError(f"a prototype has length {longest:.3g}, but a mean of unit rows cannot exceed 1")
