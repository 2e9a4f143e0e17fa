"""BOSQ's outer loop: learn the scores λ by descending the validation loss's hypergradient.

The GNN's input is xₙ + mₙ (x′ₙ − xₙ). With p = softmax(λ / τ) and h a Gumbel top-K sample of p, the
mask is m = stopgrad(h − K p) + K p: K-hot forwards, and smooth backwards.

The paper leaves two things open. A sample may hold new nodes at every step, so each step may buy only
its share of the budget. And a node that is not yet bought has no x′, so it is credited with the most
that an explanation of the usual size could do: −‖dL/dxₙ‖ ‖x′ − x‖.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from umbel.bosq.boosting import BoostedFit
from umbel.bosq.network import Shift
from umbel.bosq.search import Search, Selector
from umbel.bosq.training import GnnFit, GnnLearner
from umbel.errors import DataError


@dataclass(frozen=True)
class Bilevel(Selector):
    """`benchmarks/bosq_selector.py` tunes these settings."""

    outer_steps: int = 6
    inner_steps: int = 10
    rate: float = 1  # The furthest that a score moves in one step.
    temperatures: tuple[float, float] = (0.5, 0.1)  # The first and the last.

    def scores(self, search: Search) -> np.ndarray:
        fit, candidates = _inner_model(search), search.candidates
        scores = torch.zeros(len(candidates), dtype=torch.float64, requires_grad=True)
        everyone = np.full(search.task.size, -np.inf)
        for step, temperature in enumerate(np.geomspace(*self.temperatures, self.outer_steps + 1)):
            noise = torch.from_numpy(search.rng.gumbel(size=len(candidates)))
            mask = straight_through_mask(scores / temperature, noise, search.budget)
            # The first sample comes before any gradient, so it buys nothing.
            allowance = search.budget * step // self.outer_steps - len(search.explainer.outcomes)
            everyone[candidates] = (scores.detach() / temperature + noise).numpy()
            search.ask(search.best_unasked(everyone, allowance))
            if step == self.outer_steps:
                break
            shift = search.shift()
            mixed = shift.only(candidates[mask.detach().numpy() > 0.5])
            fit = fit.learner.refit(fit, replace(fit.evidence, shift=mixed), self.inner_steps)
            slopes = torch.from_numpy(_mask_hypergradient(fit, shift, search)[candidates])
            (gradient,) = torch.autograd.grad(mask, scores, slopes)
            with torch.no_grad():  # Normalised, since a hypergradient's scale is arbitrary.
                scores -= self.rate * gradient / gradient.abs().max().clamp(1e-300)
        everyone[candidates] = scores.detach().numpy()
        return everyone


def straight_through_mask(logits: Tensor, noise: Tensor, size: int) -> Tensor:
    hot = torch.zeros_like(logits).index_fill(0, (logits + noise).topk(size).indices, 1)
    soft = size * logits.softmax(0)
    return (hot - soft).detach() + soft


def _mask_hypergradient(fit: GnnFit, shift: Shift, search: Search) -> np.ndarray:
    """dL_V/dmₙ for every node."""
    nodes, gradients = fit.feature_hypergradient()
    usual = np.linalg.norm(shift.deltas, axis=1).mean() if len(shift.nodes) else 1
    slopes = np.zeros(search.task.size)
    slopes[nodes] = -usual * np.linalg.norm(gradients, axis=1)
    slopes[list(search.explainer.outcomes)] = 0
    bought, here, there = np.intersect1d(nodes, shift.nodes, return_indices=True)
    slopes[bought] = np.einsum("ij,ij->i", gradients[here], shift.deltas[there])
    return slopes


def _inner_model(search: Search) -> GnnFit:
    """The no-LLM run if that is a GNN, and otherwise a GCN trained for the purpose."""
    fit = search.baseline.correction if isinstance(search.baseline, BoostedFit) else search.baseline
    if not isinstance(fit, GnnFit):
        fit = GnnLearner(search.task, search.network, "gcn", search.options).fit(search.labels)
    if not len(fit.learner.validation) or not len(fit.examples):
        raise DataError(
            "The bosq selector needs training and validation labels (or five training labels in a class). "
            "Mark some nodes 'val', or use --selector coverage."
        )
    return fit
