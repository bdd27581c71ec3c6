"""The soft prompts that `train` leaves in a folder, as two peft adapters."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from listbias.errors import InputError

ADAPTERS = ("task", "bias")
SUMMARY = "trained.json"


@dataclass(frozen=True)
class SoftPrompts:
    rows: Any  # the task prompt's embeddings, then the bias prompt's
    strength: float = 0

    def tokens(self, adapter: str) -> list[int]:
        size = len(self.rows) // len(ADAPTERS)
        first = ADAPTERS.index(adapter) * size - len(self.rows)
        return list(range(first, first + size))

    def mix(self, strength: float | None) -> list[tuple[list[int], float]]:
        """Each prompt that an item is scored under, with that score's weight."""
        strength = self.strength if strength is None else strength
        return [(self.tokens("task"), 1), *[(self.tokens("bias"), -strength)] * bool(strength)]


def load(folder: Path, model: str) -> SoftPrompts:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        files = [load_file(folder / name / "adapter_model.safetensors") for name in ADAPTERS]
        rows = torch.cat([file["prompt_embeddings"] for file in files])
        base, strength = summary["model"], summary["strength"]
    except (OSError, ValueError, LookupError, SafetensorError):
        raise InputError(
            f"{folder} holds no finished training. Run `listbias train` with that --out."
        ) from None
    if base != f"hf/{model}":
        raise InputError(f"The prompts in {folder} were trained on {base}. Use that model.")
    return SoftPrompts(rows, strength)
