"""A deployed site, as its own node config describes it. Nothing in a message can change these."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from umbel.datasets import DataOptions, read
from umbel.errors import PolicyError
from umbel.exchange.privacy.policy import RunPolicy
from umbel.exchange.site import Site
from umbel.flower.run_config import given_in
from umbel.graph import FeatureSpace


class NodeConfig(RunPolicy, DataOptions):
    name: str | None = Field(None, description="The site's name. It answers no run that calls it otherwise.")
    data: str = Field(description="The site's graph.")
    out: str = Field(description="The folder in which the site keeps its predictions and the model.")

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> NodeConfig:
        """Relative paths start from the folder in which the site started its SuperNode."""
        return cls.parse(given_in(config))

    def site(self, name: str, like: FeatureSpace | None = None) -> Site:
        if self.name not in (None, name):
            raise PolicyError(f"This site is named {self.name!r}, and the run calls it {name!r}.")
        return Site.real(name, read(Path(self.data), self, like), self)
