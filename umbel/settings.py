"""The settings of a run. Python, the command line and `flwr run` use the same names and defaults."""

from collections.abc import Iterable
from os import PathLike, fspath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from umbel.datasets.options import DataOptions
from umbel.graph.classes import class_key
from umbel.options import Options
from umbel.plugins import spec_of

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"partition": "dirichlet", "readout": "cosine", "min_class_count": 1, "as_stored": True}
}


def _listed(value: Any) -> Any:
    """Flower's run config has no lists, so a list may come as text with commas."""
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, Iterable):
        return value
    return tuple(text for item in items if (text := str(item).strip()))


def _distinct(classes: tuple[str, ...]) -> tuple[str, ...]:
    if len({class_key(name) for name in classes}) < len(classes):
        raise ValueError("a class is listed twice, perhaps in another case or spacing")
    return tuple(sorted(classes, key=class_key))


PathText = Annotated[
    str, BeforeValidator(lambda value: fspath(value) if isinstance(value, PathLike) else value)
]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class StrategyOptions(Options):
    strategy: Annotated[str, BeforeValidator(spec_of)] = Field(
        "spear",
        description="spear, pooled, ridge, robust; the trained baselines fedavg, fedprox, fedproto, fedgta "
        "and gcn; or a plug-in: module:Class, a file, an entry point.",
    )
    params: str = Field("", description="A plug-in's own settings, as in 'rounds=20, rate=0.01'.")


class ShrinkageOptions(StrategyOptions):
    gamma: float = Field(0.5, ge=0, description="How quickly shrinkage fades as a site's count grows.")


class SummaryOptions(ShrinkageOptions):
    alpha: float = Field(0.15, ge=0, le=1, description="The weight of neighbours in smoothing.")
    hops: int = Field(2, ge=0, le=100, description="The number of smoothing steps, T.")
    min_class_count: int = Field(3, ge=1, description="A site withholds a class with fewer labelled nodes.")
    classes: Annotated[Names, AfterValidator(_distinct)] = Field(
        (), description="The public list of classes, separated by commas. Noise and masks need it."
    )
    epsilon: float | None = Field(
        None, ge=0.01, le=1000, description="Add noise for this node-level privacy."
    )
    delta: float = Field(1e-5, ge=1e-12, le=0.01, description="The δ that goes with --epsilon.")
    round: str = Field("", description="A name for this masked exchange, never used before.")


class ReadoutOptions(StrategyOptions):
    readout: Literal["adaptive", "cosine"] = Field(
        "adaptive", description="How nodes are labelled from the model. cosine is the paper's rule."
    )


class Method(SummaryOptions, ReadoutOptions):
    """Everything that a rule can depend on. In a Flower run, the server sends it to each site."""

    masked: bool = Field(False, description="Mask the uploads, so that the server learns only their sum.")

    @property
    def takes_census(self) -> bool:
        """Whether sites first add up their counts, where there is a trip for it. Noise rules exact ones out."""
        return self.masked and not self.epsilon

    @property
    def noisy_classes(self) -> tuple[str, ...]:
        """The public classes of a run with noise, for which data must be read with no inference."""
        return self.classes if self.epsilon else ()

    @property
    def upload_hops(self) -> int:
        """Under differential privacy no edge touches the upload, and smoothing is left to the readout."""
        return 0 if self.epsilon else self.hops


class Settings(Method, DataOptions):
    """A whole run, simulated or deployed."""

    data: PathText = Field("synthetic", description="A benchmark's name, a .npz file, or a folder of tables.")
    sites: int = Field(10, ge=1, le=100_000, description="The number of sites.")
    partition: PathText | None = Field(
        None,
        description="louvain, metis, random, dirichlet, column, or a file with id and site. "
        "By default, the graph's site column if it has one, and otherwise louvain.",
    )
    beta: float = Field(0.05, gt=0, description="The Dirichlet concentration. Smaller is more skewed.")
    unseen: bool = Field(False, description="Keep validation and test nodes off the sites.")
    train_share: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="The share of labels to train on, if the graph has no split.  [default: 0.2]",
    )
    seed: int = Field(42, ge=0, description="Seeds the partition, and the split if the graph has none.")
    preset: Literal["paper"] | None = Field(
        None, description="The paper's protocol. Other options override it."
    )
    compare: bool = Field(True, description="Also score the paper's SPEAR, and each site alone.")
    engine: Literal["local", "flower"] = Field("local", description="In this process, or on Flower and Ray.")
    out: PathText | None = Field(None, description="The folder for the predictions, model and result.")
    quorum: int | None = Field(
        None,
        ge=1,
        description="The fewest sites that may make a model: by default most, or if deployed, all.",
    )
    deadline: float = Field(600, gt=0, description="Seconds for which Flower waits for the sites' replies.")
    members: Names = Field((), description="A deployment's sites, as name=node-id pairs.")
    attack: Annotated[tuple[Literal["flip", "random", "inflate"], ...], BeforeValidator(_listed)] = Field(
        (), description="How dishonest sites lie: any of flip, random and inflate, separated by commas."
    )
    attackers: int = Field(3, ge=0, description="How many sites take part in --attack.")
    edge_noise: float = Field(
        0, ge=0, le=1, description="The share of each site's edges to rewire at random."
    )
    feature_noise: float = Field(
        0, ge=0, le=1, description="The share of each site's feature cells to erase."
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {**PRESETS.get(str(given.get("preset")), {}), **given}

    @property
    def method(self) -> Method:
        return Method.parse({name: getattr(self, name) for name in Method.model_fields})
