"""What the federation gained at a site, judged on its own labels, each predicted as if it were unknown."""

from dataclasses import dataclass

import numpy as np

from umbel.readout.adaptation import Adaptation
from umbel.readout.ranking import average_precision, paired_accuracies, paired_aucs

FEWEST_LABELS, FEWEST_OF_RARE = 10, 3
RARE = 0.1  # A class with less than this share of the labels, and of an even share, is ranked.
# The labels both train and judge, so a difference varies more than independent trials would
# (Nadeau and Bengio 2003). The usual 95% interval is widened by this.
WIDENING = 1.25


@dataclass(frozen=True)
class Ranking:
    """How well one class is told from the rest. `low` and `high` bound the gain in AUC."""

    of: str
    auc: float
    auc_alone: float
    low: float
    high: float
    average_precision: float
    average_precision_alone: float
    share: float  # Of the labels, which is the average precision of a guess.


@dataclass(frozen=True)
class ClassRecord:
    name: str
    labels: int
    precision: float | None
    recall: float


@dataclass(frozen=True)
class Gain:
    """Accuracies, as fractions. `low` and `high` are a 95% interval for `federated − alone`."""

    labels: int
    federated: float
    alone: float
    low: float
    high: float
    majority: float  # The accuracy of always naming the commonest class.
    ranking: Ranking | None = None  # With two classes, or a rare one.
    classes: tuple[ClassRecord, ...] = ()
    is_fair_sample: bool = True  # Whether the labelled nodes look like the others.

    def __str__(self) -> str:
        lines = [f"Cross-validated on {self.labels:,} of this site's labels:"]
        if ranked := self.ranking:
            lines += [
                f"  AUC for {ranked.of!r}: {ranked.auc:.3f} with the federation and {ranked.auc_alone:.3f} alone, a "
                f"gain of {ranked.auc - ranked.auc_alone:+.3f} (95% interval {ranked.low:+.3f} to {ranked.high:+.3f}).",
                f"  Average precision: {ranked.average_precision:.3f} with the federation and "
                f"{ranked.average_precision_alone:.3f} alone. Guessing gives {ranked.share:.3f}.",
            ]
        lines.append(
            f"  {self.federated:.1%} right with the federation and {self.alone:.1%} alone, a gain of "
            f"{100 * (self.federated - self.alone):+.1f} points (95% interval {100 * self.low:+.1f} to "
            f"{100 * self.high:+.1f}). The majority class gets {self.majority:.1%}."
        )
        if not self.is_fair_sample:
            lines.append(
                "  The labelled nodes are unlike the others, so these figures hold for nodes like them."
            )
        return "\n".join(lines)


def measure_gain(adaptation: Adaptation) -> Gain | str:
    """The gain, or the reason why it cannot be told."""
    sample, names = adaptation.sample, adaptation.classes
    labels, counts = sample.labels, sample.label_counts
    if not len(labels):
        return "this site has no labels to judge by"
    if not sample.folds:
        return "all of this site's labels are of one class"
    if len(labels) < FEWEST_LABELS:
        return f"{len(labels)} labels are too few to tell; it takes {FEWEST_LABELS}"
    ours, theirs = adaptation.cross_validated(), adaptation.cross_validated(alone=True)
    sampled = np.bincount(labels, minlength=len(names))
    weights, winners = counts[labels] / sampled[labels], ours.argmax(axis=1)
    federated, alone, variance = paired_accuracies(
        winners == labels, theirs.argmax(axis=1) == labels, weights
    )
    hits, named = (
        np.bincount(winners, each, len(names)) for each in (weights * (winners == labels), weights)
    )
    records = tuple(
        ClassRecord(name, int(count), float(hit / total) if total else None, float(hit / count))
        for name, count, judged, hit, total in zip(names, counts, sampled, hits, named, strict=True)
        if judged
    )
    rare, ranking = int(np.where(sampled >= FEWEST_OF_RARE, counts, np.inf).argmin()), None
    share = float(counts[rare] / counts.sum())
    is_rare = len(records) == 2 or share < min(RARE, 0.5 / len(records))
    if is_rare and FEWEST_OF_RARE <= sampled[rare] <= len(labels) - FEWEST_OF_RARE:
        positive, scores = labels == rare, (ours[:, rare], theirs[:, rare])
        auc, auc_alone, doubt = paired_aucs(positive, *scores)
        precisions = [average_precision(positive, each, weights) for each in scores]
        ranking = Ranking(
            names[rare],
            auc,
            auc_alone,
            *_interval(auc - auc_alone, doubt),
            precisions[0],
            precisions[1],
            share,
        )
    low, high = _interval(federated - alone, variance)
    return Gain(
        len(labels),
        federated,
        alone,
        low,
        high,
        float(counts.max() / counts.sum()),
        ranking,
        records,
        adaptation.is_fair,
    )


def _interval(difference: float, variance: float) -> tuple[float, float]:
    margin = WIDENING * 1.96 * variance**0.5
    return max(difference - margin, -1.0), min(difference + margin, 1.0)
