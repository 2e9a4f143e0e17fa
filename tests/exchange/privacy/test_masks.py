from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sites import CLASSES, WORDS

import umbel
from umbel.errors import PolicyError, RunError, SettingsError, UploadError
from umbel.exchange.contribution import contribution
from umbel.exchange.labelling import _without
from umbel.exchange.outbox import Outbox
from umbel.exchange.privacy.keys import throwaway_keys
from umbel.exchange.totals import Totals
from umbel.site_effects import CODE, EFFECTS


@pytest.fixture
def masked(organisations):
    for site in CLASSES:
        umbel.keys(site, "keys")

    def summarize(site, **options):
        usual = {"key": f"keys/{site}.key", "roster": "keys", "round": "first", "classes": [*WORDS, "unheld"]}
        return umbel.summarize(site, **usual | options)

    return summarize


@pytest.mark.parametrize("strategy", ["spear", "pooled", "ridge"])
def test_the_masked_model_is_the_plain_one_weighted_by_count(strategy, masked):
    hidden = umbel.aggregate([masked(site, strategy=strategy) for site in CLASSES]).summary
    uploads = [umbel.summarize(site, strategy=strategy, share_extras=True) for site in CLASSES]
    plain = umbel.aggregate(uploads, strategy=strategy.replace("spear", "pooled")).summary
    assert hidden.classes == plain.classes
    np.testing.assert_equal(hidden.counts, plain.counts)
    np.testing.assert_allclose(hidden.prototypes, plain.prototypes, atol=1e-6)
    for name in plain.extras.keys() - {EFFECTS}:
        np.testing.assert_allclose(hidden.extras[name], plain.extras[name], atol=1e-6)


def test_masked_uploads_add_up_to_one_equation_for_each_mean_and_one_count(masked):
    plain, uploads = [umbel.summarize(site).content for site in CLASSES], [masked(site) for site in CLASSES]
    own = [(each, each.classes.index("retail")) for each in plain]
    count = sum(each.counts[row] for each, row in own)
    expected = {
        "totals": [count, 0, 0, *sum(each.counts[row] * each.prototypes[row] for each, row in own)],
        f"extra/{EFFECTS}": [
            count,
            *[0] * CODE,
            *sum(each.counts[row] * each.means[row] for each, row in own),
        ],
    }
    assert uploads[0].arrays.keys() == {*expected, "extra/mask check"}
    for name, values in expected.items():
        total = sum(upload.arrays[name] for upload in uploads)[uploads[0].content.classes.index("retail")]
        np.testing.assert_allclose(total / 2**32, values, atol=1e-4)


def test_a_masked_model_holds_nothing_by_which_to_test_a_guess_at_one_site(masked):
    model = umbel.aggregate([masked(site, strategy="pooled") for site in CLASSES])
    assert umbel.inspect(model).arrays.keys() <= {"counts", "prototypes", f"extra/{EFFECTS}"}


def test_a_site_takes_exactly_its_own_means_out_of_a_masked_model(masked):
    model, north = umbel.aggregate([masked(site) for site in CLASSES]), umbel.load("north")
    others = _without(model, contribution(model, north, Outbox.at_home(), "north").records)
    west = umbel.summarize("west").content  # The only other holder of fraud.
    row = others.extras[EFFECTS][others.classes.index("fraud")]
    np.testing.assert_allclose(row[1 + CODE :] / row[0], west.means[west.classes.index("fraud")], atol=1e-5)


def test_one_upload_two_uploads_and_two_rounds_difference_are_uniform(masked):
    north, south, later = masked("north"), masked("south"), masked("north", round="second")
    one = north.content.table
    for table in one, one + south.content.table, one - later.content.table:
        for byte in table.view(np.uint8).reshape(-1, 8).T:
            assert stats.chisquare(np.bincount(byte, minlength=256)).pvalue > 1e-9


def test_a_missing_site_another_round_or_an_altered_mask_fails(masked):
    uploads = [masked(site) for site in CLASSES]
    with pytest.raises(RunError, match="west: it sent no upload"):
        umbel.aggregate(uploads[:2], quorum=2)
    with pytest.raises(UploadError, match="its round is 'second', not 'first'"):
        umbel.aggregate([*uploads[:2], masked("west", round="second")])
    content = uploads[2].content
    shifted = replace(content, extras={name: values + 1 for name, values in content.extras.items()})
    with pytest.raises(RunError, match="did not cancel"):
        umbel.aggregate([*uploads[:2], replace(uploads[2], content=shifted)])


def test_a_mask_never_hides_two_different_uploads(masked):
    np.testing.assert_equal(masked("north").content.table, masked("north").content.table)
    with pytest.raises(PolicyError, match="new --round"):
        masked("north", min_class_count=100)


def test_a_term_that_could_overflow_the_sum_is_refused():
    with pytest.raises(UploadError, match="overflow"):
        Totals.of(("a",), np.array([[1e9]]), {}, sites=3)


def test_what_masks_cannot_do(masked):
    with pytest.raises(PolicyError, match="3 sites or more"):
        throwaway_keys(["a", "b"])
    with pytest.raises(SettingsError, match="cannot run under masks"):
        masked("north", strategy="robust")
    with pytest.raises(PolicyError, match="does not list"):
        masked("north", classes="retail")


def test_keys_are_private_and_never_overwritten(masked):
    assert Path("keys/north.key").stat().st_mode & 0o077 == 0
    with pytest.raises(SettingsError, match="never overwritten"):
        umbel.keys("north", "keys")
