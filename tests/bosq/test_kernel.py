"""The Gaussian process, the annotator model and the ranking, each against a slow and obvious version."""

import numpy as np
import pytest
from scipy import special, stats

from umbel.bosq import coverage, kernel
from umbel.bosq.confusion import Confusion, log_likelihoods
from umbel.bosq.kernel import Calibration, KernelFit, Ridge
from umbel.bosq.learner import Evidence
from umbel.bosq.names import name_scores
from umbel.bosq.smoothing import unit_rows

CENTRES = np.eye(3, 8, dtype=np.float32)
NAMES = CENTRES - CENTRES.mean(axis=0)


def blobs(seed, size=90, labelled=12):
    rng, classes = np.random.default_rng(seed), np.arange(size) % 3
    rows = unit_rows(NAMES[classes] + rng.normal(0, 0.4, (size, 8)).astype(np.float32))
    return rows, classes, Evidence(np.arange(labelled), np.eye(3)[classes[:labelled]], np.ones(labelled))


def covariance(rows, nodes, weights):
    return kernel.kernel(rows[nodes], rows[nodes]) + np.diag(kernel.NOISE / weights)


def posterior_mean(rows, prior, nodes, targets, weights):
    solved = np.linalg.solve(covariance(rows, nodes, weights), targets - 1 / 3 - prior[nodes])
    return prior + kernel.kernel(rows, rows[nodes]) @ solved


@pytest.mark.parametrize("seed", range(3))
def test_scores_left_out_scores_and_hypergradients_are_a_gaussian_processs(seed):
    rows, classes, labels = blobs(seed)
    calibration = Calibration(rows, NAMES, labels, 0)
    prior, sharpness = calibration.weight.expected() * calibration.names, calibration.sharpness
    for node in labels.nodes:
        rest = np.delete(labels.nodes, node)
        scores = posterior_mean(rows, prior, rest, labels.targets[rest], labels.weights[rest])
        assert calibration.hits[node] == (scores[node].argmax() == classes[node])

    soft = np.random.default_rng(seed).dirichlet(np.ones(3), 4)
    more = labels.plus(np.arange(50, 54), soft, np.full(4, 0.4))
    fit = KernelFit(Ridge(rows, more.nodes, more.weights, 0), calibration, more)

    def logits(weights):
        return sharpness * posterior_mean(rows, prior, more.nodes, more.targets, weights)

    def loss(weights):
        return -np.sum(special.log_softmax(logits(weights)[more.nodes], axis=1) * more.targets)

    assert np.allclose(fit.outputs, logits(more.weights), atol=0.02)
    without_last = posterior_mean(rows, prior, more.nodes[:-1], more.targets[:-1], more.weights[:-1])[53]
    assert np.allclose(
        fit.left_out_beliefs(slice(-1, None)), special.softmax(sharpness * without_last), atol=0.01
    )
    slopes = [(loss(more.weights + step) - loss(more.weights - step)) / 2e-4 for step in 1e-4 * np.eye(16)]
    assert np.allclose(fit.weight_hypergradient(more.nodes, more.targets), slopes, atol=0.02)


@pytest.mark.parametrize("names", [NAMES, np.roll(NAMES, 1, axis=0)])
def test_the_names_weight_is_its_posterior_mean(names):
    rows, _, labels = blobs(0, labelled=6)
    scores = name_scores(rows, names)[:6]
    noise = stats.multivariate_normal(cov=covariance(rows, labels.nodes, labels.weights) / 3)
    grid = np.linspace(-1, 2, 601)
    likelihood = np.array([noise.pdf((labels.targets - 1 / 3 - w * scores).T).prod() for w in grid])
    slab = stats.norm(kernel.NAMES_WORTH / (kernel.NAMES_WORTH + 2), kernel.NAMES_DEVIATION).pdf(grid)
    prior = slab / slab.sum() + np.exp(-kernel.NAMES_LOG_ODDS) * np.isclose(grid, 0)
    expected = np.average(grid, weights=prior * likelihood)
    assert Calibration(rows, names, labels, 0).weight.expected() == pytest.approx(expected, abs=0.005)


def test_names_are_kept_beside_labels_unless_the_labels_contradict_them():
    rows, _, labels = blobs(0, labelled=30)
    right, wrong = (Calibration(rows, np.roll(NAMES, k, axis=0), labels, 0).weight.expected() for k in (0, 1))
    assert right > 1.5 * wrong
    assert not name_scores(rows, 0 * NAMES).any()


def beliefs(classes, sureness=0.8):
    return np.where(np.eye(4)[classes], sureness, (1 - sureness) / 3)


def test_a_class_that_the_llm_pours_into_another_is_kept_but_a_lone_exception_moves():
    classes = np.arange(40) % 4
    verdicts = np.where(classes == 0, 1, classes)
    priors = beliefs(classes)
    priors[2], verdicts[2] = [0.05, 0.05, 0.55, 0.35], 3
    classes[2] = 3
    assert np.array_equal(Confusion.infer(priors, verdicts, 0.7).posteriors.argmax(axis=1), classes)


@pytest.mark.parametrize("reliability", [0, 0.4, 0.8])
def test_reliability_is_recovered_beside_a_favourite_class(reliability):
    rng = np.random.default_rng(0)
    guessed = rng.integers(4, size=2000)
    classes = np.where(rng.random(2000) < 0.8, guessed, (guessed + rng.integers(1, 4, 2000)) % 4)
    verdicts = np.where(rng.random(2000) < reliability, classes, rng.choice(4, 2000, p=[0.4, 0.2, 0.2, 0.2]))
    grid = np.linspace(0, 0.95, 20)
    likeliest = grid[log_likelihoods(beliefs(guessed), verdicts, grid).argmax()]
    assert likeliest == pytest.approx(reliability, abs=0.07)


@pytest.mark.parametrize("labelled", [0, 9])
def test_each_choice_lowers_the_variance_most(labelled):
    rows, _, _ = blobs(1, 49)
    known, rows = rows[:labelled], rows[9:]
    weights = np.random.default_rng(0).random(40)
    scores = coverage.variance_reductions(rows, rows, known, weights, 5)

    def k(a, b):
        return np.exp(a.astype(float) @ b.T - 1)

    def explained(seen):
        solved = np.linalg.solve(k(seen, seen) + coverage.NOISE * np.eye(len(seen)), k(seen, rows))
        return np.average((k(seen, rows) * solved).sum(axis=0), weights=weights)

    typical = (rows * unit_rows(k(rows, rows) ** coverage.LOCALITY @ rows)).sum(axis=1)
    expected = np.zeros(40)
    for _ in range(5):
        gains = typical * ([explained(np.vstack([known, row])) for row in rows] - explained(known))
        best = np.argmax(gains * (expected == 0))
        expected[best], known = gains[best], np.vstack([known, rows[best]])
    assert np.allclose(scores, expected, atol=1e-5)
