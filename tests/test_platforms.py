"""What a user is told where a dependency has no build: on Windows, or with Python 3.15."""

import sys

import pytest

import umbel


def test_without_ray_the_flower_engine_says_where_it_runs(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(umbel.UmbelError, match=r"needs Ray.* Windows.* --engine local"):
        umbel.simulate("synthetic", engine="flower", partition="random")


def test_without_the_accountant_nothing_is_sent_under_epsilon(organisations, monkeypatch):
    monkeypatch.setitem(sys.modules, "dp_accounting", None)
    with pytest.raises(umbel.UmbelError, match=r"needs dp-accounting.* Use Python 3\.14"):
        umbel.summarize("north", epsilon=1.2345, classes="a,b", out="north.upload")
    assert not (organisations / "north.upload").exists()
