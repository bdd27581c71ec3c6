"""Keep the keys and values of prompts' beginnings from one batch for the next."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

_MAX_BYTES, _MAX_TOKENS = 2**30, 2**14
Layers = dict[int, list[Any]]  # each layer's keys and values, with the tokens in dimension 2


class PrefixCache:
    """A tree of tokens that drops its least recently used leaves when it is full.

    It serves one model, under one set of soft prompts, in one thread at a time.
    """

    def __init__(self) -> None:
        self._slots: OrderedDict[tuple[int, int], int] = OrderedDict()  # by parent's slot and token
        self._layers: Layers = {}
        self._capacity = 0

    def find(self, tokens: Sequence[int]) -> Iterator[int]:
        """The slots of as many of the first tokens as are held."""
        slot = -1
        for token in tokens:
            if (slot := self._slots.get((slot, token), -1)) < 0:
                return
            yield slot

    def load(self, slots: list[int]) -> Layers:
        return {
            layer: [select_tokens(tensor, slots) for tensor in tensors]
            for layer, tensors in self._layers.items()
        }

    def save(self, texts: dict[tuple[int, ...], list[int]], layers: Layers) -> None:
        """Hold the texts, each given with the places of its tokens in `layers`."""
        if not self._layers:
            self._allocate(layers)
        sources: dict[int, int] = {}  # by slot
        for text, places in texts.items():
            text = text[: self._capacity]
            held = list(self.find(text))
            self._mark_used(text, held)
            for depth in range(len(held), len(text)):
                full = len(self._slots) == self._capacity
                slot = self._slots.popitem(last=False)[1] if full else len(self._slots)
                self._slots[held[-1] if held else -1, text[depth]] = slot
                sources[slot] = places[depth]
                held.append(slot)
            self._mark_used(text, held)
        slots, places = list(sources), list(sources.values())
        for layer, tensors in self._layers.items():
            for tensor, source in zip(tensors, layers[layer], strict=True):
                index = torch.tensor(slots, dtype=torch.long, device=tensor.device)
                tensor.index_copy_(2, index, select_tokens(source, places))

    def _mark_used(self, text: Sequence[int], slots: list[int]) -> None:
        """From the leaf up, so that no token is dropped before those that follow it."""
        for key in reversed(list(zip([-1, *slots], text[: len(slots)], strict=False))):
            self._slots.move_to_end(key)

    def _allocate(self, layers: Layers) -> None:
        token_bytes = sum(one[:, :, 0].nbytes for tensors in layers.values() for one in tensors)
        self._capacity = min(_MAX_TOKENS, _MAX_BYTES // token_bytes)
        self._layers = {
            layer: [one.new_empty(*one.shape[:2], self._capacity, one.shape[3]) for one in tensors]
            for layer, tensors in layers.items()
        }


def select_tokens(tensor: Any, places: Any) -> Any:
    return tensor.index_select(2, torch.as_tensor(places, dtype=torch.long, device=tensor.device))
