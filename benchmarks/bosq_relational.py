"""The example tasks: the constant, scikit-learn's boosting, and umbel's models.

python benchmarks/bosq_relational.py FOLDER [--seeds 5] [--tasks NAME...] [--llm MODEL_OR_URL --budget 12]

FOLDER holds stackexchange_ai and movielens_small.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from bosq import margin
from sklearn.ensemble import HistGradientBoostingRegressor

import umbel
from umbel.bosq import ExplainOptions
from umbel.bosq.databases import database_task
from umbel.bosq.encoder import Encoder
from umbel.graph import Split
from umbel.relational import Forecast, find_forecast
from umbel.reporting.tables import markdown_table

EXAMPLES = Path(__file__).parents[1] / "examples"
TASKS = {
    "movielens_users": "movielens_small",
    "movielens_items": "movielens_small",
    "post_votes": "stackexchange_ai",
}


def boosted(forecast: Forecast, seeds: int) -> list[float]:
    """Test MAE from the entity's features alone, stopped early on the same validation cut-off."""
    options = ExplainOptions(budget=0)
    task = database_task(forecast, options)
    embeddings = Encoder(options.encoder, options.encoder_tokens).encode(task.texts[task.entity])
    x, y = np.hstack([embeddings, task.columns[task.entity]]), task.targets
    train, validation, test = map(task.labelled, (Split.TRAIN, Split.VALIDATION, Split.TEST))
    errors = []
    for seed in range(seeds):
        model = HistGradientBoostingRegressor(
            loss="absolute_error", max_features=0.5, max_bins=63, early_stopping=True, random_state=seed
        )
        model.fit(x[train], y[train], X_val=x[validation], y_val=y[validation])
        errors.append(np.abs(model.predict(x[test]).clip(0) - y[test]).mean())
    return errors


def column(task: Path, tables: Path, seeds: int, **asking: object) -> dict[str, str]:
    default, sage = (
        [umbel.explain(task, tables=tables, seed=seed, **options).result for seed in range(seeds)]
        for options in (asking, {"model": "sage", "budget": 0})
    )
    errors = {
        "Constant (training median)": [run["mae_constant"] for run in default],
        "scikit-learn's boosting": boosted(find_forecast(task, tables), seeds),
        "`--model sage`": [run["mae"] for run in sage],
        "Default": [run["no_llm"]["mae"] for run in default],
    }
    if default[0]["llm_calls"]:
        errors["Default, with the LLM"] = [run["mae"] for run in default]
    return {
        name: f"{np.mean(values):.4g} ± {margin(np.array(values)):.2g}" for name, values in errors.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--budget", default="0")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    given = parser.parse_args()
    logging.basicConfig(level="ERROR")
    options = {"llm": given.llm, "budget": given.budget, "answer_tokens": 96, "context_tokens": 512}
    columns = [
        column(EXAMPLES / f"{name}.toml", given.folder / TASKS[name], given.seeds, **options)
        for name in given.tasks
    ]
    rows = [[row, *(cells[row] for cells in columns)] for row in columns[0]]
    print(markdown_table(["Test MAE", *given.tasks], rows))
