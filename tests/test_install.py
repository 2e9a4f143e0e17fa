"""umbel installs as users would install it, and runs away from the checkout.

The libraries that it depends on are borrowed from this environment, so that nothing is downloaded.
"""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from checkout import copy_checkout

PIP = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, text=True, env=environment, **options)


def wheel(source):
    run(sys.executable, "-m", "pip", "wheel", *PIP, "--wheel-dir", source.parent, source)
    return next(source.parent.glob("*.whl"))


def git_url(source):
    author = ["-c", "user.name=umbel", "-c", "user.email=umbel@example.org", "-c", "commit.gpgsign=false"]
    for command in ["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Copy"]:
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("form", [wheel, git_url, lambda source: "."], ids=["wheel", "git URL", "folder"])
def test_it_installs_and_runs_outside_the_checkout(form, organisations):
    source, prefix = copy_checkout(organisations / "source"), organisations / "venv"
    venv.create(prefix)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(prefix / "bin/python", "-m", "pip", "install", *PIP, "--ignore-installed", form(source), cwd=source)

    assert run(prefix / "bin/python", "-c", "import umbel; print(umbel.__file__)").startswith(str(packages))
    for command in (
        "summarize --data north --out north.upload",
        "aggregate north.upload --out global.model",
        "predict --model global.model --data south --out south.csv",
    ):
        run(prefix / "bin/umbel", *command.split())
    assert len(Path("south.csv").read_text().splitlines()) == 81
    shipped = {path.relative_to(packages) for path in (packages / "umbel").rglob("*")}
    assert {path.relative_to(source) for path in (source / "umbel").rglob("*")} <= shipped
