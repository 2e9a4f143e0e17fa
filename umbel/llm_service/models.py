"""Find and load pretrained models, for the encoder and the embedded LLM alike."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from umbel.errors import SettingsError, needs_extra

log = logging.getLogger(__name__)

FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]  # No pickles and no code.


@dataclass(frozen=True)
class Pretrained:
    """A model on disk."""

    folder: Path
    identity: str  # Its name and a hash of its weights, so that a retrained model is another model.
    repository: str | None  # On the Hub, unless the user gave a folder.

    def fetch(self, file: str) -> None:
        """Download a file from a subfolder, which `pretrained` leaves out, if it is missing and can be had."""
        if self.repository and not (self.folder / file).exists():
            from huggingface_hub import hf_hub_download

            with suppress(OSError, ValueError):
                hf_hub_download(self.repository, file, revision=self.folder.name)

    def load(self, auto_class: str, device: str) -> tuple[Any, Any]:
        """The tokenizer, and the model as one of transformers' Auto classes."""
        with needs_extra("text"):
            import torch
            import transformers

        transformers.logging.disable_progress_bar()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.folder)
            model = getattr(transformers, auto_class).from_pretrained(
                self.folder, dtype=torch.bfloat16 if has_bfloat16(device) else torch.float32
            )
        except (OSError, ValueError) as error:
            raise SettingsError(f"Cannot load {self.folder} with {auto_class}: {error}") from error
        return tokenizer, model.to(device).eval()


def pretrained(name: str) -> Pretrained:
    """A folder, or a model of the Hugging Face Hub, which is contacted only if the model is not on disk."""
    folder = Path(name).expanduser()
    if repository := None if folder.is_dir() else name:
        folder = _snapshot(name)
    weights = sorted(folder.glob("model*.safetensors"))
    if not weights:
        raise SettingsError(f"{name} has no model.safetensors. umbel loads weights in no other format.")
    digest = hashlib.sha256()
    for path in weights:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return Pretrained(folder, f"{Path(name).resolve().name}@{digest.hexdigest()[:12]}", repository)


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    import torch

    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def _snapshot(name: str) -> Path:
    with needs_extra("text"):
        from huggingface_hub import snapshot_download

    def fetch(*, offline: bool) -> Path:
        return Path(
            snapshot_download(name, allow_patterns=FILES, ignore_patterns="*/*", local_files_only=offline)
        )

    with suppress(OSError, ValueError):
        if any((folder := fetch(offline=True)).glob("model*.safetensors")):
            return folder
    log.info("Downloading %s. This happens once.", name)
    try:
        return fetch(offline=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"{name} is no folder, and no model that could be downloaded: {error}") from error
