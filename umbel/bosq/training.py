"""BOSQ's inner loop: train a GNN, on the whole graph or in sampled batches, and differentiate through it."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from umbel.bosq.gnn import LAYERS, HeteroGnn, PlainGnn
from umbel.bosq.hypergradient import hypergradient
from umbel.bosq.learner import Evidence
from umbel.bosq.network import Network, Shift
from umbel.bosq.options import ExplainOptions
from umbel.bosq.sampling import Block, Sampler
from umbel.bosq.task import Task
from umbel.graph import Split
from umbel.llm_service.progress import Progress

LEARNING_RATE = 0.01
COOLING = 0.5  # The share of the steps over which the rate falls to zero.
WEIGHT_DECAY = 5e-4
STEPS_BETWEEN_CHECKS = 10
NEUMANN_TERMS = 10
WHOLE_UP_TO = 100_000  # Edges. A larger graph has its neighbours sampled.
FANOUT = 10
VALIDATED_AT_MOST = 4096
NODES_AT_ONCE = 16_384


class GnnLearner:
    def __init__(self, task: Task, network: Network, name: str, options: ExplainOptions) -> None:
        self.task, self.network, self.name, self.options = task, network, name, options
        self.device = device = options.device
        large = sum(links.nnz for links in network.links.values()) > WHOLE_UP_TO
        fanout = options.fanout or (FANOUT if large else None)
        self.sampler = Sampler(network, fanout, network.is_plain and name != "sage", device)
        self.means = {
            kind: self.tensor(rows.mean(axis=0, dtype=float)).float()
            for kind, rows in network.features.items()
        }
        self.validation = validation_nodes(task, options.seed)

    def fit(self, evidence: Evidence) -> GnnFit:
        """Train from scratch. Earlier weights are kept only if clearly better on the validation labels."""
        with self._seeded():
            architecture = PlainGnn if self.network.is_plain else HeteroGnn
            model = architecture(self.name, self.network, self.options.hidden, self.task.objective.width)
            fit = GnnFit(self, model.to(self.device), evidence)
            fit.train(self.options.steps, keep_best=True)
        return fit

    def refit(self, earlier: GnnFit, evidence: Evidence, steps: int) -> GnnFit:
        """Carry on from an earlier fit's weights."""
        with self._seeded(steps + earlier.steps_taken):
            fit = GnnFit(self, deepcopy(earlier.model), evidence, earlier.steps_taken)
            fit.train(steps, keep_best=False)
        return fit

    def inputs(self, block: Block, shift: Shift) -> dict[str, Tensor]:
        rows = {kind: self.network.features[kind][nodes] for kind, nodes in block.inputs.items()}
        if (entity := self.network.entity) in rows:
            rows[entity] = shift.applied(rows[entity], block.inputs[entity])
        return {kind: self.tensor(values).sub_(self.means[kind]) for kind, values in rows.items()}

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    @contextmanager
    def _seeded(self, offset: int = 0) -> Iterator[None]:
        """Runs that differ only in their evidence share their randomness, and the caller's is untouched."""
        with torch.random.fork_rng([] if self.device == "cpu" else [torch.device(self.device)]):
            torch.manual_seed(self.options.seed + offset)
            self.sampler.rng = np.random.default_rng(self.options.seed + offset)
            yield


class Batch:
    """Some examples, with as much of the graph as their outputs depend on."""

    def __init__(self, learner: GnnLearner, nodes: np.ndarray, targets: np.ndarray, shift: Shift) -> None:
        self.blocks = learner.sampler.blocks(nodes, LAYERS)
        self.inputs = learner.inputs(self.blocks[0], shift)
        self.targets, self.task = learner.tensor(targets), learner.task

    def losses(self, model: PlainGnn | HeteroGnn) -> Tensor:
        states = self.inputs
        for depth, block in enumerate(self.blocks):
            states = dict(model.layer(depth, states, block))
        return self.task.objective.losses(states[self.task.entity], self.targets)


