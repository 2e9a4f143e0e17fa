"""One run of `explain`, from the data to the result. What can fail cheaply is checked before the encoding."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from umbel.bosq.boosting import BoostedLearner
from umbel.bosq.databases import database_task
from umbel.bosq.encoder import Encoder
from umbel.bosq.graphs import enriched_graph, graph_task, read_graph
from umbel.bosq.kernel import KernelFit, KernelLearner
from umbel.bosq.learner import Evidence, Learner
from umbel.bosq.names import name_directions, with_stand_ins
from umbel.bosq.network import NO_SHIFT, Network
from umbel.bosq.objectives import Classes
from umbel.bosq.options import ExplainOptions
from umbel.bosq.reporting import chosen_nodes, prediction_columns, result_of, suggested_nodes
from umbel.bosq.result import FILES, FORMAT, SUGGESTED, Explained
from umbel.bosq.search import Search, Selector
from umbel.bosq.selectors import find_selector
from umbel.bosq.task import Task
from umbel.bosq.training import GnnLearner
from umbel.bosq.verdicts import weak_labels, weighed_verdicts
from umbel.errors import DataError, SettingsError
from umbel.files import check_output
from umbel.graph import Graph
from umbel.llm_service import Explainer, connect, estimate_usage
from umbel.relational import find_forecast
from umbel.stopwatch import Stopwatch


def run(data: Any, options: ExplainOptions, *, is_part: bool = False) -> Explained:
    watch = Stopwatch()
    if options.out and not options.dry_run:
        for name in FILES:
            check_output(options.out.expanduser() / name, [data, options.explanations])
        if options.suggest and (listed := options.out.expanduser() / SUGGESTED).exists():
            raise SettingsError(f"{listed} may hold a person's labels. Move or delete it, or change --out.")
    with watch("load"):
        scored_task, graph = _load(data, options)
    if graph and options.out and not options.dry_run:
        for name in FILES:
            check_output(options.out.expanduser() / name, graph.files)
    task = scored_task.without_test_labels()
    options = _with_defaults(options, task, relational=graph is None)
    selector = find_selector(options.selector)
    budget = options.calls_allowed(int(task.wanted.sum()))
    if budget and options.use == "text" and options.encoder == "none" and not options.explanations:
        raise SettingsError(
            "With --encoder none, an answer's text would be paid for and unused. Add --use verdict."
        )
    if not budget and not task.texts and np.isnan(task.targets).all():
        raise DataError("There is nothing to learn from: no training label, no text and no budget.")
    if options.dry_run:
        return _dry_run(task, budget, options)

    with watch("connect"):
        needed = budget and (options.explanations or task.describable.any())
        backend = connect(task.question, options, options.device) if needed else None
        explainer = Explainer(backend, budget, task.ids, task.describe, task.describable)
        if not is_part:
            explainer.warn_of_strangers()
        explainer.probe()
        candidates = _candidates(task, explainer, options)
    with watch("encode"):
        encoder = Encoder(options.encoder, options.encoder_tokens, options.device) if task.texts else None
        network = Network.encode(task, encoder)
    with watch("train_no_llm"):
        names = None
        if encoder and isinstance(task.objective, Classes):
            names = name_directions(encoder.encode(task.objective.names), network.features[task.entity])
        learner, labels = _learner(task, network, names, options)
        baseline = learner.fit(labels)
        baseline.outputs  # noqa: B018  (Predicting is part of this stage.)

    search = Search(task, network, labels, baseline, candidates, explainer, encoder, options, watch)
    scores = _select(selector, search)
    usage = explainer.finish()
    evidence = replace(labels, shift=NO_SHIFT if options.use == "verdict" else search.shift())
    with watch("train"):
        verdicts = None
        if budget and options.use != "text":
            judge = learner if isinstance(learner, KernelLearner) else None
            if not judge and isinstance(task.objective, Classes):
                judge = KernelLearner(network, names, Evidence.of_labels(task), options.seed)
            verdicts = weighed_verdicts(search, judge)
        evidence = verdicts.added_to(evidence) if verdicts else evidence
        fit = learner.fit(evidence) if budget else baseline
        outputs = fit.outputs

    features = evidence.shift.applied(network.features[task.entity])
    names_weight = fit.names_weight if isinstance(fit, KernelFit) else None
    suggested = suggested_nodes(task, *_for_a_person(selector, search)) if options.suggest else {}
    weak = weak_labels(task, verdicts, outputs) if verdicts and isinstance(task.objective, Classes) else None
    explained = Explained(
        result_of(scored_task, search, outputs, verdicts, usage, names_weight),
        prediction_columns(search, outputs),
        chosen_nodes(search, scores, verdicts),
        graph and enriched_graph(graph, task, features, encoder.identity if encoder else None, weak),
        suggested,
    )
    if options.out:
        explained.save(options.out)
    return explained


def _load(data: Any, options: ExplainOptions) -> tuple[Task, Graph | None]:
    if forecast := find_forecast(data, options.tables, options.decimal):
        return database_task(forecast, options), None
    graph = read_graph(data, options)
    return graph_task(graph, options), graph


def _with_defaults(options: ExplainOptions, task: Task, *, relational: bool) -> ExplainOptions:
    """`--selector bosq` alone is the paper's method. For classes, the default is what measured best."""
    classes = isinstance(task.objective, Classes)
    selector = options.selector or ("coverage" if classes else "bosq")
    paper = selector == "bosq" or not classes
    for_a_number = "boosted" if relational else "sage"
    model = options.model or ("kernel" if not paper else "gcn" if classes else for_a_number)
    if model == ("boosted" if classes else "kernel"):
        wanted = "a number" if classes else "classes"
        raise SettingsError(
            f"The {model} model predicts {wanted}. Leave out --model, or use sage, gcn or gat."
        )
    device = options.device
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    elif device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise SettingsError(f"device: torch sees {torch.cuda.device_count()} CUDA devices, so not {device}.")
    use = options.use or ("text" if paper else "both")
    return options.model_copy(update={"selector": selector, "model": model, "use": use, "device": device})


