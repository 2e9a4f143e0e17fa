import pytest
from clinics import Federation


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """A ledger is one budget, so each test needs its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path / "home"))


@pytest.fixture
def federation(monkeypatch):
    monkeypatch.setattr("umbel.flower.spear.SETTLE_SECONDS", 0)
    return Federation
