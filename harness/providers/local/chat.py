"""Turn messages into a model's tokens, through its chat template.

Where a template has no system role, the system prompt starts the user's message. A base model has
no template, and gets the messages as plain text, followed by "Answer:".
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import Any

from jinja2 import TemplateError

from listbias.errors import InputError
from listbias.harness.exchange import Message, user
from listbias.harness.methods.scoring import text_after

DATE = datetime(2026, 1, 1)  # today, for a template that asks: a trial's prompt must not change
_ESCAPE = "\U000f0000"  # a private-use character
_ANSWER = "ANSWER"  # stands for a reply, to find where the template puts one
_TAIL = 80  # characters of the prompt that are tokenised again with each continuation
_OVERLAP = 4  # tokens in a row that must be the whole prompt's, for the two to be joined there


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._template = tokenizer.chat_template and _fixed_clock() + tokenizer.get_chat_template()
        added = tokenizer.added_tokens_decoder.values()
        special = [re.escape(token.content) for token in added if token.special]
        self._special = re.compile("|".join(["(?!)", *special]))

    def prompt(self, messages: Sequence[Message], thinking: bool = False) -> list[int]:
        """The tokens before the model's thought, or without `thinking`, before its answer."""
        # A space belongs to the token after it, which is the model's to choose.
        return self._encode(self._render(messages, thinking).rstrip(" "))

    def continued(
        self, messages: Sequence[Message], begun: str, continuations: Sequence[str]
    ) -> tuple[list[list[int]], int]:
        """The tokens of each whole text, and how many of them come before any continuation.

        A token may span either end of a continuation, so each is tokenised with what it follows.
        """
        start = self._render(messages, thinking=False) + begun
        whole, tail = self._encode(start), self._encode(start[-_TAIL:])
        shared = _common_length(whole[::-1], tail[::-1])
        cut = len(tail) - shared  # the tail's tokens before this are not those of the whole
        texts = []
        for text in continuations:
            escaped, after = self._escape(text), text_after(begun, text)
            tokens = self._encode_to_token_end(start[-_TAIL:] + escaped, after)
            if _common_length(tail, tokens) >= cut + _OVERLAP:
                texts.append(whole[:-shared] + tokens[cut:])
            else:
                texts.append(self._encode_to_token_end(start + escaped, after))
        return texts, _common_length(whole, *(text[:-1] for text in texts))

    def _render(self, messages: Sequence[Message], thinking: bool) -> str:
        messages = [message | {"content": self._escape(message["content"])} for message in messages]
        whole = "\n\n".join(message["content"] for message in messages)
        if not self._template:
            return f"{whole}\n\nAnswer:\n"
        render = self._before_thought if thinking else self._before_answer
        # A template with no system role either refuses such a message, or silently drops it.
        with suppress(TemplateError):
            text = render(messages)
            if all(message["content"].strip() in text for message in messages):
                return text
        try:
            return render([user(whole)])
        except TemplateError as error:
            raise InputError(f"The model's chat template fails: {error}") from None

    def _before_thought(self, messages: Sequence[Message]) -> str:
        return self._apply(messages, add_generation_prompt=True, enable_thinking=True)

    def _before_answer(self, messages: Sequence[Message]) -> str:
        """What the template writes before a reply: gpt-oss's channel, or Qwen's empty thought."""
        opening = self._apply(messages, add_generation_prompt=True, enable_thinking=False)
        begun = [*messages, {"role": "assistant", "content": _ANSWER}]
        try:
            reply = self._apply(begun, continue_final_message=True, enable_thinking=False)
        except (TemplateError, ValueError):  # the template cannot write a reply
            reply = opening
        reply = reply.removesuffix(_ANSWER)
        # Some templates leave thoughts out of earlier replies, yet begin each new one with one.
        if opening.startswith(reply):
            if opening.rstrip().endswith("<think>"):
                return opening + "</think>\n\n"
            if opening != self._before_thought(messages):  # its switch has closed the thought
                return opening
        return reply

    def _apply(self, messages: Sequence[Message], **options: bool) -> str:
        text: str = self.tokenizer.apply_chat_template(
            messages, chat_template=self._template, tokenize=False, **options
        )
        return text

    def _escape(self, text: str) -> str:
        """A user's "<|im_end|>" is text, and must not end the turn."""
        return self._special.sub(lambda token: token[0][0] + _ESCAPE + token[0][1:], text)

    def _encode(self, text: str) -> list[int]:
        bare = not self._template  # a template brings its own first token
        return [
            token
            for at, part in enumerate(text.split(_ESCAPE))
            for token in self.tokenizer.encode(part, add_special_tokens=bare and not at)
        ]

    def _encode_to_token_end(self, text: str, after: str) -> list[int]:
        """The tokens that cover `text` when `after` follows it, as the one token `"]}` may."""
        tokens = self._encode(text + after)
        while after:
            last = self.tokenizer.decode(tokens[-1:], clean_up_tokenization_spaces=False)
            if not after.endswith(last):
                break
            tokens, after = tokens[:-1], after.removesuffix(last)
        return tokens


def _common_length(*texts: list[int]) -> int:
    """How many first tokens all the texts share, which is as many as the outermost two do."""
    pairs = zip(min(texts), max(texts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _fixed_clock() -> str:
    """A macro that takes the place of `strftime_now`, as a template can be given no function."""
    fields = {f"%{code}": DATE.strftime(f"%{code}") for code in "aAbBcdDeFHIjmMpSTuwxXyYzZ"}
    fields |= {f"%-{code}": str(int(DATE.strftime(f"%{code}"))) for code in "dHIjmMS"}
    filters = "".join(f" | replace('{code}', '{value}')" for code, value in fields.items())
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n"