def _candidates(task: Task, explainer: Explainer, options: ExplainOptions) -> np.ndarray:
    """A verdict on a labelled node would be wasted, so those are left out if enough others remain."""
    unlabelled = explainer.askable[np.isnan(task.targets[explainer.askable])]
    return unlabelled if options.use != "text" and len(unlabelled) >= explainer.budget else explainer.askable


def _learner(
    task: Task, network: Network, names: np.ndarray | None, options: ExplainOptions
) -> tuple[Learner, Evidence]:
    """The model, and what it learns from with no LLM."""
    labels = Evidence.of_labels(task)
    if options.model == "kernel":
        return KernelLearner(network, names, labels, options.seed), labels
    if options.model == "boosted":
        return BoostedLearner(task, network, labels, options), labels
    if names is not None:
        labels = with_stand_ins(labels, network.smoothed, names)
    return GnnLearner(task, network, str(options.model), options), labels


def _for_a_person(selector: Selector, search: Search) -> tuple[np.ndarray, np.ndarray]:
    """The unlabelled nodes that the selector ranks first when it has no LLM to ask, and their scores."""
    task = search.task
    if not (unlabelled := task.wanted & np.isnan(task.targets)).any():
        return np.empty(0, int), np.empty(0)
    nobody = Explainer(None, search.options.suggest, task.ids, task.describe, unlabelled)
    search = replace(search, explainer=nobody, candidates=nobody.askable, watch=Stopwatch())
    scores = _select(selector, search)
    nodes = search.best_unasked(scores, nobody.budget)
    return nodes, scores[nodes]


def _select(selector: Selector, search: Search) -> np.ndarray:
    """Spend the whole budget, and return the scores that it was spent by."""
    scores, seconds = np.zeros(search.task.size), search.watch.seconds
    if 0 < search.budget < len(search.candidates):
        with search.watch("select"):
            scores = np.asarray(selector.scores(search), float)
        seconds["select"] -= seconds["llm"] + seconds["encode_answers"]  # A selector may ask as it goes.
        if scores.shape != (search.task.size,) or np.isnan(scores[search.candidates]).any():
            raise SettingsError(
                f"{type(selector).__name__}.scores must return a number for each of {search.task.size} nodes, "
                f"with no NaN. It returned the shape {scores.shape}."
            )
    if search.explainer.remaining:
        search.ask(search.best_unasked(scores, search.explainer.remaining))
    return scores


def _dry_run(task: Task, budget: int, options: ExplainOptions) -> Explained:
    """It loads no model and contacts no server."""
    backend = connect(task.question, options) if options.explanations and budget else None
    explainer = Explainer(backend, budget, task.ids, task.describe, task.describable)
    sample = np.random.default_rng(0).permutation(explainer.askable)[:500]
    usage = estimate_usage(task.question, [task.describe(node) for node in sample], explainer.budget, options)
    return Explained({"format": FORMAT, "dry_run": True, "llm_calls": usage.calls, "llm": asdict(usage)})
