"""The soft prompts that `train` leaves in a folder, as two peft adapters."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from listbias.errors import InputError
from listbias.harness.providers.faults import Fatal
from listbias.harness.providers.local import fingerprints
from listbias.harness.providers.local.fingerprints import ADAPTER_FILE, ADAPTERS, SUMMARY


@dataclass(frozen=True)
class SoftPrompts:
    rows: Any  # the task prompt's embeddings, then the bias prompt's
    strength: float | None = None  # None until `train` has chosen it

    def tokens(self, adapter: str) -> list[int]:
        size = len(self.rows) // len(ADAPTERS)
        first = ADAPTERS.index(adapter) * size - len(self.rows)
        return list(range(first, first + size))

    def mix(self, strength: float | None) -> list[tuple[list[int], float]]:
        """Each prompt that an item is scored under, with that score's weight."""
        strength = self.strength if strength is None else strength
        if strength is None:
            raise Fatal(
                "The soft prompts have no strength yet, as their training did not end. "
                "Run the same `listbias train` again."
            )
        task = self.tokens("task"), 1.0
        return [task, (self.tokens("bias"), -strength)] if strength else [task]


def load(folder: Path, model: str, revision: str | None = None) -> SoftPrompts:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        files = [load_file(folder / name / ADAPTER_FILE) for name in ADAPTERS]
        rows = torch.cat([file["prompt_embeddings"] for file in files])
        base, strength = summary["model"], summary["strength"]
    except (OSError, ValueError, LookupError, SafetensorError):
        raise InputError(
            f"{folder} holds no finished training. Run `listbias train` with that --out."
        ) from None
    if "weights" in summary:
        fits = summary["weights"] == fingerprints.weights_digest(model, revision)
    else:  # an older folder names only the model
        fits = base == f"hf/{model}"
    if not fits:
        if commit := summary.get("revision"):
            base += f" at the `revision` {commit}"
        raise InputError(
            f"The prompts in {folder} were trained on other weights than hf/{model} has now. "
            f"Use the weights that they were trained on ({base}), or run `listbias train` with "
            "another --out."
        )
    return SoftPrompts(rows, strength)
