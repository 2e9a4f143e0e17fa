"""The options of the three commands that exchange files."""

from pydantic import Field

from umbel.datasets.options import DataOptions
from umbel.exchange.privacy.policy import Policy
from umbel.settings import ReadoutOptions, ShrinkageOptions, SummaryOptions


class SummarizeOptions(Policy, SummaryOptions, DataOptions):
    site: str | None = Field(
        None, min_length=1, description="The site's name. By default, its data folder's."
    )


class AggregateOptions(ShrinkageOptions):
    quorum: int | None = Field(
        None, ge=1, description="Leave out bad uploads, if this many good ones remain."
    )


class PredictOptions(ReadoutOptions, DataOptions):
    pass
