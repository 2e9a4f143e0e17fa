"""The adapter, on RelBench's own objects over a local dataset in its layout."""

import numpy as np
import pandas as pd
import pytest
import relbench
from relbench.manifest import DatasetManifest, TableSpec, TaskManifest
from sklearn.metrics import mean_absolute_error

import umbel
from umbel.errors import DataError
from umbel.relational import find_forecast

LIFETIME_VALUE = """
SELECT timestamp, customer_id, (
    SELECT coalesce(sum(price), 0) FROM review JOIN product USING (product_id)
    WHERE review.customer_id = customer.customer_id
    AND review_time > timestamp AND review_time <= timestamp + INTERVAL '{timedelta}'
) AS ltv FROM timestamps, customer
"""


@pytest.fixture
def dataset(tmp_path):
    rng, rates = np.random.default_rng(0), 1 + 3 * (np.arange(50) % 4)
    reviews = {
        "review_time": pd.Timestamp("2020-01-01")
        + pd.to_timedelta(np.sort(rng.integers(250, size=2000)), "D"),
        "customer_id": pd.array(rng.choice(50, 2000, p=rates / rates.sum()), "Int64"),
        "product_id": pd.array([None, *rng.integers(5, size=1999)], "Int64"),
        "review_text": "a long note about a small old violin",
        "verified": rng.random(2000) < 0.5,
    }
    frames = {
        "customer": {"customer_id": range(50), "customer_name": ["Ann", None] * 25},
        "product": {
            "product_id": range(5),
            "price": [9.0, 10, 11, 12, 8],
            "category": [["Books"]] * 5,
            "sales": 7,
        },
        "review": reviews,
    }
    (tmp_path / "db").mkdir()
    for name, columns in frames.items():
        pd.DataFrame(columns).to_parquet(tmp_path / "db" / f"{name}.parquet")
    tables = {
        "customer": TableSpec("customer_id"),
        "product": TableSpec("product_id"),
        "review": TableSpec(None, "review_time", {"customer_id": "customer", "product_id": "product"}),
    }
    DatasetManifest("shop", "2020-07-01", "2020-08-01", tables=tables).save(tmp_path / "manifest.yaml")
    TaskManifest(
        name="user-ltv",
        kind="forecast",
        task_type="regression",
        entity_table="customer",
        entity_col="customer_id",
        target_col="ltv",
        time_col="timestamp",
        timedelta="30 days",
        sql=LIFETIME_VALUE,
        remove_columns=[["product", "sales"]],
    ).save(tmp_path / "tasks" / "user-ltv" / "manifest.yaml")
    return tmp_path


def test_our_score_is_relbenchs_own(dataset, encoder, server):
    task = relbench.load_dataset(dataset).load_task("user-ltv")
    run = umbel.explain(task, encoder=encoder, llm=server.url, budget=4, hidden=16, steps=40)
    is_test = run.predictions["split"] == "test"
    predicted = dict(
        zip(run.predictions["entity"][is_test], run.predictions["prediction"][is_test], strict=True)
    )
    in_order = np.array([float(predicted[str(row)]) for row in task.get_table("test").df["customer_id"]])
    assert task.evaluate(in_order, metrics=[mean_absolute_error])["mean_absolute_error"] == pytest.approx(
        run.result["mae"]
    )
    assert run.result["mae"] < 0.8 * run.result["mae_constant"]


def test_column_kinds_follow_from_types_and_hidden_columns_stay_hidden(dataset):
    tables = find_forecast("user-ltv", dataset).tables
    kinds = {name: [*map(list, (rows.numbers, rows.categories, rows.texts))] for name, rows in tables.items()}
    assert kinds == {
        "customer": [[], ["customer_name"], []],
        "product": [["price"], [], []],
        "review": [["verified"], [], ["review_text"]],
    }


def test_a_task_by_name_is_down_sampled(dataset, encoder):
    run = umbel.explain("user-ltv", tables=dataset, max_entities=20, encoder=encoder, budget=0, steps=1)
    assert run.result["labels"] == {"train": 80, "validation": 20, "test": 20}


def test_a_missing_dataset_or_task_is_named(dataset):
    with pytest.raises(DataError, match=r"no manifest\.yaml"):
        find_forecast("user-ltv", dataset / "db")
    with pytest.raises(DataError, match="no task 'item-ltv'"):
        find_forecast("item-ltv", dataset)