class GnnFit:
    def __init__(
        self, learner: GnnLearner, model: PlainGnn | HeteroGnn, evidence: Evidence, steps: int = 0
    ) -> None:
        self.learner, self.model, self.evidence, self.steps_taken = learner, model, evidence, steps
        self.examples = np.flatnonzero(~np.isin(evidence.nodes, learner.validation))
        checked = learner.validation
        truth = learner.task.objective.coded(learner.task.targets[checked])
        self.validation = Batch(learner, checked, truth, evidence.shift)

    def train(self, steps: int, *, keep_best: bool) -> None:
        optimiser = torch.optim.Adam(self.model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        keep_best = keep_best and len(self.learner.validation) > 0
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min(1, (1 - step / steps) / COOLING)
        )
        checks, progress = [], Progress("Training the GNN", steps)
        repeats = len(self.examples) <= self.learner.options.batch_size and not self.learner.sampler.fanout
        for step in range(steps if len(self.examples) else 0):
            if step == 0 or not repeats:
                batch, weights = self._draw(self.learner.options.batch_size)
            optimiser.zero_grad()
            (batch.losses(self.model.train()) @ weights).backward()
            optimiser.step()
            schedule.step()
            progress.advance()
            if keep_best and (steps - 1 - step) % STEPS_BETWEEN_CHECKS == 0:
                with torch.no_grad():
                    checks.append(
                        (self.validation.losses(self.model.eval()), deepcopy(self.model.state_dict()))
                    )
        if checks:
            losses, weights_then = min(checks, key=lambda check: float(check[0].mean()))
            if clearly_positive((checks[-1][0] - losses).cpu().numpy()):
                self.model.load_state_dict(weights_then)
        self.model.eval()
        self.steps_taken += steps

    @cached_property
    @torch.no_grad()
    def outputs(self) -> np.ndarray:
        """A layer at a time over all nodes, so that no state is computed twice."""
        learner, entity = self.learner, self.learner.network.entity
        sizes = {kind: len(rows) for kind, rows in learner.network.features.items()}
        progress = Progress("Predicting, layer by layer", (LAYERS - 1) * sum(sizes.values()) + sizes[entity])
        tables: dict[str, Tensor] = {}
        for depth in range(LAYERS):
            below, tables = tables, {}
            for kind in [entity] if depth == LAYERS - 1 else sizes:
                for start in range(0, sizes[kind], NODES_AT_ONCE):
                    nodes = np.arange(start, min(start + NODES_AT_ONCE, sizes[kind]))
                    block = learner.sampler.block({kind: nodes})
                    states = (
                        learner.inputs(block, self.evidence.shift)
                        if depth == 0
                        else {
                            source: below[source][rows].to(learner.device)
                            for source, rows in block.inputs.items()
                        }
                    )
                    state = self.model.layer(depth, states, block)[kind].cpu()
                    if kind not in tables:
                        tables[kind] = torch.empty(sizes[kind], state.shape[1])
                    tables[kind][nodes] = state
                    progress.advance(len(nodes))
        return tables[entity].numpy()

    def feature_hypergradient(self) -> tuple[np.ndarray, np.ndarray]:
        """The entities that a training batch hears, and dL_V/dx for each."""
        batch, weights = self._draw(4 * self.learner.options.batch_size)
        entity = self.learner.network.entity
        features = batch.inputs[entity].requires_grad_()
        return batch.blocks[0].inputs[entity], self._hypergradient(
            batch.losses(self.model) @ weights, features
        )

    def weight_hypergradient(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        batch, weights = self._draw(4 * self.learner.options.batch_size)
        added = torch.zeros(len(nodes), device=self.learner.device, requires_grad=True)
        extra = Batch(self.learner, nodes, targets, self.evidence.shift).losses(self.model) @ added
        return self._hypergradient(batch.losses(self.model) @ weights + extra, added)

    def _hypergradient(self, data_loss: Tensor, inputs: Tensor) -> np.ndarray:
        parameters = list(self.model.parameters())
        training = data_loss + WEIGHT_DECAY / 2 * sum(parameter.square().sum() for parameter in parameters)
        validation = self.validation.losses(self.model).mean()
        return hypergradient(training, validation, parameters, inputs, NEUMANN_TERMS).cpu().numpy()

    def _draw(self, size: int) -> tuple[Batch, Tensor]:
        """A batch of examples, and their weights scaled to sum to one."""
        chosen, evidence = self.examples, self.evidence
        if len(chosen) > size:
            chosen = self.learner.sampler.rng.choice(chosen, size, replace=False)
        weights = self.learner.tensor(evidence.weights[chosen] / evidence.weights[chosen].sum()).float()
        return Batch(self.learner, evidence.nodes[chosen], evidence.targets[chosen], evidence.shift), weights


def clearly_positive(gains: np.ndarray) -> bool:
    """Whether their mean is above zero by two standard errors."""
    return len(gains) > 1 and bool(gains.mean() > 2 * gains.std() / len(gains) ** 0.5)


def validation_nodes(task: Task, seed: int) -> np.ndarray:
    """Those that are marked or, with none, a fifth of the training nodes of each class."""
    nodes, rng = task.labelled(Split.VALIDATION), np.random.default_rng(seed)
    if not len(nodes):
        training = rng.permutation(task.labelled(Split.TRAIN))
        groups = task.targets[training] if task.objective.width > 1 else np.zeros(len(training))
        nodes = np.concatenate([nodes, *(training[groups == group][4::5] for group in np.unique(groups))])
    return rng.permutation(nodes)[:VALIDATED_AT_MOST]
