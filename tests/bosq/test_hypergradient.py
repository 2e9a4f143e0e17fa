import numpy as np
import pytest
import torch

from umbel.bosq.bilevel import straight_through_mask
from umbel.bosq.hypergradient import hypergradient, neumann


def finite_differences(function, point, step):
    return np.array(
        [(function(point + step * e) - function(point - step * e)) / (2 * step) for e in np.eye(len(point))]
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_hypergradient_of_a_mask_matches_finite_differences(seed):
    """Ridge-penalised logistic regression on x + m Δ, solved exactly by Newton's method for each m."""
    rng = np.random.default_rng(seed)
    x, deltas, held_out = torch.from_numpy(rng.normal(size=(3, 12, 4)))
    y, held_out_y = torch.from_numpy(rng.choice([-1.0, 1.0], (2, 12)))

    def training(w, mask):
        return torch.nn.functional.softplus(-y * ((x + mask[:, None] * deltas) @ w)).mean() + 0.1 * w @ w

    def validation(w):
        return torch.nn.functional.softplus(-held_out_y * (held_out @ w)).mean()

    def solved(mask):
        w = torch.zeros(4, dtype=torch.float64)
        for _ in range(6):
            slope = torch.autograd.functional.jacobian(lambda w: training(w, mask), w)
            w = w - torch.linalg.solve(
                torch.autograd.functional.hessian(lambda w: training(w, mask), w), slope
            )
        return w

    mask = torch.from_numpy(rng.integers(2, size=12).astype(float))
    expected = finite_differences(
        lambda m: float(validation(solved(torch.from_numpy(m)))), mask.numpy(), 1e-5
    )
    w = solved(mask).requires_grad_()
    mask.requires_grad_()
    for terms, tolerance in [(100, 1e-6), (10, 0.1)]:
        found = hypergradient(training(w, mask), validation(w), [w], mask, terms).numpy()
        assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_series_converges_whatever_the_scale_of_the_hessian(scale):
    curvature, vector = scale * torch.tensor([1.0, 2.0, 5.0]), torch.ones(3)
    assert torch.allclose(neumann(curvature.mul, vector, 200), vector / curvature, rtol=1e-4)


def test_the_series_stays_finite_at_a_saddle():
    assert neumann(torch.tensor([1.0, -1.0]).mul, torch.ones(2), 1000).norm() < 10


def test_the_mask_is_k_hot_forwards_and_k_times_softmax_backwards():
    logits = torch.tensor([0.0, 2.0, 1.0, -1.0], requires_grad=True)
    mask = straight_through_mask(logits, torch.tensor([0.0, 0.0, 0.0, 9.0]), 2)
    assert mask.tolist() == pytest.approx([0, 1, 0, 1])
    p = logits.softmax(0).detach()
    assert torch.allclose(torch.autograd.grad(mask[2], logits)[0], 2 * p[2] * (torch.eye(4)[2] - p))
