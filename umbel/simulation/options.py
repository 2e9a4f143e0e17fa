"""What a simulation takes beyond a run's settings. This module is light, so `--help` is quick."""

from pathlib import Path

from pydantic import Field

from umbel.options import Options
from umbel.settings import PathText, Settings


class AskingOptions(Options):
    budget: int | str | None = Field(
        None,
        description="Run `umbel explain` at each site first, with this many LLM calls, or a share such as 1%.",
    )
    llm: PathText | None = Field(None, description="With --budget: a server's URL, or a model to run here.")
    llm_model: str | None = Field(None, description="The model to ask for, if the server has several.")
    explanations: Path | None = Field(None, description="With --budget: a .jsonl of stored answers.")
    encoder: PathText | None = Field(None, description="With --budget: the text encoder's name or folder.")
    about: str | None = Field(None, description="With --budget: a sentence for the prompt.")


class SimulateOptions(AskingOptions, Settings):
    """Everything that `umbel.simulate` takes."""
