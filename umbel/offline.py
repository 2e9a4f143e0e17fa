"""The environment in which Flower and Ray contact no other host."""

import site
from pathlib import Path

SWITCHES = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this keeps Ray on loopback.
}


def offline_environment(home: Path) -> dict[str, str]:
    """The variables to add for a process whose home is the private folder `home`."""
    # No variable stops Ray from probing cloud metadata addresses. This file in the home folder does.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    installed = {"PYTHONUSERBASE": site.getuserbase()}  # `pip install --user` writes under the real home.
    return {**SWITCHES, **installed, "HOME": str(home), "FLWR_HOME": str(home / ".flwr")}
