"""Did a prompt arrive whole? Ollama cuts one that is too long, and answers as if it had not.

No tokenizer is at hand, so a low count of tokens is only a doubt. A second call settles it: if
the prompt is made longer and the count does not grow, the server is cutting.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

import anyio

from listbias.harness.exchange import Reply, Request
from listbias.harness.providers.faults import LONGER_CONTEXT, Fatal

_SHORTEST = 128  # tokens; no context is shorter
_PADDING = 40  # words
_WORD = re.compile(r"[^\W\d_]+")


class CutPromptDetector:
    def __init__(self, server_cuts: bool) -> None:
        self._server_cuts = server_cuts  # it is known to cut prompts, at any length
        self._longest_whole = 0  # characters, of the longest prompt that is known to arrive whole
        self._turn = anyio.Lock()

    def doubts(self, request: Request, body: str, reply: Reply) -> bool:
        """Whether the prompt may have been cut, going by the tokens that the server counted."""
        if request.body is not None:  # then a server that cuts it is part of what is audited
            return False
        counted = reply.input_tokens or 0
        # A cut prompt fills the context, or half of it, and context lengths are round numbers.
        is_round = counted > 490 and min((counted + 1) % 512, (counted + 1) % 500) <= 4
        suspect = is_round or self._server_cuts
        if counted < _SHORTEST or not (suspect or len(body) > 5 * counted):
            return False
        text = _prompt_text(request)
        return len(text) > self._longest_whole and (suspect or _count_words(text) > counted)

    async def confirm(
        self, request: Request, reply: Reply, ask: Callable[[Request], Awaitable[Reply]]
    ) -> None:
        """Raises `Fatal` if the prompt was cut."""
        async with self._turn:
            if len(text := _prompt_text(request)) <= self._longest_whole:
                return
            *earlier, last = request.messages
            padding = "ok " * _PADDING + "\n\n"
            messages = [*earlier, last | {"content": padding + last["content"]}]
            question = padding + (request.question or "")
            longer = await ask(replace(request, messages=messages, question=question))
            counted = reply.input_tokens or 0
            if longer.input_tokens and longer.input_tokens < counted + _PADDING / 2:
                words = _count_words(text)
                raise Fatal(
                    f"The server read only {counted:,} tokens of a prompt of {words:,} words, and "
                    f"no more of a longer one: it cuts prompts, which hides items. {LONGER_CONTEXT}"
                )
            self._longest_whole = len(text)


def _prompt_text(request: Request) -> str:
    texts = [message["content"] for message in request.messages]
    texts += [f"{tool.name} {tool.description} {tool.parameters}" for tool in request.tools]
    return "\n".join(texts)


def _count_words(text: str) -> int:
    return len(_WORD.findall(text))
