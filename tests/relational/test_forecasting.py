import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from csv_rows import read_csv
from llm_double import completion
from shop import TASK, TEST_CUTOFF, shop_tables, write_shop

import umbel
from umbel.bosq.selectors import BUILT_IN
from umbel.errors import SettingsError
from umbel.relational import find_forecast
from umbel.relational.description import describe
from umbel.relational.forecast import date_of
from umbel.relational.snapshots import snapshot

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def explain(encoder, server):
    return partial(umbel.explain, encoder=encoder, llm=server.url, budget=6, hidden=16, steps=40)


def with_another_future(cutoff):
    """Change, drop and add rows from the cut-off on, and rewrite a column that is not listed."""
    tables = shop_tables()
    for row in tables["customers"]:
        row |= {"secret": "future"} | ({"note": "future", "friend": "c1"} if row["joined"] >= cutoff else {})
    later = {
        "customer": "c3",
        "product": "a",
        "day": cutoff,
        "price": 900,
        "state": "future",
        "remark": "future",
    }
    orders = [row for number, row in enumerate(tables["orders"]) if row["day"] < cutoff or number % 3]
    orders = [row | {"price": 500, "remark": "future"} if row["day"] >= cutoff else row for row in orders]
    newcomer = {"id": "a", "joined": cutoff, "friend": "c0", "note": "future", "secret": ""}
    return {"customers": [newcomer, *tables["customers"]], "orders": [later, *orders]}


@pytest.mark.parametrize("position", range(5))
def test_later_rows_reach_no_feature_edge_or_prompt_of_a_cutoff(tmp_path, position):
    def seen(forecast):
        cutoff = forecast.cutoffs[position]
        graph = snapshot(forecast, cutoff)
        arrays = [
            *graph.columns.values(),
            *graph.texts.values(),
            *(m.toarray() for m in graph.links.values()),
        ]
        return [array.tolist() for array in arrays], [
            describe(forecast, row, cutoff.time) for row in cutoff.entities
        ]

    before = find_forecast(write_shop(tmp_path / "a"), None)
    after = find_forecast(
        write_shop(tmp_path / "b", with_another_future(date_of(before.cutoffs[position].time))), None
    )
    assert seen(before) == seen(after)
    assert not np.array_equal(before.cutoffs[position].targets, after.cutoffs[position].targets)


@pytest.mark.parametrize("options", [{}, {"selector": "coverage", "use": "both"}])
def test_later_rows_change_no_prediction(explain, tmp_path, server, options):
    after = explain(write_shop(tmp_path / "a", with_another_future(TEST_CUTOFF)), **options)
    before = explain(write_shop(tmp_path / "b"), **options)
    assert all(np.array_equal(column, after.predictions[name]) for name, column in before.predictions.items())
    assert before.result["mae"] != after.result["mae"]
    assert "future" not in json.dumps(server.requests)
    earlier = explain(write_shop(tmp_path / "c", with_another_future("2020-04-15")), **options)
    assert not np.array_equal(before.predictions["prediction"], earlier.predictions["prediction"])


@pytest.mark.parametrize("model", ["gcn", "sage", "gat"])
def test_each_gnn_beats_the_constant(explain, tmp_path, model):
    result = explain(write_shop(tmp_path), model=model).result
    assert max(result["mae"], result["no_llm"]["mae"]) < 0.8 * result["mae_constant"]


@pytest.mark.parametrize("selector", BUILT_IN)
def test_each_selector_spends_the_budget(explain, tmp_path, selector):
    run = explain(write_shop(tmp_path), selector=selector, steps=5)
    assert run.result["llm_calls"] == run.predictions["explained"].sum() == 6


def test_options_for_a_plain_graph_are_refused(explain, tmp_path):
    with pytest.raises(SettingsError, match="Leave out --label"):
        explain(write_shop(tmp_path), label="price")


def test_the_saved_scores_follow_from_the_saved_predictions(explain, tmp_path):
    task = write_shop(tmp_path)
    explain(task, out=tmp_path / "out")
    result, cutoffs = (
        json.loads((tmp_path / "out" / "result.json").read_text()),
        find_forecast(task, None).cutoffs,
    )
    predicted = [
        float(row["prediction"])
        for row in read_csv(tmp_path / "out" / "predictions.csv")
        if row["split"] == "test"
    ]
    median = np.median(np.concatenate([cutoff.targets for cutoff in cutoffs[:3]]))
    assert result["mae"] == pytest.approx(np.abs(predicted - cutoffs[-1].targets).mean())
    assert result["mae_constant"] == pytest.approx(np.abs(median - cutoffs[-1].targets).mean())


def test_the_unknown_future_is_predicted_for_every_entity(explain, tmp_path):
    run = explain(
        write_shop(tmp_path, task=TASK.replace(f"test = {TEST_CUTOFF}", "predict = 2020-08-15")),
        max_entities=10,
    )
    assert (run.result["mae"], run.result["labels"]["train"]) == (None, 30)
    assert np.sum(run.predictions["split"] == "predict") == 40


@pytest.mark.parametrize(
    ("name", "folder", "dangling"),
    [
        ("post_votes", "stackexchange_ai", 585),
        ("movielens_users", "movielens_small", 0),
        ("movielens_items", "movielens_small", 0),
    ],
)
def test_the_examples_run_on_their_data(explain, real_data, name, folder, dangling):
    result = explain(
        EXAMPLES / f"{name}.toml", tables=real_data / "relational" / folder, encoder="none", budget=0, steps=1
    ).result
    assert sum(result["data"]["dangling_keys"].values()) == dangling
    assert result["mae"] < (1.05 if name == "post_votes" else 1) * result["mae_constant"]


def test_the_default_keeps_to_its_trees_when_the_llm_misleads(explain, tmp_path, server):
    server.reply = lambda request: completion(json.dumps({"estimate": 1e6, "explanation": "Long note."}))
    result = explain(write_shop(tmp_path), budget=40, use="both", selector="random").result
    assert result["settings"]["model"] == "boosted"
    assert result["mae"] == result["no_llm"]["mae"] < 0.8 * result["mae_constant"]
