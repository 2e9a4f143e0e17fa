"""The settings of `umbel explain`. This module imports no torch, so `--help` is quick."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Required

from pydantic import Field, field_validator

from umbel.datasets.options import DataKeywords, DataOptions
from umbel.files import File
from umbel.graph.classes import class_key
from umbel.llm_service.options import LlmOptions
from umbel.options import Options
from umbel.settings import PathText

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class MethodOptions(Options):
    budget: int | str = Field(
        description="The most nodes to ask about: a number, a share such as 1%, or all."
    )
    suggest: int = Field(0, ge=0, description="List this many nodes that a person should label next.")
    selector: Any = Field(
        None,
        description="coverage, bosq, blend, random, degree, entropy, or a plug-in: module:Class or a file.  "
        "[default: coverage for classes, bosq for a number]",
    )
    model: Literal["kernel", "boosted", "gcn", "sage", "gat"] | None = Field(
        None,
        description="[default: kernel for classes, gcn with --selector bosq, boosted for relational tables, "
        "sage for a number in a graph]",
    )
    use: Literal["text", "verdict", "both"] | None = Field(
        None,
        description="What to take from an answer: its text as features, its verdict as a weak label, or both.  "
        "[default: both; text with --selector bosq or for a number]",
    )
    classes: tuple[str, ...] = Field(
        (), description="Classes that have no training label, separated by commas and quoted as in CSV."
    )
    target: Literal["classes", "number"] | None = Field(
        None,
        description="What the labels are.  [default: number if some have decimals, or most are distinct]",
    )
    about: str = Field("", description="A sentence for the prompt: what the nodes are, or what to estimate.")
    encoder: PathText = Field(
        DEFAULT_ENCODER,
        description="The text encoder's name or folder, or none to use the graph's features as they are.",
    )
    encoder_tokens: int = Field(256, ge=8, description="How much of each text the encoder reads.")
    hidden: int = Field(64, ge=1, description="The width of a GNN.")
    steps: int = Field(100, ge=1, description="Gradient steps to train a GNN.")
    batch_size: int = Field(512, ge=1, description="Training nodes in each of a GNN's steps.")
    fanout: int | None = Field(
        None, ge=1, description="Neighbours that a GNN samples.  [default: all, or 10 above 100,000 edges]"
    )
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N.")
    seed: int = Field(42, ge=0, lt=2**31, description="Seeds selection, training, and any split.")
    dry_run: bool = Field(False, description="Estimate calls and tokens, and stop.")
    out: Path | None = Field(None, description="The folder for the predictions and the result.")

    def calls_allowed(self, nodes: int) -> int:
        if (budget := str(self.budget)).endswith("%"):
            share = float(budget[:-1]) / 100
            return max(math.floor(round(share * nodes, 6)), int(share > 0))
        return nodes if self.budget == "all" else int(self.budget)

    @field_validator("budget", mode="before")
    @classmethod
    def _budget(cls, value: object) -> str:
        if not re.fullmatch(r"\d+|\d*\.?\d+%|all", str(value)):
            raise ValueError("give a whole number, a share such as 1%, or all")
        return str(value)

    @field_validator("classes", mode="before")
    @classmethod
    def _classes(cls, value: Any) -> list[str]:
        names = next(csv.reader([value], skipinitialspace=True)) if isinstance(value, str) else value
        names = [text for name in names if (text := str(name).strip())]
        if len(set(map(class_key, names))) < len(names):
            raise ValueError("a class is listed twice, perhaps in another case or spacing")
        return names


class RelationalOptions(Options):
    tables: Path | None = Field(None, description="A relational task's folder of CSV or Parquet tables.")
    max_entities: int = Field(
        5000, ge=1, description="Down-sample training and validation to this many a cut-off."
    )


class ExplainOptions(RelationalOptions, DataOptions, LlmOptions, MethodOptions):
    """Everything that `umbel.explain` takes."""


class ExplainKeywords(DataKeywords, total=False):
    """`ExplainOptions`, as an editor and a type checker see them."""

    budget: Required[int | str]
    suggest: int
    selector: Any  # A name, a file, or a subclass of `umbel.bosq.selectors.Selector`, which imports torch.
    model: Literal["kernel", "boosted", "gcn", "sage", "gat"] | None
    use: Literal["text", "verdict", "both"] | None
    classes: str | Sequence[str]
    target: Literal["classes", "number"] | None
    about: str
    encoder: File
    encoder_tokens: int
    hidden: int
    steps: int
    batch_size: int
    fanout: int | None
    device: str
    seed: int
    dry_run: bool
    out: File | None
    llm: File | None
    llm_model: str | None
    explanations: File | None
    concurrency: int
    timeout: float
    retries: int
    answer_tokens: int
    context_tokens: int
    tables: File | None
    max_entities: int
