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


class Context:
    def __init__(self) -> None:
        self._whole = 0  # the words of the longest prompt that is known to arrive whole
        self._turn = anyio.Lock()

    def doubts(self, request: Request, body: str, reply: Reply) -> bool:
        counted = reply.input_tokens or 0
        # A cut prompt fills the context, or half of it, and context lengths are round numbers.
        round_ = counted > 490 and min((counted + 1) % 512, (counted + 1) % 500) <= 4
        if counted < _SHORTEST or not (round_ or len(body) > 5 * counted):
            return False
        words = _words(request)
        return words > self._whole and (round_ or words > counted)

    async def confirm(
        self, request: Request, reply: Reply, ask: Callable[[Request], Awaitable[Reply]]
    ) -> None:
        """Raises `Fatal` if the prompt was cut."""
        async with self._turn:
            if (words := _words(request)) <= self._whole:
                return
            *earlier, last = request.messages
            padded = last | {"content": "ok " * _PADDING + "\n\n" + last["content"]}
            longer = await ask(replace(request, messages=[*earlier, padded]))
            counted = reply.input_tokens or 0
            if longer.input_tokens and longer.input_tokens < counted + _PADDING / 2:
                raise Fatal(
                    f"The server read only {counted:,} tokens of a prompt of {words:,} words, and "
                    f"no more of a longer one: it cuts prompts, which hides items. {LONGER_CONTEXT}"
                )
            self._whole = words


def _words(request: Request) -> int:
    texts = [message["content"] for message in request.messages]
    texts += [f"{tool.name} {tool.description} {tool.parameters}" for tool in request.tools]
    return sum(len(_WORD.findall(text)) for text in texts)
