"""The base of every group of settings, shared by Python, the command line and `flwr run`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from umbel.errors import SettingsError


class Options(BaseModel):
    """Frozen, checked settings. A field's `description` is its help text on the command line."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Build the settings, or name everything that is wrong with them."""
        try:
            return cls(**given)
        except ValidationError as error:
            raise SettingsError("\n".join(map(cls._describe, error.errors()))) from None

    @classmethod
    def split(cls, given: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """Take the options that belong to this group, and hand back the rest."""
        own = {name: value for name, value in given.items() if name in cls.model_fields}
        return cls.parse(own), {name: value for name, value in given.items() if name not in own}

    @classmethod
    def _describe(cls, problem: Mapping[str, Any]) -> str:
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return message
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            near = get_close_matches(name, cls.model_fields, n=1)
            return f"There is no option '{name}'." + (f" Did you mean '{near[0]}'?" if near else "")
        given = "" if problem["type"] == "missing" else f" (got {problem['input']!r})"
        return f"{name.replace('_', '-')}: {message}{given}."
