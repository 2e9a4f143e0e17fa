from datetime import date, timedelta

import duckdb
import numpy as np
import pytest
from shop import TASK, TEST_CUTOFF, shop_tables, write_shop

from umbel.errors import DataError
from umbel.relational import find_forecast
from umbel.relational.forecast import ALWAYS, DAY, Link, date_of


def read(folder, tables=None, task=TASK):
    return find_forecast(write_shop(folder, tables, task), None)


def with_cell(table, row, **cells):
    tables = shop_tables()
    tables[table][row] |= cells
    return tables


@pytest.mark.parametrize("aggregate", ["count", "sum", "mean"])
def test_targets_match_a_plain_loop(tmp_path, aggregate):
    task = (
        TASK.replace('"sum"\ncolumn = "price"', '"count"')
        if aggregate == "count"
        else TASK.replace("sum", aggregate)
    )
    forecast, tables = read(tmp_path, task=task), shop_tables()
    for cutoff in forecast.cutoffs:
        start = date_of(cutoff.time)
        end = str(date.fromisoformat(start) + timedelta(30))
        expected = {row["id"]: [] for row in tables["customers"] if row["joined"] < start}
        for order in tables["orders"]:
            if order["customer"] in expected and start <= order["day"] < end and order["state"] == "paid":
                expected[order["customer"]].append(order["price"])
        total = {"count": len, "sum": sum, "mean": lambda prices: np.mean(prices or np.nan)}[aggregate]
        assert forecast.tables["customers"].keys[cutoff.entities].tolist() == list(expected)
        assert np.allclose(cutoff.targets, list(map(total, expected.values())), equal_nan=True)


def test_a_links_index_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    link = Link("child", "column", "parent", rng.integers(-1, 6, 200), rng.integers(30, size=200))
    for time in range(-1, 33, 3):
        past = [np.sort(link.times[(link.parents == parent) & (link.times < time)]) for parent in range(8)]
        assert link.count(np.arange(8), ALWAYS, time).tolist() == list(map(len, past))
        assert link.total(np.arange(8), link.times * 1.0, ALWAYS, time).tolist() == list(map(sum, past))
        assert link.times[link.latest(np.arange(8), time, 3)].tolist() == [
            t for ts in past for t in ts[::-1][:3]
        ]


def test_parquet_reads_as_csv_does(tmp_path):
    from_csv = read(tmp_path)
    for name in ("customers", "orders"):
        duckdb.read_csv(str(tmp_path / f"{name}.csv")).to_parquet(str(tmp_path / f"{name}.parquet"))
        (tmp_path / f"{name}.csv").unlink()
    from_parquet = find_forecast(tmp_path / "task.toml", tmp_path)
    assert np.array_equal(from_parquet.tables["orders"].times, from_csv.tables["orders"].times)
    assert np.array_equal(from_parquet.cutoffs[-1].targets, from_csv.cutoffs[-1].targets)


def test_dangling_keys_and_undated_rows_are_counted(tmp_path, caplog):
    tables = with_cell("orders", 0, customer="nobody")
    tables["orders"][1] |= {"customer": "", "day": ""}
    forecast = read(tmp_path, tables)
    assert (forecast.dangling_keys, forecast.undated_rows) == ({"orders.customer": 1}, {"orders": 1})
    assert "orders.customer: 1 dangling" in caplog.text


def test_zones_and_formats_give_utc(tmp_path):
    zoned = read(tmp_path, with_cell("orders", 0, day="2020-01-02T02:00:00+02:00"))
    tables = shop_tables()
    for row in tables["customers"]:
        row["joined"] = "02/01/2020"
    formatted = read(
        tmp_path, tables, TASK.replace('time = "joined"', 'time = "joined"\ntime_format = "%d/%m/%Y"')
    )
    assert zoned.tables["orders"].times[0] == formatted.tables["customers"].times[0] == 18263 * DAY


@pytest.mark.parametrize(
    ("table", "cells", "problem"),
    [
        ("orders", {"day": "03/04/2020"}, "orders.csv, line 5: the date '03/04/2020' in 'day' is ambiguous"),
        ("orders", {"day": "20-03-04"}, "ambiguous"),
        ("orders", {"day": "1583020800"}, "ambiguous: a number has no unit"),
        ("orders", {"day": "2020-02-31"}, "'2020-02-31' in 'day' is unreadable"),
        ("orders", {"price": "cheap"}, "line 5: the column 'price'"),
        ("customers", {"id": "c0"}, "customers.csv, line 5: the key 'id' is 'c0' again"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, table, cells, problem):
    with pytest.raises(DataError, match=problem):
        read(tmp_path, with_cell(table, 3, **cells))


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('key = "id"', 'key = "id"\nfile = "clients.csv"', "table 'customers' is missing.*clients.csv"),
        ('["note"]', '["bio"]', "customers.csv has no column 'bio'"),
        ('["note"]', '["x\'; DROP TABLE t0; --"]', "has no column 'x'; DROP"),
        ('"products" }', '"goods" }', "names the table 'goods'"),
        ("numbers =", "number =", "tables.orders.number: Extra"),
        (TEST_CUTOFF, "2021-01-01", "window from 2021-01-01 to 2021-01-31 is empty"),
        ('"paid"', '"sent"', "window from 2020-03-01 .* is empty"),
        ("2020-03-01", "2019-03-01", "no row before the cut-off 2019-03-01"),
        ("2020-03-01", "2019", "cutoffs.train.0"),
        ("days = 30", "days = 31", "window from 2020-06-01 ends after the cut-off 2020-07-01"),
        ("test =", "predict = 2021-01-01\ntest =", "either test"),
        ('time = "day"', 'time = "day"\ntime_format = "%Q"', "time_format '%Q'"),
        ('time = "day"', 'time = "day"\ntime_format = "unix"', "does not fit time_format 'unix'"),
        ("[target]", "format = 2\n[target]", "format: Input should be 1"),
        ("[target]", "[target", "Cannot read"),
    ],
)
def test_a_bad_task_is_named(tmp_path, old, new, problem):
    with pytest.raises(DataError, match=problem):
        read(tmp_path, task=TASK.replace(old, new))


def test_where_ignores_letter_case_and_spacing_and_names_a_value_that_no_row_has(tmp_path, caplog):
    tables = shop_tables()
    for number, row in enumerate(tables["orders"]):
        row["state"] = [row["state"].upper(), f" {row['state'].title()}\u00a0", row["state"]][number % 3]
    untidy = read(tmp_path / "a", tables, TASK.replace('"paid"', '["Paid ", "setled"]'))
    for found, expected in zip(untidy.cutoffs, read(tmp_path / "b").cutoffs, strict=True):
        assert np.array_equal(found.targets, expected.targets)
    assert "no row has 'setled'" in caplog.text
