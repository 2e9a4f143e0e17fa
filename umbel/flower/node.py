"""A real site, as its own settings describe it. Nothing in a message can change these."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from umbel.datasets import DataOptions, read
from umbel.datasets.tabular.headers import column_name
from umbel.errors import PolicyError
from umbel.exchange.contribution import records_of
from umbel.exchange.outbox import Outbox
from umbel.exchange.privacy.policy import RunPolicy
from umbel.exchange.site import Site
from umbel.exchange.upload import Model
from umbel.flower.run_config import given_in


class SiteOptions(RunPolicy, DataOptions):
    def read_site(self, data: object, name: str, model: Model | None) -> Site:
        """Beside a model's columns, the site keeps those of its upload that other sites lack."""
        if not model:
            return Site.real(name, read(data, self), self)
        sent = records_of(model, Outbox.at_home()).get(name)
        options = self.with_own_columns(sent.facts.space.blocks if sent else ())
        return Site.real(name, read(data, options, model.protocol.space), self)


class NodeConfig(SiteOptions):
    name: str | None = Field(None, description="The site's name. It answers no run that calls it otherwise.")
    data: str = Field(description="The site's graph.")
    out: str = Field(description="The folder in which the site keeps its predictions and the model.")
    own_features: str | None = Field(
        None, description="More columns, separated by commas, that are never uploaded but help at this site."
    )

    @model_validator(mode="after")
    def _own_features_stay(self) -> Self:
        if self.own_features and not self.features:
            raise ValueError("With own-features, list under `features` the columns that may be uploaded.")
        if both := _names(self.own_features) & (_names(self.features) | _names(self.text)):
            raise ValueError(f"{min(both)!r} is in own-features, but `features` or `text` would upload it.")
        return self

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> NodeConfig:
        """Relative paths start from the folder in which the site started its SuperNode."""
        return cls.parse(given_in(config))

    def site(self, name: str, model: Model | None = None) -> Site:
        if self.name not in (None, name):
            raise PolicyError(f"This site is named {self.name!r}, and the run calls it {name!r}.")
        more = {"features": f"{self.features},{self.own_features}"} if model and self.own_features else {}
        return self.model_copy(update=more).read_site(Path(self.data), name, model)


def _names(columns: str | None) -> set[str]:
    return {column_name(heading) for heading in (columns or "").split(",") if heading.strip()}
