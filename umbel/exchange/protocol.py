"""What all sites' uploads must have in common to be combined."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from umbel.datasets.tabular import encoding_v1
from umbel.exchange.privacy.noise import noise_share
from umbel.graph import FeatureSpace
from umbel.graph.classes import class_key
from umbel.strategies import Rule
from umbel.strategies.lookup import strategy_for

MASKING_VERSION = 2


@dataclass(frozen=True)
class Recipe:
    """The settings that shape an upload. Those that only shape masked or noisy ones are otherwise empty."""

    summary: str  # The rule's `summary_format`.
    params: str
    alpha: float
    hops: int
    epsilon: float | None = None
    delta: float | None = None
    classes: tuple[str, ...] = ()
    terms: str = ""  # The rule's `terms_format`, if they are masked.
    gamma: float | None = None
    round: str = ""

    @classmethod
    def of(cls, rule: Rule) -> Recipe:
        method = rule.method
        return cls(
            summary=rule.summary_format,
            params=method.params if rule.summary_format != Rule.summary_format else "",
            alpha=method.alpha,
            hops=method.hops,
            epsilon=method.epsilon,
            delta=method.delta if method.epsilon else None,
            classes=tuple(map(class_key, method.classes)) if method.masked or method.epsilon else (),
            terms=rule.terms_format if method.masked else "",
            gamma=method.gamma if method.masked else None,
            round=method.round if method.masked else "",
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The settings under which a server can combine such uploads, if their strategy is built in."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        formats = {"summary_format": given.pop("summary")}
        if terms := given.pop("terms"):
            formats["terms_format"] = terms
        return given | {"strategy": strategy_for(**formats), "masked": bool(terms)}

    def difference(self, other: Recipe) -> str:
        """How `other` differs from this recipe, in words; empty if it does not."""
        mine, theirs = asdict(self), asdict(other)
        found = [
            f"its {key} is {theirs[key]!r}, not {mine[key]!r}" for key in mine if mine[key] != theirs[key]
        ]
        return "; ".join(found)


@dataclass(frozen=True)
class UploadProtocol:
    recipe: Recipe
    space: FeatureSpace
    as_stored: bool
    roster: tuple[str, ...] = ()  # The sites whose masks cancel together,
    roster_fingerprint: str = ""  # and a digest of their keys.
    # Masked uploads of format 1 hold a rule's plain `terms`, and a smaller share of the noise.
    masking_version: int = 1

    @property
    def binding(self) -> bytes:
        """The digest from which masks derive, and by which a ledger knows them, across releases."""
        facts = {name: value for name, value in asdict(self).items() if name != "masking_version"}
        return hashlib.sha256(
            json.dumps(facts | {"space": encoding_v1.described(self.space)}).encode()
        ).digest()

    def noise(self, sites: int) -> float:
        """The standard deviation on each entry of a class's sum, once `sites` such uploads are added."""
        if not (self.recipe.epsilon and self.recipe.delta):
            return 0
        roster = len(self.roster) + (self.masking_version == 1)
        return noise_share(self.recipe.epsilon, self.recipe.delta, roster) * sites**0.5

    def difference(self, other: UploadProtocol, *, features: bool = True) -> str:
        found = [self.recipe.difference(other.recipe), self.space.difference(other.space) if features else ""]
        if other.as_stored != self.as_stored:
            found.append(f"its edges are {'as stored' if other.as_stored else 'undirected'}")
        if (other.roster, other.roster_fingerprint) != (self.roster, self.roster_fingerprint):
            found.append("its roster of masking keys differs")
        elif other.masking_version != self.masking_version:
            found.append("it was masked by another release of umbel")
        return "; ".join(filter(None, found))
