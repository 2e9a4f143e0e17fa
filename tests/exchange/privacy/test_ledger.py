import errno
import shutil
from pathlib import Path

import pytest
from clinics import clinic

import umbel
from umbel.errors import PolicyError

WHOLE_BUDGET = {"epsilon": 8, "epsilon_limit": 8, "classes": "flu"}


@pytest.fixture
def masks():
    for site in "abc":
        umbel.keys(site, "keys")
    return {"key": "keys/a.key", "roster": "keys", "round": "1", "classes": "flu"}


def full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_no_name_resets_the_budget(masks):
    umbel.summarize(clinic(flu=9), "jan.upload", **WHOLE_BUDGET)
    for options in {"out": "feb.upload"}, {"site": "other"}, masks:
        with pytest.raises(PolicyError, match=r"past its limit.*its own --ledger"):
            umbel.summarize(clinic(flu=10), **WHOLE_BUDGET | options)
    assert not Path("feb.upload").exists()


@pytest.mark.parametrize("step", ["write_bytes", "replace"])
def test_a_failed_write_costs_neither_the_budget_nor_the_round(step, masks, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, step, full)
        umbel.summarize(clinic(flu=9), "out/a.upload", **WHOLE_BUDGET | masks)
    assert not any(Path("out").iterdir())
    umbel.summarize(clinic(flu=9), "out/a.upload", **WHOLE_BUDGET | masks)
    with pytest.raises(PolicyError, match="past its limit"):
        umbel.summarize(clinic(flu=9), **WHOLE_BUDGET)


def test_a_failed_repeat_does_not_free_a_mask_that_was_used(masks, monkeypatch):
    umbel.summarize(clinic(flu=9), **masks)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Path, "write_bytes", full)
        umbel.summarize(clinic(flu=9), "a.upload", **masks)
    with pytest.raises(PolicyError, match="already hidden other data"):
        umbel.summarize(clinic(flu=10), **masks)


def test_a_key_is_refused_without_its_ledger(masks):
    umbel.summarize(clinic(flu=9), **masks)
    copy = shutil.copy("keys/a.key", "copy.key")
    shutil.move("home/ledger.sqlite", "moved.sqlite")
    for options in {}, {}, {"key": copy}, {"ledger": "new.sqlite", "round": "2"}:
        with pytest.raises(PolicyError, match="no record of the key"):
            umbel.summarize(clinic(flu=10), **masks | options)
    assert umbel.summarize(clinic(flu=10), **masks | {"ledger": "moved.sqlite", "round": "2"})


def test_a_read_only_key_needs_a_ledger_that_exists(masks, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)  # Root may write to any file.
    before = Path("keys/a.key").read_bytes()
    with pytest.raises(PolicyError, match="is missing, and the key is read-only"):
        umbel.summarize(clinic(flu=9), ledger="ledger", **masks)
    Path("ledger").touch()
    umbel.summarize(clinic(flu=9), ledger="ledger", **masks)
    assert Path("keys/a.key").read_bytes() == before
