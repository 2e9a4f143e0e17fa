"""Settings to and from Flower's run config, which has no lists and no null."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from umbel.errors import SettingsError
from umbel.options import Options
from umbel.plugins import split_spec
from umbel.settings import Settings

# Flower refuses a key that the app has not declared. Each is declared empty, meaning "not given".
# `staged` is not a setting: it is how the flower engine hands its sites to the ServerApp.
KEYS = (*(name.replace("_", "-") for name in Settings.model_fields), "staged")


def to_run_config(settings: Options) -> dict[str, Any]:
    """The settings that were given. Lists become text with commas."""
    given = settings.model_dump(exclude_unset=True, exclude_none=True)
    if any("," in item for value in given.values() if isinstance(value, tuple) for item in value):
        raise SettingsError("Flower's run config cannot carry a list whose items contain commas.")
    return {
        name.replace("_", "-"): ",".join(value) if isinstance(value, tuple) else value
        for name, value in given.items()
    }


def given_in(config: Mapping[str, Any]) -> dict[str, Any]:
    """A run's or a node's config as keyword arguments, without the empty values."""
    return {key.replace("-", "_"): value for key, value in config.items() if value != ""}


def require_absolute(name: str, path: str) -> None:
    if not Path(path).expanduser().is_absolute():
        raise SettingsError(
            f"{name}='{path}' is a relative path. Flower runs apps in the folder where its daemon first "
            f"started, which need not be yours, so give an absolute one: {name}='$PWD/{path}'."
        )


def check_paths(settings: Settings) -> None:
    """Refuse every setting that would be looked up in the daemon's working directory."""
    from umbel.datasets.named import benchmark_name
    from umbel.datasets.partitions import METHODS

    named = settings.data == "synthetic" or benchmark_name(settings.data)
    paths = {
        "data": None if named and not Path(settings.data).exists() else settings.data,
        "partition": None if settings.partition in (*METHODS, "column") else settings.partition,
        "strategy": settings.strategy if split_spec(settings.strategy)[0].endswith(".py") else None,
        "features": settings.features if Path(settings.features or "").exists() else None,
        "nodes": settings.nodes,
        "edges": settings.edges,
        "out": settings.out,
    }
    for name, path in paths.items():
        if path:
            require_absolute(name, path)
