"""A deployed site, as its own node config describes it. Nothing in a message can change these."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from umbel.datasets import DataOptions, read
from umbel.exchange.privacy.policy import RunPolicy
from umbel.exchange.site import Site
from umbel.flower.run_config import given_in
from umbel.graph import FeatureSpace


class NodeConfig(RunPolicy, DataOptions):
    data: str = Field(description="The site's graph.")
    out: str = Field(description="The folder in which the site keeps its predictions and the model.")

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "NodeConfig":
        """Relative paths start from the folder in which the site started its SuperNode."""
        return cls.parse(given_in(config))

    def site(self, name: str, like: FeatureSpace | None = None) -> Site:
        return Site.real(name, read(Path(self.data), self, like), self)
