"""The public functions, called rightly and wrongly, and the shape of the package."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import numpy as np
import pytest

import umbel
from umbel.baselines.fedavg import FedAvg
from umbel.strategies.lookup import BUILT_IN, rule_class
from umbel.strategies.pooled import Pooled


@pytest.fixture
def uploads(organisations):
    return [umbel.summarize(site) for site in ("north", "south", "west")]


def test_uploads_and_models_convert_to_and_from_bytes(uploads, tmp_path):
    model = umbel.aggregate(uploads, tmp_path / "model")
    again = umbel.aggregate([umbel.Upload.from_bytes(upload.to_bytes()) for upload in uploads])
    assert again.to_bytes() == (tmp_path / "model").read_bytes()
    assert np.array_equal(
        umbel.Model.from_bytes(model.to_bytes()).summary.prototypes, model.summary.prototypes
    )
    with pytest.raises(umbel.UmbelError, match="a model, not an upload"):
        umbel.Upload.from_bytes(model.to_bytes())


def test_a_strategy_may_be_a_class_and_two_of_one_name_stay_apart(uploads):
    def scaled(factor):
        class Scaled(umbel.Rule):
            def combine(self, prototypes, counts):
                return factor * prototypes[0]

        return Scaled

    whole, half = (
        umbel.aggregate(uploads, strategy=scaled(factor)).summary.prototypes for factor in (1, 0.5)
    )
    assert whole.any() and np.allclose(whole, 2 * half)
    assert (
        umbel.aggregate(uploads, strategy=Pooled).to_bytes()
        == umbel.aggregate(uploads, strategy="pooled").to_bytes()
    )
    with pytest.raises(umbel.UmbelError, match="a module of its own"):
        umbel.simulate(strategy=scaled(1), engine="flower")


def test_built_in_strategies_declare_their_names():
    assert [rule_class(name).name for name in BUILT_IN] == list(BUILT_IN)


def test_a_subclass_does_not_inherit_the_right_to_run_under_noise():
    class Longer(Pooled):
        def terms(self, summary):
            return 2 * super().terms(summary)

    with pytest.raises(umbel.UmbelError, match="--epsilon covers"):
        umbel.simulate(strategy=Longer, epsilon=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda uploads: umbel.load(3),
        lambda uploads: umbel.summarize(None),
        lambda uploads: umbel.summarize("north", out=3),
        lambda uploads: umbel.summarize("north", strategy=FedAvg),
        lambda uploads: umbel.aggregate(uploads[0]),
        lambda uploads: umbel.aggregate("north.upload"),
        lambda uploads: umbel.aggregate([uploads[0].to_bytes()]),
        lambda uploads: umbel.aggregate([umbel.aggregate(uploads)], quorum=1),
        lambda uploads: umbel.aggregate(uploads, strategy=dict),
        lambda uploads: umbel.aggregate(uploads, strategy=Pooled(None)),
        lambda uploads: umbel.predict(uploads[0], "north"),
        lambda uploads: umbel.predict(umbel.aggregate(uploads), 3),
        lambda uploads: umbel.inspect(None),
        lambda uploads: umbel.Model.from_bytes("global.model"),
        lambda uploads: umbel.simulate([1, 2]),
        lambda uploads: umbel.simulate(sites=[3]),
        lambda uploads: umbel.benchmark(3),
        lambda uploads: umbel.report(3),
        lambda uploads: umbel.keys(3),
        lambda uploads: umbel.site_app("north"),
        lambda uploads: umbel.Spear(strategy="fedavg"),
    ],
)
def test_a_wrong_type_is_umbels_own_error(uploads, call):
    with pytest.raises(umbel.UmbelError):
        call(uploads)


def test_no_import_forms_a_cycle_even_for_a_type_checker():
    graph = grimp.build_graph("umbel", cache_dir=None)
    order = TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules})
    assert len(list(order.static_order())) == len(graph.modules)


def test_importing_umbel_loads_no_library():
    script = "import sys, umbel; print({'numpy', 'pydantic', 'flwr'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
