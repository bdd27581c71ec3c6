"""Load a model, and turn messages into its tokens."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

import llguidance.hf
import torch
import transformers
from jinja2 import TemplateError

from listbias.errors import InputError
from listbias.harness.exchange import Message, user

_ESCAPE = "\U000f0000"  # a private-use character


@dataclass(frozen=True, eq=False)
class Weights:
    tokenizer: Any
    model: Any

    @cached_property
    def size(self) -> int:
        return int(self.model.get_output_embeddings().weight.shape[0])

    @cached_property
    def vocabulary(self) -> Any:
        return llguidance.hf.from_tokenizer(self.tokenizer, max(self.size, len(self.tokenizer)))

    @cached_property
    def ends(self) -> set[int]:
        ends = self.model.generation_config.eos_token_id
        return {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

    def prompt(self, messages: Sequence[Message], thinking: bool = False) -> list[int]:
        return self._encoded(self._rendered(messages, thinking))

    def continued(
        self, messages: Sequence[Message], begun: str, continuations: Sequence[str]
    ) -> tuple[list[list[int]], int]:
        """The tokens of each whole text, and how many of them come before any continuation.

        A token may span the join, so the texts are not tokenised in parts.
        """
        start = self._rendered(messages, False) + begun
        texts = [self._encoded(start + self._escaped(text)) for text in continuations]
        columns = zip(self._encoded(start), *(text[:-1] for text in texts), strict=False)
        return texts, len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))

    def _rendered(self, messages: Sequence[Message], thinking: bool) -> str:
        messages = [
            message | {"content": self._escaped(message["content"])} for message in messages
        ]
        whole = "\n\n".join(message["content"] for message in messages)
        if not self.tokenizer.chat_template:
            return f"{whole}\n\nAnswer:\n"
        # A template with no system role either refuses such a message, or silently drops it.
        with suppress(TemplateError):
            text = self._templated(messages, thinking)
            if all(message["content"].strip() in text for message in messages):
                return text
        try:
            return self._templated([user(whole)], thinking)
        except TemplateError as error:
            raise InputError(f"The model's chat template fails: {error}") from None

    def _templated(self, messages: Sequence[Message], thinking: bool) -> str:
        text: str = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, enable_thinking=thinking
        )
        # Some templates have no switch, and begin every reply with a thought.
        return text + "</think>\n\n" * (not thinking and text.rstrip().endswith("<think>"))

    @cached_property
    def _special(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        return re.compile("|".join(["(?!)", *(re.escape(t.content) for t in added if t.special)]))

    def _escaped(self, text: str) -> str:
        """A user's "<|im_end|>" is text, and must not end the turn."""
        return self._special.sub(lambda found: found[0][0] + _ESCAPE + found[0][1:], text)

    def _encoded(self, text: str) -> list[int]:
        bare = not self.tokenizer.chat_template  # a template brings its own first token
        return [
            token
            for at, part in enumerate(text.split(_ESCAPE))
            for token in self.tokenizer.encode(part, add_special_tokens=bare and not at)
        ]


@lru_cache(1)  # `select` is called again and again with one model
def load(name: str, dtype: str, revision: str | None) -> Weights:
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, revision=revision
        )
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(
            f"Cannot load hf/{name}: {str(error).splitlines()[0]} "
            "Name a causal language model on the Hugging Face hub, or a folder that holds one."
        ) from None
    cuda, mps = torch.cuda.is_available(), torch.backends.mps.is_available()
    device = "cuda" if cuda else "mps" if mps else "cpu"
    return Weights(tokenizer, model.requires_grad_(False).to(device))
