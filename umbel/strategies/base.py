"""The classes that built-in strategies and plug-ins extend. They hold arrays and know no transport."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from umbel.errors import SettingsError, UploadError
from umbel.graph import Graph
from umbel.graph.classes import class_key
from umbel.readout.adaptive import adaptive_scores
from umbel.readout.cosine import cosine_scores
from umbel.readout.scores import Scores
from umbel.settings import Method
from umbel.summary import Summary, smoothed_prototypes

LONGEST_PROTOTYPE = 1.01  # A mean of unit rows, with room for rounding.


class Rule:
    """One exchange, in three steps: `summarize` at each site, `aggregate` once, `predict` at each site.

    Override `combine` to change only how the server merges prototypes. Annotated class attributes
    are the rule's own settings, which users set with `--params`.
    """

    def __init__(self, method: Method) -> None:
        self.method = method

    def summarize(self, site: Graph) -> Summary:
        """What leaves a site. Held-out labels and withheld classes are already erased from `site`."""
        precision = np.float64 if self.method.epsilon else np.float32  # Rounding must not add sensitivity.
        return smoothed_prototypes(site, self.method.alpha, self.method.upload_hops, precision)

    def check(self, summary: Summary, width: int) -> None:
        """Raise `UploadError` if no honest site with `width` features could have sent this summary."""
        if type(self).summarize is Rule.summarize:
            check_prototypes(summary, width, extras={})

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

    def predict(self, model: Summary, site: Graph) -> Scores:
        """Score every node. `site` keeps its training labels, which never leave it."""
        if model.prototypes.shape[1] != site.space.width:
            raise SettingsError(
                f"'{self.method.strategy}' made prototypes of {model.prototypes.shape[1]} columns for "
                f"{site.space.width} features, so it needs a `predict` of its own."
            )
        if self.method.readout == "cosine":
            return cosine_scores(model, site, self.method.alpha, self.method.hops)
        return adaptive_scores(model, site, self.method.alpha, self.method.hops)


class AdditiveRule(Rule):
    """A rule that needs only sums over sites: its uploads can be masked, and folded in as they arrive.

    A summary's extras are summed too.
    """

    def terms(self, summary: Summary) -> np.ndarray:
        """A site's terms: (C, K), a row for each of its classes, which starts with the count."""
        raise NotImplementedError

    def solve(self, classes: tuple[str, ...], sums: np.ndarray, extras: Mapping[str, np.ndarray]) -> Summary:
        """The model, from the sums of all sites' terms and extras."""
        raise NotImplementedError


def check_prototypes(summary: Summary, width: int, extras: Mapping[str, tuple[int, ...]]) -> None:
    """Insist on means of unit rows, and on extras of exactly these names and shapes."""
    if summary.prototypes.shape[1] != width:
        raise UploadError(f"its prototypes have {summary.prototypes.shape[1]} features, not {width}")
    if {name: values.shape for name, values in summary.extras.items()} != extras:
        raise UploadError("its extra arrays are not those that this strategy sends")
    longest = np.linalg.norm(summary.prototypes.astype(float), axis=1).max(initial=0)
    if longest > LONGEST_PROTOTYPE:
        raise UploadError(f"a prototype has length {longest:.3g}, but a mean of unit rows cannot exceed 1")
