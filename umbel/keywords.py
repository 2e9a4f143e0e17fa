"""The keyword arguments of the public functions, as an editor and a type checker see them.

Each group mirrors a pydantic model, which has the defaults, the limits and the help text.
`tests/test_typing.py` fails if a name or a type differs.
"""

from collections.abc import Sequence
from typing import Literal, TypedDict

from umbel.datasets.options import DataKeywords
from umbel.files import File
from umbel.strategies import Rule


class StrategyKeywords(TypedDict, total=False):
    strategy: File | type[Rule]
    params: str


class ShrinkageKeywords(StrategyKeywords, total=False):
    gamma: float


class SummaryKeywords(ShrinkageKeywords, total=False):
    alpha: float
    hops: int
    min_class_count: int
    classes: str | Sequence[str]
    epsilon: float | None
    delta: float
    round: str


class ReadoutKeywords(StrategyKeywords, total=False):
    readout: Literal["adaptive", "cosine"]


class MethodKeywords(SummaryKeywords, ReadoutKeywords, total=False):
    masked: bool


class PolicyKeywords(TypedDict, total=False):
    min_class_count: int
    share_extras: bool
    share_verdicts: bool
    key: File | None
    roster: File | None
    epsilon_limit: float | None
    delta_limit: float
    ledger: File | None


class SiteKeywords(PolicyKeywords, DataKeywords, total=False):
    strategies: str | Sequence[str]
    params: str
    alpha: float
    hops: int
    gamma: float


class SummarizeKeywords(PolicyKeywords, DataKeywords, SummaryKeywords, total=False):
    site: str | None


class AggregateKeywords(ShrinkageKeywords, total=False):
    quorum: int | None


class AdaptKeywords(ReadoutKeywords, DataKeywords, total=False):
    site: str | None


class PredictKeywords(AdaptKeywords, total=False):
    probabilities: bool
    rank: str | None
    top: int | None
    reasons: int


class SpearKeywords(MethodKeywords, total=False):
    min_nodes: int
    quorum: int | None


class SimulateKeywords(MethodKeywords, DataKeywords, total=False):
    sites: int
    partition: File | None
    beta: float
    unseen: bool
    train_share: float | None
    seed: int
    preset: Literal["paper"] | None
    compare: bool
    engine: Literal["local", "flower"]
    out: File | None
    quorum: int | None
    deadline: float
    attack: str | Sequence[Literal["flip", "random", "inflate"]]
    attackers: int
    edge_noise: float
    feature_noise: float
    budget: int | str | None
    llm: File | None
    llm_model: str | None
    explanations: File | None
    encoder: File | None
    about: str | None
