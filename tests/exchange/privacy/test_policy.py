"""What a run, or a plug-in, cannot get out of a site."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clinics import clinic, counts_of

import umbel
from umbel.errors import PolicyError, RunError

HOLDINGS = [{"flu": 40, "cold": 9}, {"flu": 25, "cold": 14}, {"flu": 12, "cold": 20}]


@pytest.mark.parametrize(
    ("masked", "run", "refusal"),
    [
        (True, {"min_class_count": 30}, "a run cannot raise it"),
        (True, {"gamma": 0.1}, "only runs with gamma 0.5"),
        (True, {"strategy": "pooled"}, "only the strategies spear"),
        (True, {"strategy": "ridge"}, "only the strategies spear"),
        (False, {"min_class_count": 4}, "a run cannot raise it"),
        (False, {"alpha": 1}, "only runs with alpha 0.15"),
        (False, {"hops": 1}, "only runs with hops 2"),
        (False, {"strategy": "ridge"}, "opt in with share-extras"),
    ],
)
def test_a_run_cannot_choose_what_shapes_an_upload(masked, run, refusal, federation):
    with pytest.raises(RunError, match=refusal):
        federation(HOLDINGS, masked).run(**run)


def test_a_site_answers_the_values_that_it_set_and_then_no_others(federation):
    sites = federation(HOLDINGS, strategies="pooled", alpha=0.5, hops=1)
    assert counts_of(sites.run(strategy="pooled", alpha=0.5, hops=1)) == {"cold": 43, "flu": 77}
    with pytest.raises(RunError, match=r"only runs with alpha 0\.5"):
        sites.run(strategy="pooled", hops=1)


def test_what_only_the_server_uses_is_the_runs_to_choose(federation):
    assert federation(HOLDINGS, masked=False).run(strategy="robust", params="cap=2", gamma=3).classes


def test_a_runs_min_class_count_changes_nothing(federation):
    sites = federation([{"flu": 1}, {"flu": 2}, {"flu": 9}], masked=False, min_class_count=2)
    assert [counts_of(sites.run(min_class_count=k)) for k in (1, 2, 3)] == [{"flu": 11}] * 3


def test_a_site_loads_no_code_that_it_has_not_listed(federation):
    def ask_for_a_file(site, message):
        config = message.content["config"]
        config["method"] = config["method"].replace('"spear"', '"mine.py"')

    Path("mine.py").write_text("open('loaded', 'w').close()")
    sites = federation(HOLDINGS, masked=False)
    sites.intercept = ask_for_a_file
    with pytest.raises(RunError, match=r"To answer 'mine\.py', it must list"):
        sites.run()
    assert not Path("loaded").exists()


def test_noise_does_not_lift_a_min_class_count_that_the_site_raised():
    options = {"epsilon": 1000, "epsilon_limit": 1000, "classes": "flu,hiv"}
    upload = umbel.summarize(clinic(flu=60, hiv=12), min_class_count=50, **options)
    flu, hiv = umbel.inspect(upload).arrays["totals"] / 2**32
    assert flu[0] == pytest.approx(11, abs=0.6) and np.abs(hiv).max() < 0.6


def test_only_the_site_can_let_noise_stand_in_for_min_class_count(federation, monkeypatch):
    monkeypatch.setattr("umbel.exchange.site.add_noise", lambda totals, scale: totals)
    sites = federation([{"flu": 2}, {"flu": 2}, {"flu": 9}], policies={"s0": {"epsilon_limit": 8}})
    assert counts_of(sites.run(epsilon=8, classes="flu")) == {"flu": 2 + 0 + 7}


@pytest.mark.parametrize(
    "change",
    [
        lambda usual, site: {"prototypes": np.tile(site.features.ravel(), (len(usual.classes), 1))},
        lambda usual, site: {
            "classes": tuple(map(str, site.ids)),
            "counts": np.full(site.num_nodes, 5),
            "prototypes": site.features,
        },
        lambda usual, site: {"counts": usual.counts + int(1000 * abs(site.features[0, 0]))},
    ],
)
def test_a_plug_in_sends_one_row_and_the_true_count_for_each_class(change):
    class Leaky(umbel.Rule):
        def summarize(self, site):
            usual = super().summarize(site)
            return replace(usual, **change(usual, site))

    with pytest.raises(PolicyError, match="more than class means and counts"):
        umbel.summarize(clinic(flu=5, cold=5), strategy=Leaky)
    assert umbel.summarize(clinic(flu=5, cold=5), strategy=Leaky, share_extras=True)
