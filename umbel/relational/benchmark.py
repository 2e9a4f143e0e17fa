"""RelBench's regression tasks (Robinson et al. 2024), through the `relbench` package."""

from pathlib import Path
from typing import Any

import numpy as np

from umbel.errors import DataError, needs_extra
from umbel.graph import Split
from umbel.relational.forecast import ALWAYS, DAY, NEVER, NO_ROW, Cutoff, Forecast, Link, Rows

TASKS = {
    "user-ltv": ("rel-amazon", "the total price of the products that this customer will review"),
    "item-ltv": ("rel-amazon", "this product's price times the number of reviews that it will get"),
    "post-votes": ("rel-stack", "the number of upvotes that this post will get"),
}
SPLITS = {"train": Split.TRAIN, "val": Split.VALIDATION, "test": Split.TEST}
TRAINING_CUTOFFS = 4  # The latest.
CATEGORY_CHARACTERS = 20  # Strings that are longer on average are text.


def load_relbench(name: str, folder: Path | None) -> Forecast:
    """Download the task, or read it from a folder in RelBench's layout."""
    with needs_extra("relbench"):
        import relbench

    dataset, about = TASKS[name]
    if folder and not (folder / "manifest.yaml").is_file():  # RelBench would take the path for a Hub name.
        raise DataError(f"{folder} has no manifest.yaml, so it is no RelBench dataset.")
    try:
        return from_relbench(relbench.load_dataset(folder or dataset).load_task(name), about)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot load {name} from {folder or dataset}: {error}") from error


def from_relbench(task: Any, about: str = "") -> Forecast:
    if task.task_type.value != "regression":
        raise DataError(f"{task} is {task.task_type.value}. Only RelBench's regression tasks are supported.")
    frames = task.get_db().table_dict  # Up to the test time, without the columns that the task hides.
    tables = {name: _rows(table) for name, table in frames.items()}
    links = [
        Link(name, column, parent, table.df[column].fillna(NO_ROW).to_numpy(np.int64), tables[name].times)
        for name, table in frames.items()
        for column, parent in table.fkey_col_to_pkey_table.items()
    ]
    cutoffs = [cutoff for split in SPLITS for cutoff in _cutoffs(task, split, tables[task.entity_table])]
    window = task.timedelta.value // 1000
    about = f"{about or task.target_col} in the next {window / DAY:g} days."
    return Forecast(str(task), tables, links, task.entity_table, about, window, cutoffs, is_benchmark=True)


def _cutoffs(task: Any, split: str, entities: Rows) -> list[Cutoff]:
    labels = task.get_table(split, mask_input_cols=False).df
    times = _times(labels[task.time_col]) + 1  # RelBench lets a cut-off see the rows dated at it.
    rows = labels[task.entity_col].to_numpy(np.int64)
    targets = (
        labels[task.target_col].to_numpy(float) if task.target_col in labels else np.full(len(rows), np.nan)
    )
    exists = np.append(entities.times, NEVER)[rows.clip(max=len(entities.times))] < times
    if not exists.any():
        raise DataError(f"{task} has no {split} entities.")
    moments = np.unique(times[exists])[-TRAINING_CUTOFFS if split == "train" else 0 :]
    chosen = {int(moment): exists & (times == moment) for moment in moments}
    return [Cutoff(moment, SPLITS[split], rows[at], targets[at]) for moment, at in chosen.items()]


def _rows(table: Any) -> Rows:
    """RelBench lists no column kinds, so they follow from the types. Lists and other dates are left out."""
    from pandas.api.types import infer_dtype, is_numeric_dtype

    frame, numbers = table.df, {}
    categories: dict[str, np.ndarray] = {}
    texts: dict[str, np.ndarray] = {}
    for name in frame.columns.difference(
        [table.pkey_col, table.time_col, *table.fkey_col_to_pkey_table], sort=False
    ):
        if is_numeric_dtype(column := frame[name]):
            values = column.to_numpy(np.float32, na_value=np.nan)
            numbers[name] = np.where(np.isfinite(values), values, np.nan)
        elif infer_dtype(column) in ("string", "categorical"):
            strings = column.astype("string")
            is_text = strings.dropna().head(1000).str.len().astype(float).mean() > CATEGORY_CHARACTERS
            (texts if is_text else categories)[name] = strings.to_numpy(object, na_value="")
    times = _times(frame[table.time_col]) if table.time_col else np.full(len(frame), ALWAYS)
    keys = frame[table.pkey_col].astype(str).to_numpy(object) if table.pkey_col else None
    return Rows(times, keys, numbers, categories, texts)


def _times(column: Any) -> np.ndarray:
    return np.where(column.isna(), NEVER, column.to_numpy("datetime64[us]").astype(np.int64))
