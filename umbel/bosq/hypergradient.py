"""Implicit differentiation through training (Lorraine, Vicol and Duvenaud 2020).

At a minimum w* of the training loss, dL_V/dλ = −∂²L_T/∂λ∂w · H⁻¹ · ∂L_V/∂w with H = ∂²L_T/∂w².
As in BOSQ, the direct term ∂L_V/∂λ is left out, and H⁻¹ ≈ η Σⱼ (I − η H)ʲ.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

POWER_STEPS = 5


def hypergradient(
    training_loss: Tensor, validation_loss: Tensor, weights: Sequence[Tensor], inputs: Tensor, terms: int
) -> Tensor:
    """dL_V/d`inputs`, where `inputs` enters the training loss."""

    def gradient(of: Tensor, by: Sequence[Tensor], *, again: bool = False) -> Tensor:
        parts = torch.autograd.grad(of, by, retain_graph=True, create_graph=again, materialize_grads=True)
        return torch.cat([part.reshape(-1) for part in parts])

    slope = gradient(training_loss, weights, again=True)
    solved = neumann(
        lambda vector: gradient(slope @ vector, weights), gradient(validation_loss, weights), terms
    )
    return -gradient(slope @ solved, [inputs]).view_as(inputs)


def neumann(hessian_times: Callable[[Tensor], Tensor], vector: Tensor, terms: int) -> Tensor:
    """H⁻¹ vector. The series diverges unless η < 2 / ‖H‖, so η comes from a power iteration."""
    probe = vector
    for _ in range(POWER_STEPS):
        probe = hessian_times(torch.nn.functional.normalize(probe, dim=0))
    step = 1 / probe.norm().clamp(1e-12)
    term = total = vector
    for _ in range(terms - 1):
        term = term - step * hessian_times(term)
        if term.norm() > 2 * vector.norm():  # Negative curvature: training stopped short of a minimum.
            break
        total = total + term
    return step * total
