import os
import subprocess
import sys
from pathlib import Path

import pytest
from sites import write_sites

from umbel.offline import offline_environment

REAL_DATA = Path(os.environ.get("UMBEL_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

# huggingface_hub reads this on import, and a very large inherited value overflows its HTTP client.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keep every test, and every process that it starts, off the network and out of the user's folders."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        # Models stay in the real cache, so that they are downloaded once.
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
        patch.setenv("UMBEL_HOME", str(folder / "umbel"))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        for name, value in offline_environment(folder).items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public graphs, which is not part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("needs the public graphs: point UMBEL_TEST_DATA at them")
    return REAL_DATA


@pytest.fixture(scope="session")
def cli():
    """Run `umbel` as a user would. It must succeed, or with `fails` exit non-zero with no traceback."""

    def run(*arguments, fails=False, **options):
        command = [sys.executable, "-m", "umbel", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def organisations(tmp_path, monkeypatch):
    """The working directory, with the sites of `sites.py` in it and a ledger of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path / "home"))
    return write_sites(tmp_path)
