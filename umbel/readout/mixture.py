"""From a discriminant's scores to calibrated logits, at a site that may differ from the federation.

The scores are a mixture of Gaussians around the classes' centres. The site may have other class
shares, an offset of its own, and centres that are nearer or further apart. EM finds all three from
unlabelled nodes (as Saerens et al. 2002 do for the shares), under priors that say "as in the model".
A batch of nothing but rare cases is then read as one, and not as an ordinary batch with an offset,
because an offset would also show in the directions along which the classes do not differ.
"""

import numpy as np

from umbel.readout.scores import softmax

SHARE_PRIOR = 5.0  # The model's class shares count as this many nodes.
LEAST_OFFSET = 0.005  # The offset's prior variance, in units of the scores', if no other direction shows one,
OFFSET_GAIN = 10.0  # and how much of the variance that they do show is added.
DISTANCE, DISTANCE_DOUBT = 0.85, 0.12  # The prior on the factor by which the centres are further apart.
# At a site with an offset, the scores' shape says less. With one of this variance it is half strange.
HALF_STRANGE = 0.15
# A wholly strange site adds this to the one, and takes this off the other.
STRANGE_PRIOR, STRANGE_DISTANCE = 100.0, 0.3
STRANGE_DOUBT = 0.55  # Its logits go this far towards those of the model's class shares,
SHARES_WEIGHT = 0.75  # which are flattened by this power, as its own may differ.
CENTRE_DOUBT = 3.0  # A centre of n labels is taken to be off by this over n, of the variance between classes.
WORTH = 100  # Scores are only roughly Gaussian, so against those priors no sample counts as more nodes.
FEW_NODES, MOST_NODES, STEPS = 10, 600, 25


def fit_mixture(
    scores: np.ndarray,
    covariance: np.ndarray,
    centres: np.ndarray,
    counts: np.ndarray,
    offset: float,
    share_here: float = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """A matrix (C, C) and a bias (C,) that turn scores (n, C) into logits.

    `centres` (C, C) are each class's expected scores, and `offset` is from `offset_variance`.
    `share_here` is how much of the federation's variance in the scores the site has.
    """
    nodes, shares = len(scores), (counts + 0.5) / (counts + 0.5).sum()
    # The centres are estimates too. Where this site hardly varies, their errors would otherwise decide.
    error = min(CENTRE_DOUBT * np.count_nonzero(counts) / max(counts.sum(), 1), 1)
    values, vectors = np.linalg.eigh(covariance + error * centres.T * shares @ centres)
    kept = values > max(1e-5 * values[-1], 1e-12)
    if not kept.any():
        return np.zeros_like(covariance), np.log(shares)
    whiten = vectors[:, kept] / np.sqrt(values[kept])
    mean, points = scores.mean(axis=0) @ whiten, scores[:: -(-nodes // MOST_NODES)] @ whiten
    points += mean - points.mean(axis=0)
    # EM moves slowly between the two readings of the site's mean, so it starts from each: shares, and an offset.
    centres = centres @ whiten
    more = np.linalg.solve(centres @ centres.T + offset * np.eye(len(shares)), centres @ mean)
    matched = np.maximum(shares + more - more.mean(), 0.1 * shares)
    # At a strange site classes lie closer, and the more so the less its scores vary.
    strange = strangeness(offset)
    centres *= share_here**strange
    starts = (matched / matched.sum(), 0 * mean), (shares, mean)
    _, weights, bias = max(
        (_em(points, centres, shares, offset, start, error) for start in starts), key=lambda fit: fit[0]
    )
    doubt = STRANGE_DOUBT * strange
    return (1 - doubt) * whiten @ weights, (1 - doubt) * bias + doubt * SHARES_WEIGHT * np.log(shares)


def strangeness(offset: float) -> float:
    """From 0 to 1: how clearly the site differs from the model by more than its class shares."""
    return offset**2 / (offset**2 + HALF_STRANGE**2)


def offset_variance(unexplained: float, nodes: int, labels: float) -> float:
    """From the squared gap between the site's mean and the model's, per direction in which classes do not differ."""
    by_chance = 1 / max(labels, 1)
    gain = OFFSET_GAIN * (nodes / (nodes + FEW_NODES)) ** 3  # A few rows cannot show an offset.
    return LEAST_OFFSET + by_chance + gain * max(unexplained - 2 * (by_chance + 1 / nodes), 0)


def without_noise(centres: np.ndarray, counts: np.ndarray, freedom: float) -> np.ndarray:
    """A class's mean scores higher than new nodes of the class will, as its own noise points its way.

    Of the squared length of a mean of n rows, sampling alone gives `freedom` / n.
    """
    centring = np.eye(len(counts)) - counts / max(counts.sum(), 1e-9)
    noise = centring * (freedom * (counts > 0) / np.maximum(counts, 1)) @ centring.T
    values, vectors = np.linalg.eigh(centres)
    signal = values - np.vecdot(vectors.T @ noise, vectors.T)
    # The posterior mean of a signal that cannot be negative, roughly.
    doubt = (values - signal) * np.sqrt(2 / freedom)
    return vectors * np.minimum((signal + np.hypot(signal, 2 * doubt)) / 2, values) @ vectors.T


def _em(
    points: np.ndarray,
    centres: np.ndarray,
    prior: np.ndarray,
    variance: float,
    start: tuple[np.ndarray, np.ndarray],
    error: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log posterior, and the weights and bias that give logits. The points' covariance is about I."""
    nodes, rank = points.shape
    worth, identity = min(nodes, WORTH), np.eye(rank)
    strange = strangeness(variance)
    firmness = SHARE_PRIOR + STRANGE_PRIOR * strange
    expected, doubt = DISTANCE * (1 - STRANGE_DISTANCE * strange), DISTANCE_DOUBT
    (shares, offset), distance, precision = start, expected, identity
    mean, second = points.mean(axis=0), points.T @ points / nodes
    trusted = nodes / (nodes + 2 * FEW_NODES / nodes + rank)
    for step in range(STEPS + 1):
        means = distance * centres + offset
        weights = precision @ means.T
        bias = np.log(shares) - np.vecdot(means, weights.T) / 2
        logits = points @ weights + bias
        if step == STEPS:
            break
        members = softmax(logits)
        found, sums = members.mean(axis=0), members.T @ points / nodes
        shares = (worth * found + firmness * prior) / (worth + firmness)
        pull = worth * precision
        offset = np.linalg.solve(pull + identity / variance, pull @ (mean - distance * found @ centres))
        along = centres @ pull
        distance = max(
            (np.vdot(along, sums - np.outer(found, offset)) + expected / doubt**2)
            / (found @ np.vecdot(along, centres) + 1 / doubt**2),
            0.1,
        )
        means = distance * centres + offset
        within = second - means.T @ sums - sums.T @ means + (means.T * found) @ means
        values, vectors = np.linalg.eigh(within)  # No class varies more than all of them together.
        precision = vectors / (trusted * values.clip(error, 1) + max(1 - trusted, 0.02)) @ vectors.T
    likelihood = np.logaddexp.reduce(logits, axis=1).mean() - np.vdot(precision, second) / 2
    likelihood += np.linalg.slogdet(precision)[1] / 2
    penalty = offset @ offset / variance + ((distance - expected) / doubt) ** 2
    return worth * likelihood - penalty / 2 + firmness * prior @ np.log(shares), weights, bias
