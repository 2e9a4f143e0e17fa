"""A relational forecast as a task: its snapshots side by side, with no edge between any two."""

import hashlib
from dataclasses import replace

import numpy as np
from scipy import sparse

from umbel.bosq.objectives import Number
from umbel.bosq.options import ExplainOptions
from umbel.bosq.task import Task
from umbel.datasets import DataOptions
from umbel.errors import SettingsError
from umbel.graph import Split
from umbel.llm_service import NumberQuestion
from umbel.relational.description import describe
from umbel.relational.forecast import Cutoff, Forecast, date_of
from umbel.relational.snapshots import snapshot

SPLIT_NAMES = np.array(["predict", "train", "val", "test"], object)  # By the values of Split.
FOR_GRAPHS = ("classes", "target", *(name for name in DataOptions.model_fields if name != "decimal"))


def database_task(forecast: Forecast, options: ExplainOptions) -> Task:
    if misplaced := [f"--{name.replace('_', '-')}" for name in FOR_GRAPHS if getattr(options, name)]:
        raise SettingsError(f"Leave out {', '.join(misplaced)}: a relational task names its own columns.")
    cutoffs = [_down_sampled(cutoff, forecast, options) for cutoff in forecast.cutoffs]
    parts, entity = [snapshot(forecast, cutoff) for cutoff in cutoffs], forecast.entity
    sizes = [len(part.rows[entity]) for part in parts]
    rows = np.concatenate([part.rows[entity] for part in parts])

    kinds = [kind for kind in forecast.tables if any(len(part.rows[kind]) for part in parts)]
    columns = {kind: _standardised(np.vstack([part.columns[kind] for part in parts])) for kind in kinds}
    texts = {
        kind: np.concatenate([part.texts[kind] for part in parts]) for kind in kinds if kind in parts[0].texts
    }
    texts.setdefault(entity, np.full(len(rows), "", object))  # An explanation needs somewhere to go.
    links = {
        relation: sparse.block_diag([part.links[relation] for part in parts], "csr")
        for relation in parts[0].links
        if relation[0] in kinds and relation[2] in kinds
    }

    # Other rows of the entity's table are in the graph only as neighbours.
    wanted = np.concatenate(
        [np.arange(size) < len(c.entities) for c, size in zip(cutoffs, sizes, strict=True)]
    )
    targets = np.full(len(rows), np.nan)
    targets[wanted] = np.concatenate([cutoff.targets for cutoff in cutoffs])
    split = np.repeat([cutoff.split for cutoff in cutoffs], sizes) * wanted
    times = np.repeat([cutoff.time for cutoff in cutoffs], sizes)
    dates = np.repeat([date_of(cutoff.time) for cutoff in cutoffs], sizes).astype(object)
    keys = np.asarray(forecast.tables[entity].keys)[rows]

    digest = hashlib.sha256(b"".join(array.tobytes() for array in [targets, *columns.values()]))
    digest.update(repr([text.tolist() for text in texts.values()]).encode())
    data = {
        "name": forecast.name,
        "hash": digest.hexdigest(),
        "nodes": int(wanted.sum()),
        "rows": {kind: len(values) for kind, values in columns.items()},
        "dangling_keys": dict(forecast.dangling_keys),
        "undated_rows": dict(forecast.undated_rows),
    }
    return Task(
        entity=entity,
        columns=columns,
        texts={} if options.encoder == "none" else texts,
        links=links,
        objective=Number.of(targets[(split == Split.TRAIN) & ~np.isnan(targets)]),
        question=NumberQuestion(options.about or forecast.about),
        targets=targets,
        split=split,
        ids=keys + "@" + dates,
        describe=lambda node: describe(forecast, rows[node], int(times[node])),
        describable=wanted,
        wanted=wanted,
        tags={"entity": keys, "cutoff": dates, "split": SPLIT_NAMES[split]},
        data=data,
    )


def _down_sampled(cutoff: Cutoff, forecast: Forecast, options: ExplainOptions) -> Cutoff:
    """A user wants a prediction for every entity at the last cut-off, so that one is kept whole."""
    if cutoff.split not in (Split.TRAIN, Split.VALIDATION) and not forecast.is_benchmark:
        return cutoff
    # The same for every --seed, so that seeds are scored on the same entities.
    kept = np.sort(np.random.default_rng(0).permutation(len(cutoff.entities))[: options.max_entities])
    return replace(cutoff, entities=cutoff.entities[kept], targets=cutoff.targets[kept])


def _standardised(columns: np.ndarray) -> np.ndarray:
    """The model's input scaling. The floor keeps a column that is nearly constant from exploding."""
    return columns / columns.std(axis=0, dtype=float).clip(0.01).astype(np.float32)
