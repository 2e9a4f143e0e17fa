"""What a reader of a default upload cannot learn: a value that too few nodes share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import umbel

SIZE = 60


def records(seed):
    """Classes of 40, 10, 3 and 2 nodes, five nodes with no label, and the edges among them."""
    rng = np.random.default_rng(seed)
    labels = ["flu"] * 40 + ["cold"] * 10 + ["gout"] * 3 + ["hiv"] * 2 + [""] * 5
    nodes = pd.DataFrame(
        {
            "id": range(SIZE),
            "label": labels,
            "patient": [f"given{n} family{n}" for n in range(SIZE)],
            "note": [
                f"takes {drug} daily, seen by doctor{n} at the clinic last week"
                for n, drug in enumerate(rng.choice(["aspirin", "insulin"], SIZE))
            ],
            "salary": rng.lognormal(10.5, 0.5, SIZE).round(),
            "settlement": np.where(np.arange(SIZE) == rng.integers(SIZE), 184250, np.nan),
        }
    )
    return nodes, pd.DataFrame(rng.integers(SIZE, size=(150, 2)), columns=["source", "target"])


def sent(data, **options):
    umbel.summarize(data, "a.upload", **options)
    return Path("a.upload").read_bytes()


@pytest.mark.parametrize("seed", range(4))
def test_changing_what_only_one_node_has_changes_no_byte(seed):
    (nodes, edges), rng = records(seed), np.random.default_rng(seed)
    changed = nodes.copy()
    for row in (rng.integers(40), 45, 51, 54, 58):  # One of each class, the withheld and the unlabelled too.
        changed.loc[row, "patient"] = f"other{row} name{row}"
        changed.loc[row, "note"] = nodes.note[row].replace(f"doctor{row}", f"nurse{rng.integers(10**6)}")
    changed["settlement"] *= rng.uniform(0.01, 100)
    assert sent((nodes, edges)) == sent((changed, edges))
    assert sent((nodes, edges), min_class_count=1) != sent((changed, edges), min_class_count=1)


def test_the_salaries_of_a_class_of_three_show_only_as_ranges():
    nodes, edges = records(0)
    usual, small = sent((nodes, edges)), nodes.label == "gout"
    nudged = [nodes.assign(salary=nodes.salary + small * step) for step in (-20, -1, 1, 20)]
    assert all(sent((other, edges)) == usual for other in nudged)
    assert sent((nodes.assign(salary=nodes.salary.mask(small, nodes.salary.median())), edges)) != usual


def test_a_word_enters_once_three_nodes_share_it():
    nodes, edges = records(0)

    def with_word(word, holders):
        return sent((nodes.assign(note=nodes.note + np.where(nodes.id < holders, f" {word}", "")), edges))

    assert with_word("warfarin", 2) == with_word("lithium", 2)
    assert with_word("warfarin", 3) != with_word("lithium", 3)


def test_a_name_that_a_family_shares_stays_out_with_its_column(caplog):
    nodes, edges = records(0)
    names = [["Okafor"] * 4 + [f"{stem}{n}" for n in range(SIZE - 4)] for stem in "xy"]
    names[1][:4] = ["Lindqvist"] * 4
    assert len({sent((nodes.assign(surname=column), edges)) for column in names}) == 1
    assert "'surname'" in caplog.text


def test_a_matrixs_rare_column_stays_out():
    rng = np.random.default_rng(0)
    features = (rng.random((SIZE, 200)) < 0.05).astype(float)
    features[:, :2] = 0
    uploads = set()
    for column in 0, 1:
        marked = features.copy()
        marked[7, column] = 1 + column
        uploads.add(sent((sparse.eye_array(SIZE, k=1), sparse.csr_array(marked), np.arange(SIZE) % 3)))
    assert len(uploads) == 1


def test_names_of_common_parts_stay_out_under_any_heading():
    nodes, edges = records(0)
    names = [[f"Mrs {stem}{n % 8} J. Family{n // 8}" for n in range(SIZE)] for stem in ("Ann", "Eva")]
    assert len({sent((nodes.assign(holder=column), edges)) for column in names}) == 1


def test_first_names_that_many_share_stay_out_too():
    nodes, edges = records(0)
    pools = ["Ada", "Bo", "Cy"], ["Di", "Ed", "Flo"]
    assert len({sent((nodes.assign(first_name=pool * 20), edges)) for pool in pools}) == 1
    assert len({sent((nodes.assign(ward_name=pool * 20), edges)) for pool in pools}) == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_date_shows_no_more_than_its_month_weekday_and_hour(seed):
    (nodes, edges), rng = records(seed), np.random.default_rng(seed)
    # Each birthday is that of ten nodes, in different years.
    born = [f"{1940 + n}-03-{7 + 7 * (n % 3) + n % 2:02} 10:{rng.integers(60):02}" for n in range(SIZE)]
    born, moved = pd.to_datetime(born), pd.to_timedelta(7 * (nodes.id % 3 == 0).to_numpy(), "D")
    usual = sent((nodes.assign(born=born), edges))
    assert sent((nodes.assign(born=born.floor("h") + moved), edges)) == usual
    assert sent((nodes.assign(born=born + 20 * moved), edges)) != usual


@pytest.mark.parametrize("as_stored", [False, True])
def test_an_edges_lone_weight_shows_only_as_a_range(as_stored):
    nodes, edges = records(0)
    amounts = np.random.default_rng(1).lognormal(6, 1, len(edges)).round(2)

    def with_amounts(amounts):
        return sent((nodes, edges.assign(amount=amounts)), weight="amount", as_stored=as_stored)

    assert with_amounts(amounts) == with_amounts(amounts + 0.01) != with_amounts(amounts[::-1])
    largest = amounts == amounts.max()
    assert with_amounts(np.where(largest, 1e6, amounts)) == with_amounts(np.where(largest, 1e7, amounts))


@pytest.mark.parametrize("seed", range(6))
def test_lone_cells_of_any_kind_change_no_byte_of_any_site(seed):
    """Sites of any size and shape, with a lone word, category, list, outlier and cell each."""
    rng = np.random.default_rng(seed)
    size = int(rng.choice([12, 40, 300]))
    edges = pd.DataFrame(rng.integers(size, size=(2 * size, 2)), columns=["source", "target"])
    nodes = pd.DataFrame(
        {
            "label": rng.choice(["a", "b", ""], size),
            "drug": rng.choice(["aspirin", "no insulin", ""], size),
            "note": [" ".join(rng.choice(["mild", "not", "acute", "pain"], 9)) for _ in range(size)],
            "balance": rng.choice([-1, 0, 1], size) * rng.lognormal(3, 0.5, size),
            "seen": np.datetime64("2024-01-01") + rng.integers(700, size=size).astype("m8[D]"),
        }
    )
    rows = rng.integers(size, size=6)

    def with_lone_cells(n):
        changed = nodes.assign(claim=np.nan, died=None, scan=None)
        changed.loc[rows[0], "drug"] = f"compound{n}" + f" dose{n}" * (n % 2)
        changed.loc[rows[1], "note"] += f" not case{n}"
        changed.loc[rows[2], "balance"] = 1e5 * n
        changed.loc[rows[3], "claim"] = -17.5 * n
        changed.loc[rows[4], "died"] = f"{1900 + n % 100}-0{1 + n % 9}-11"
        changed.loc[rows[5], "scan"] = f"[{n}.5, 0.25]"
        return sent((changed, edges))

    assert len({with_lone_cells(int(n)) for n in rng.integers(1, 10**4, 3)}) == 1
