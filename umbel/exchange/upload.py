"""Everything that leaves a site, and the model that comes back. Nothing else crosses."""

from dataclasses import asdict, dataclass

import numpy as np

from umbel.errors import UploadError
from umbel.exchange.totals import Totals
from umbel.graph import FeatureSpace
from umbel.graph.classes import class_key
from umbel.strategies import Rule
from umbel.summary import Summary

# The built-in strategies that a file can call for, by the class that it names.
STRATEGY_OF = {"Ridge": "ridge", "Pooled": "pooled"}
MOST_CLASSES = 10_000
MOST_LABELS = 100_000_000  # At one site.


@dataclass(frozen=True)
class Recipe:
    """The settings that shape an upload. Those that only shape masked or noisy ones are otherwise empty."""

    summary: str  # "prototypes", or the name of the class that computes something else.
    params: str
    alpha: float
    hops: int
    epsilon: float | None = None
    delta: float | None = None
    classes: tuple[str, ...] = ()
    terms: str = ""  # The name of the class whose terms are masked.
    gamma: float | None = None
    round: str = ""

    @classmethod
    def of(cls, rule: Rule) -> "Recipe":
        method, author = rule.method, defined_by(rule, "summarize")
        return cls(
            summary=author or "prototypes",
            params=method.params if author else "",
            alpha=method.alpha,
            hops=method.hops,
            epsilon=method.epsilon,
            delta=method.delta if method.epsilon else None,
            classes=tuple(map(class_key, method.classes)) if method.masked or method.epsilon else (),
            terms=defined_by(rule, "terms") if method.masked else "",
            gamma=method.gamma if method.masked else None,
            round=method.round if method.masked else "",
        )

    def difference(self, other: "Recipe") -> str:
        """How `other` differs from this recipe, in words; empty if it does not."""
        mine, theirs = asdict(self), asdict(other)
        found = [
            f"its {key} is {theirs[key]!r}, not {mine[key]!r}" for key in mine if mine[key] != theirs[key]
        ]
        return "; ".join(found)


@dataclass(frozen=True)
class Protocol:
    """All that uploads must have in common to be combined."""

    recipe: Recipe
    space: FeatureSpace
    as_stored: bool
    roster: tuple[str, ...] = ()  # The sites whose masks cancel together,
    roster_fingerprint: str = ""  # and a digest of their keys.

    def difference(self, other: "Protocol") -> str:
        found = [self.recipe.difference(other.recipe), self.space.difference(other.space)]
        if other.as_stored != self.as_stored:
            found.append(f"its edges are {'as stored' if other.as_stored else 'undirected'}")
        if (other.roster, other.roster_fingerprint) != (self.roster, self.roster_fingerprint):
            found.append("its roster of masking keys differs")
        return "; ".join(filter(None, found))


@dataclass(frozen=True, eq=False)
class Upload:
    site: str
    protocol: Protocol
    content: Summary | Totals  # Totals if it is masked or noisy.


@dataclass(frozen=True, eq=False)
class Model:
    protocol: Protocol
    strategy: str
    predictor: str  # The name of the class whose own `predict` the model needs, if any.
    sites: tuple[str, ...]
    summary: Summary


@dataclass(frozen=True)
class Tally:
    """All that a site reports of its predictions: totals over its test nodes."""

    tested: int
    correct: int


def defined_by(rule: Rule, step: str) -> str:
    """The name of the class that gives `rule` this step; empty if it is the standard one."""
    owner = next(ancestor for ancestor in type(rule).__mro__ if step in vars(ancestor))
    return "" if owner is Rule else owner.__name__


def check_summary(summary: Summary, *, exact_counts: bool = True) -> None:
    """Insist on what every rule assumes: matching shapes, finite values and possible counts."""
    _check_classes(summary.classes, summary.prototypes)
    if summary.counts.shape != (len(summary.classes),):
        raise UploadError(f"it has {len(summary.classes)} classes but counts of shape {summary.counts.shape}")
    for name, values in {
        "counts": summary.counts,
        "prototypes": summary.prototypes,
        **summary.extras,
    }.items():
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise UploadError(f"its array '{name}' holds something other than finite numbers")
    counts = summary.counts.astype(float)
    if exact_counts and ((counts < 1).any() or (counts % 1).any() or counts.sum() > MOST_LABELS):
        raise UploadError(f"its counts are not whole numbers from 1 that total {MOST_LABELS:,} at most")


def check_upload(upload: Upload, rule: Rule) -> None:
    """Raise `UploadError` unless an honest site, running `rule`, could have sent this."""
    recipe, content, expected = upload.protocol.recipe, upload.content, Recipe.of(rule)
    if recipe != expected:
        raise UploadError(expected.difference(recipe))
    if isinstance(content, Totals) != bool(recipe.classes) or bool(upload.protocol.roster) != bool(
        recipe.terms
    ):
        raise UploadError("it is not masked or noisy in the way that its settings say")
    if isinstance(content, Summary):
        check_summary(content)
        rule.check(content, upload.protocol.space.width)
        return
    _check_classes(content.classes, content.table)
    if any(values.dtype != np.int64 for values in (content.table, *content.extras.values())):
        raise UploadError("its sums are not 64-bit integers")
    if tuple(map(class_key, content.classes)) != recipe.classes:
        raise UploadError("its rows are not those of the public class list")
    if recipe.epsilon and content.table.shape[1] != 1 + upload.protocol.space.width:
        raise UploadError(f"its sums do not have {upload.protocol.space.width} features")
    if upload.protocol.roster and upload.site not in upload.protocol.roster:
        raise UploadError("its site is not on the roster")


def _check_classes(classes: tuple[str, ...], rows: np.ndarray) -> None:
    if len(classes) > MOST_CLASSES:
        raise UploadError(f"it has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}")
    if len(set(map(class_key, classes)) - {""}) < len(classes):
        raise UploadError("a class has no name, or is listed twice")
    if rows.ndim != 2 or len(rows) != len(classes):
        raise UploadError(f"it has {len(classes)} classes but an array of shape {rows.shape}")
