import re
import subprocess
import sys
from pathlib import Path

import pytest
from csv_rows import read_csv

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path / "home"))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = subprocess.check_output(
        ["bash", "-ec", blocks("docs/tutorial.md", "sh")], cwd=tmp_path, text=True
    )
    assert "Cross-validated on 12 of this site's labels" in printed
    plain, masked = (read_csv(tmp_path / name) for name in ("north.csv", "north-masked.csv"))
    assert sum(a["prediction"] == b["prediction"] for a, b in zip(plain, masked, strict=True)) > 285
    assert len(plain) == 300
    python = [sys.executable, "-c", blocks("docs/tutorial.md", "python")]
    assert plain[0]["prediction"] in subprocess.check_output(python, cwd=tmp_path, text=True)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
