"""How an encoder's token states become one vector, as its sentence-transformers files say."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from umbel.errors import SettingsError
from umbel.llm_service.models import Pretrained

# From states (B, T, D) and a mask (B, T, 1) that is padded on the right. The length is left to the caller.
POOLS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": lambda states, mask: (states * mask).sum(1),
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.masked_fill(mask == 0, -torch.inf).amax(1),
    "lasttoken": lambda states, mask: states[range(len(states)), mask.sum((1, 2)) - 1],
    "weightedmean": lambda states, mask: (states * mask * mask.cumsum(1)).sum(1),
}
APPLIED = ("Transformer", "Pooling", "Normalize")


@dataclass(frozen=True)
class Pooling:
    mode: str = "mean"
    prompt: str = ""  # Put before every text.

    def __call__(self, states: Tensor, mask: Tensor) -> Tensor:
        return torch.nn.functional.normalize(POOLS[self.mode](states, mask.unsqueeze(-1)))

    @classmethod
    def of(cls, name: str, model: Pretrained) -> Pooling:
        """A model with no such files is no sentence encoder, and the mean suits it."""

        def read(file: str) -> Any:
            return json.loads(path.read_bytes()) if (path := model.folder / file).exists() else {}

        try:
            folders = {module["type"].rpartition(".")[2]: module["path"] for module in read("modules.json")}
            file = f"{folders.get('Pooling', '1_Pooling')}/config.json"
            if "Pooling" in folders:
                model.fetch(file)
            config = read(file)
            prompts = read("config_sentence_transformers.json")
            prompt = prompts.get("prompts", {}).get(prompts.get("default_prompt_name"), "")
            modes = _modes(config)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise SettingsError(
                f"encoder: the files that say how to pool {name} are damaged: {error}"
            ) from None
        if "Pooling" in folders and not config:
            problem = f"lacks its {file}"
        elif others := [kind for kind in folders if kind not in APPLIED]:
            problem = f"needs a {others[0]} module, which umbel does not apply"
        elif len(modes) > 1 or modes[0] not in POOLS:
            problem = f"pools by {' and '.join(modes)}, and umbel takes one of {', '.join(POOLS)}"
        elif prompt and not config.get("include_prompt", True):
            problem = "leaves its prompt out of the pooling, which umbel cannot do"
        else:
            return cls(modes[0], prompt)
        raise SettingsError(
            f"encoder: {name} {problem}. Use another, or embed the texts and pass --encoder none."
        )


def _modes(config: dict[str, Any]) -> list[str]:
    """Older files have a flag for each mode, such as pooling_mode_cls_token."""
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    modes = config.get("pooling_mode") or flags or "mean"
    return [mode.split("_")[0] for mode in ([modes] if isinstance(modes, str) else modes)]
