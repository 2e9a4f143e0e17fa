"""`inspect` makes a promise only of a file that keeps it."""

from pathlib import Path

import pytest
from clinics import clinic
from sites import CLASSES, WORDS

import umbel

SAMPLES = Path(__file__).parent / "samples" / "1"
SHARED, EXACT, APART = (
    "3 or more of a site's nodes share",
    "Rare values were not left out",
    "of their neighbours'",
)
pytestmark = pytest.mark.usefixtures("organisations")


def account(item):
    return str(umbel.inspect(item))


def test_the_rule_on_rare_values_is_claimed_only_where_it_was_applied():
    careful, careless = umbel.summarize("north", "north.upload"), umbel.summarize("south", min_class_count=1)
    assert SHARED in account("north.upload") and EXACT not in account(careful)
    assert SHARED in account(umbel.aggregate([careful]))
    for item in careless, umbel.aggregate([careful, careless]), SAMPLES / "a.plain":
        assert EXACT in account(item) and SHARED not in account(item)
    assert "The others enter exactly" in account(umbel.summarize(clinic(flu=5)))


def test_it_tells_of_the_neighbours_that_shape_a_file():
    table, matrix = (account(umbel.summarize(data, hops=0)) for data in ("north", clinic(flu=5)))
    assert APART in table and "up to 2 edges" in table
    assert APART not in matrix and "edges from" not in matrix


def test_it_does_not_vouch_for_more_than_class_means():
    ridge = account(umbel.summarize("north", strategy="ridge", share_extras=True))
    assert "can expose single nodes" in ridge and "no node id" not in ridge


def test_it_gives_the_noise_that_the_sum_has():
    for site in CLASSES:
        umbel.keys(site, "keys")
    options = {"roster": "keys", "round": "1", "classes": list(WORDS), "epsilon": 4}
    uploads = [umbel.summarize(site, key=f"keys/{site}.key", **options) for site in CLASSES]
    model = umbel.aggregate(uploads)
    for item in uploads[0], model:
        assert f"standard deviation {model.summary.noise:.3g} " in account(item)
        assert SHARED not in account(item) and "no formal" not in account(item)
    assert "uniformly random" in account(uploads[0]) and "uniformly random" not in account(model)


def test_a_file_of_format_1_is_described_as_what_it_is():
    old = account(SAMPLES / "a.masked")
    assert "format 1." in old and "three sums" in old
