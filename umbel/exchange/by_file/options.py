"""The options of the commands that exchange files."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from umbel.datasets.options import DataOptions
from umbel.exchange.privacy.policy import Policy
from umbel.settings import ReadoutOptions, ShrinkageOptions, SummaryOptions


def _as_name(value: object) -> object:
    return str(value) if isinstance(value, int) else value


class SummarizeOptions(Policy, SummaryOptions, DataOptions):
    site: str | None = Field(
        None, min_length=1, description="The site's name. By default, its data folder's."
    )


class AggregateOptions(ShrinkageOptions):
    quorum: int | None = Field(
        None, ge=1, description="Leave out bad uploads, if this many good ones remain."
    )


class AdaptOptions(ReadoutOptions, DataOptions):
    site: str | None = Field(
        None, min_length=1, description="The site's name in the model. By default it is known by its labels."
    )


class PredictOptions(AdaptOptions):
    probabilities: bool = Field(False, description="Add a column p_CLASS for each class.")
    rank: Annotated[str | None, BeforeValidator(_as_name)] = Field(
        None, description="Sort the nodes by their probability of this class."
    )
    top: int | None = Field(None, ge=1, description="With --rank, keep only so many nodes.")
    reasons: int = Field(
        0,
        ge=0,
        le=100,
        description="Add so many of the columns, words or neighbours that most raised the class.",
    )
