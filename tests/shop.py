"""A small shop whose customers order at steady, very different rates."""

from datetime import date, timedelta

import numpy as np
from csv_rows import write_csv
from text_graphs import FILLER

TEST_CUTOFF = "2020-07-01"
TASK = f"""
[target]
entity = "customers"
table = "orders"
aggregate = "sum"
column = "price"
where = {{ state = "paid" }}
days = 30

[cutoffs]
train = [2020-03-01, 2020-04-01, 2020-05-01]
validation = 2020-06-01
test = {TEST_CUTOFF}

[tables.customers]
key = "id"
time = "joined"
links = {{ friend = "customers" }}
text = ["note"]

[tables.products]
implied = true

[tables.orders]
time = "day"
links = {{ customer = "customers", product = "products" }}
numbers = ["price"]
categories = ["state"]
text = ["remark"]
"""


def shop_tables():
    rng, customers, orders = np.random.default_rng(0), [], []
    for number in range(40):
        joined = date(2020, 1, 1) + timedelta(0 if number < 30 else 20 * (number - 29))
        customers.append(
            {
                "id": f"c{number}",
                "joined": str(joined),
                "friend": f"c{39 - number}",
                "note": rng.choice(FILLER),
                "secret": "hidden",
            }
        )
        for day in rng.integers((date(2020, 8, 15) - joined).days, size=3 + 20 * (number % 4)).tolist():
            orders.append(
                {
                    "customer": f"c{number}",
                    "product": f"p{rng.integers(9)}",
                    "day": str(joined + timedelta(day)),
                    "price": int(rng.integers(8, 12)),
                    "state": "paid" if rng.random() < 0.9 else "returned",
                    "remark": rng.choice(FILLER),
                }
            )
    return {"customers": customers, "orders": orders}


def write_shop(folder, tables=None, task=TASK):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (tables or shop_tables()).items():
        write_csv(folder / f"{name}.csv", rows)
    (folder / "task.toml").write_text(task)
    return folder / "task.toml"
