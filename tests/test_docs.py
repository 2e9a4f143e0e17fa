import inspect
import re
import subprocess
import sys
from annotationlib import Format
from pathlib import Path

import pytest
from checkout import ROOT, copy_checkout
from csv_rows import read_csv

import umbel


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def run_commands(page, folder, monkeypatch):
    monkeypatch.setenv("UMBEL_HOME", str(folder / "home"))
    (folder / "examples").symlink_to(ROOT / "examples")
    return subprocess.check_output(["bash", "-ec", blocks(page, "sh")], cwd=folder, text=True)


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch):
    printed = run_commands("docs/tutorial.md", tmp_path, monkeypatch)
    assert "Cross-validated on 12 of this site's labels" in printed
    plain, masked = (read_csv(tmp_path / name) for name in ("north.csv", "north-masked.csv"))
    assert sum(a["prediction"] == b["prediction"] for a, b in zip(plain, masked, strict=True)) > 285
    assert len(plain) == 300
    python = [sys.executable, "-c", blocks("docs/tutorial.md", "python")]
    assert plain[0]["prediction"] in subprocess.check_output(python, cwd=tmp_path, text=True)


def test_the_page_on_alerts_runs_as_written(tmp_path, monkeypatch):
    printed = run_commands("docs/alerts.md", tmp_path, monkeypatch)
    assert "AUC for 'fraud'" in printed
    alerts, truth = read_csv(tmp_path / "alerts.csv"), read_csv(tmp_path / "truth.csv")
    cases = {row["id"] for row in truth if row["label"] == "fraud"}
    assert len(alerts) == 20 and all(row["reason_1"] for row in alerts)
    assert sum(row["id"] in cases for row in alerts) >= 6  # One account in thirty is a case.
    subprocess.run([sys.executable, "-c", blocks("docs/alerts.md", "python")], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], file


def test_the_api_page_names_every_export_and_only_real_attributes():
    text = (ROOT / "docs/api.md").read_text()
    assert [name for name in umbel.__all__ if not re.search(rf"`(umbel\.)?{name}[`(]", text)] == []
    for name, listed in re.findall(r"^\| `([A-Z]\w+)` \| (.*) \|$", text, re.MULTILINE):
        kind = getattr(umbel, name)
        assert set(re.findall(r"\w+", listed)) <= {*dir(kind), *kind.__dataclass_fields__}
    for name, listed in re.findall(r"^\| `(\w+)\((.*?)\)`", text, re.MULTILINE):
        parameters = inspect.signature(getattr(umbel, name), annotation_format=Format.STRING).parameters
        assert re.findall(r"(?:^|, )\**(\w+)", listed) == list(parameters)[: listed.count(",") + 1]


@pytest.mark.flower
def test_the_readme_runs_as_written(tmp_path, monkeypatch):
    """This environment stands in for the one that `make` sets up. `test_install.py` runs the `pip` line."""
    clone = copy_checkout(tmp_path / "clone")
    (clone / ".venv").mkdir()
    (clone / ".venv/bin").symlink_to(Path(sys.executable).parent)
    for stamp in "base", "dev":
        (clone / f".venv/{stamp}.installed").touch()
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv(
        "PYTEST_ADDOPTS", "tests/llm_service/test_progress.py"
    )  # Or `make test` would start this again.
    commands = [
        line for line in blocks("README.md", "sh").splitlines() if not line.startswith("pip install .")
    ]
    printed = subprocess.check_output(["bash", "-ec", "\n".join(commands)], cwd=clone, text=True)
    assert " passed" in printed and (clone / "runs/demo/report.html").exists()
    assert len(read_csv(clone / "alerts.csv")) == 20
