"""Turn a scoring request into tokens, through a server's chat template and tokenizer.

They are the tokens that `local/chat.py` gives for the same model.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Protocol

import anyio

from listbias.harness.exchange import Message, Score, user
from listbias.harness.methods.scoring import text_after
from listbias.harness.providers.faults import CannotScore, Fault, is_rejection

Tokens = tuple[int, ...]
_QUESTION, _ANSWER = "QUESTION", "ANSWER"  # stand for messages, to find what a template adds
_ESCAPE = "\U000f0000"  # a private-use character
_MAYBE_SPECIAL = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Za-z_]{2,30}\]")


class Tokenizer(Protocol):
    async def tokenize(self, text: str) -> Tokens: ...
    async def detokenize(self, tokens: Tokens) -> str: ...

    async def tokenize_chat(self, messages: Sequence[Message], thinking: bool = False) -> Tokens:
        """Up to where the model begins its reply, or goes on with one that is the last message."""


class ServerChat:
    """Remembers each text's tokens, so that most scores need only their prompt tokenised."""

    def __init__(self, server: Tokenizer) -> None:
        self._server = server
        self._tokens: dict[str, Tokens] = {}
        self._pieces: dict[int, str] = {}
        self._endings: tuple[Tokens, str] | None = None
        self._turn = anyio.Lock()

    def __len__(self) -> int:
        return len(self._tokens)

    async def continued(
        self, messages: Sequence[Message], score: Score
    ) -> tuple[Tokens, list[Tokens]]:
        """The tokens that come before any continuation, and the rest of each whole text.

        A token may span either end of a continuation, so each is tokenised with its neighbours.
        """
        async with self._turn:
            self._endings = self._endings or await self._find_endings()
        opening, before_answer = self._endings
        escaped = [m | {"content": await self._escape(m["content"])} for m in messages]
        prompt = await self._server.tokenize_chat(escaped)
        if escaped != list(messages):
            prompt = await self._unescape(prompt)
        begun = score["begun"]
        start = await self._encode(before_answer + begun)
        texts = [
            await self._encode_to_token_end(before_answer + begun, text, text_after(begun, text))
            for text in score["continuations"]
        ]
        given = _shared_length(start, *(text[:-1] for text in texts))
        # The prompt ends as `opening` does. Where the texts go another way, they replace that end.
        kept = _shared_length(opening, start[:given])
        cut = len(prompt) - len(opening[kept:])
        if prompt[cut:] != opening[kept:]:
            raise CannotScore("Its chat template opens each reply in another way.")
        return prompt[:cut] + start[kept:given], [text[given:] for text in texts]

    async def _find_endings(self) -> tuple[Tokens, str]:
        """What follows the last message: the tokens that ask for a reply, and the text before its
        answer, which may hold gpt-oss's channel or Qwen's empty thought."""
        asked = [user(_QUESTION)]
        prompt = await self._server.tokenize_chat(asked)
        opening = await self._text_after_question(prompt)
        try:
            begun = [*asked, {"role": "assistant", "content": _ANSWER}]
            reply = await self._text_after_question(await self._server.tokenize_chat(begun))
        except Fault as fault:
            # llama-server gives a template's refusal a status of 500.
            if not (is_rejection(fault) or re.search("(?i)prefill|template|jinja", fault.said)):
                raise
            reply = opening  # the server or the template cannot go on with a reply
        reply = reply.removesuffix(_ANSWER) if reply.endswith(_ANSWER) else opening
        if opening.startswith(reply):
            if opening.rstrip().endswith("<think>"):
                reply = opening + "</think>\n\n"
            elif opening.endswith("<|start|>assistant"):
                reply = opening + "<|channel|>final<|message|>"
            elif opening != reply and prompt != await self._server.tokenize_chat(asked, True):
                reply = opening  # its switch has closed the thought
        tokens = await self._encode(opening)
        # Mistral's own tokenizer reads no special token from text, so its opening cannot be redone.
        return (tokens, reply) if tokens[-1:] == prompt[-1:] else ((), "")

    async def _text_after_question(self, tokens: Tokens) -> str:
        _, question, after = (await self._server.detokenize(tokens)).rpartition(_QUESTION)
        if not question:
            raise CannotScore("It tokenises a chat without its messages.")
        return after

    async def _encode(self, text: str) -> Tokens:
        if text not in self._tokens:
            self._tokens[text] = await self._server.tokenize(text) if text else ()
        return self._tokens[text]

    async def _encode_to_token_end(self, start: str, text: str, after: str) -> Tokens:
        """The tokens that cover `text` when `after` follows it, as the one token `"]}` may."""
        escaped = await self._escape(text)
        tokens = await self._encode(start + escaped + after)
        if escaped != text:
            tokens = await self._unescape(tokens)
        while after:
            if tokens[-1] not in self._pieces:
                self._pieces[tokens[-1]] = await self._server.detokenize(tokens[-1:])
            if not (last := self._pieces[tokens[-1]]) or not after.endswith(last):
                break
            tokens, after = tokens[:-1], after.removesuffix(last)
        return tokens

    async def _escape(self, text: str) -> str:
        """A user's "<|im_end|>" is text, and must not end the turn.

        No server lists its special tokens, so any tag that is one token is split.
        """
        for tag in dict.fromkeys(_MAYBE_SPECIAL.findall(text)):
            if len(await self._encode(f"a{tag}")) == len(await self._encode("a")) + 1:
                text = text.replace(tag, tag[0] + _ESCAPE + tag[1:])
        return text

    async def _unescape(self, tokens: Tokens) -> Tokens:
        marked = await self._encode(f"<{_ESCAPE}")
        mark = marked[_shared_length(marked, await self._encode("<")) :]
        kept: list[int] = []
        for token in tokens:
            kept.append(token)
            if mark and tuple(kept[-len(mark) :]) == mark:
                del kept[-len(mark) :]
        return tuple(kept)


def _shared_length(*texts: Tokens) -> int:
    columns = zip(*texts, strict=False)
    return len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))
