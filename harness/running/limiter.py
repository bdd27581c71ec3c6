"""Send as fast as an endpoint allows, without being told how fast that is.

Three things hold a call back: the number in flight, an even pace under each known limit, and,
once the endpoint has refused calls, a pace learned from how many got through.
"""

import math
from collections.abc import Mapping
from contextlib import suppress

import anyio

from listbias.harness.running.paces import AdvertisedPace, LearnedPace, Pace

PATIENCE = 120.0  # seconds of nothing but refusals
_FIRST_WINDOW = 4  # calls, so that a wrong key or model costs a few requests
_SPREAD_ABOVE = 16  # calls in flight, above which they are spread out
_HEADERS = {
    "x-ratelimit-limit-requests": "requests",
    "x-ratelimit-limit-tokens": "reserved",
    "anthropic-ratelimit-requests-limit": "requests",
    "anthropic-ratelimit-input-tokens-limit": "input",
    "anthropic-ratelimit-output-tokens-limit": "output",
    "anthropic-ratelimit-tokens-limit": "tokens",
}


class Limiter:
    def __init__(
        self, ceiling: int, rpm: float | None = None, tpm: float | None = None, warm: bool = False
    ) -> None:
        self._ceiling = ceiling
        self._window, self._in_flight = ceiling if warm else min(_FIRST_WINDOW, ceiling), 0
        self._turn, self._freed = anyio.Lock(fast_acquire=True), anyio.Event()
        # Calls are spread out, or a whole burst would be sent before its first 429 came back.
        self._learned, self._spread = LearnedPace(), Pace("requests")
        self._fastest_reply = 0 if warm else math.inf  # seconds to an answer
        self._stated: dict[str, AdvertisedPace] = {}
        self._paces: list[Pace] = [self._learned, self._spread]
        for resource, limit in (("requests", rpm), ("tokens", tpm)):
            if limit:
                self._paces.append(Pace(resource, limit / 60))
        self._mean_use = {"requests": 1.0} | dict.fromkeys(
            ["tokens", "reserved", "input", "output"], 0.0
        )
        self._answers = 0
        self._paused_until = 0.0
        self._refusals: tuple[float, float] | None = None  # the first and last since an answer
        self._explained_wait = 0.0  # the longest wait that they asked for

    async def acquire(self, guess: int) -> tuple[float, dict[str, float]]:
        """Wait for a turn. `guess` stands for a call's tokens until a reply reports some."""
        async with self._turn:
            while True:
                now = anyio.current_time()
                wait = max(self._paused_until, *(pace.due for pace in self._paces)) - now
                if self._in_flight >= self._window:
                    self._freed = anyio.Event()
                    await self._freed.wait()
                elif wait > 0:
                    await anyio.sleep(min(wait, 1))
                else:
                    break
            self._in_flight += 1
            crowded = self._in_flight > _SPREAD_ABOVE and 0 < self._fastest_reply < math.inf
            self._spread.rate = 1.2 * self._window / self._fastest_reply if crowded else math.inf
            guessed = {} if self._answers else dict.fromkeys(["tokens", "reserved", "input"], guess)
            charged = self._mean_use | guessed
            for pace in self._paces:
                pace.charge(charged[pace.resource], now)
            return now, charged

    def release(self) -> None:
        self._in_flight -= 1
        self._freed.set()

    def answered(
        self,
        sent: float,
        charged: dict[str, float],
        headers: Mapping[str, str],
        tokens: tuple[int, int],
        max_tokens: int = 0,
    ) -> None:
        stated = self._read_limit_headers(headers)
        used: dict[str, float] = {"tokens": sum(tokens), "input": tokens[0], "output": tokens[1]}
        used["reserved"] = self._reserved_tokens(sum(tokens), max_tokens)
        self._answers += 1
        for resource, units in used.items():
            self._mean_use[resource] += (units - self._mean_use[resource]) / min(self._answers, 100)
        for pace in self._paces:
            if pace.resource in used:
                pace.due += (used[pace.resource] - charged[pace.resource]) / pace.rate
        self._window = self._ceiling if stated else min(self._window + 2, self._ceiling)
        self._fastest_reply = min(self._fastest_reply, anyio.current_time() - sent)
        self._refusals = None

    def refused(self, sent: float, wait: float) -> float:
        """Note a 429. Returns how long every call has been refused, beyond any expected wait."""
        now = anyio.current_time()
        if wait <= 2:  # a short wait holds up only the refused call, and a long one every call
            wait = 0
        self._paused_until = max(self._paused_until, now + wait)
        self._learned.refused(sent, now, wait, bool(self._stated))
        if not self._refusals or now - self._refusals[1] > self._explained_wait + PATIENCE / 2:
            self._refusals, self._explained_wait = (
                (now, now),
                0,
            )  # also after a time with nothing sent
        self._refusals = self._refusals[0], now
        turns = [self._mean_use[pace.resource] / pace.rate for pace in self._paces[2:]]
        self._explained_wait = max(self._explained_wait, wait, *turns)
        return now - self._refusals[0] - self._explained_wait

    def timed_out(self) -> None:
        """A server that queues calls answers none in time unless it is sent fewer."""
        self._window = max(self._window * 4 // 5, 1)

    def _reserved_tokens(self, tokens: int, max_tokens: int) -> float:
        """OpenAI counts `max_tokens` against the limit, and others with its headers do not."""
        pace = self._stated.get("x-ratelimit-limit-tokens")
        least = (pace and pace.least_used) or 0
        return max(tokens, min(least, tokens + max_tokens)) if least > 0.9 * max_tokens else tokens

    def _read_limit_headers(self, headers: Mapping[str, str]) -> bool:
        names = headers.keys() & _HEADERS.keys()
        # Beside those two, Anthropic's "tokens" only repeats whichever is tighter.
        if "anthropic-ratelimit-input-tokens-limit" in names:
            names.discard("anthropic-ratelimit-tokens-limit")
        for name in names:
            if name not in self._stated:
                self._stated[name] = AdvertisedPace(_HEADERS[name])
                self._paces.append(self._stated[name])
            with suppress(ValueError):
                self._stated[name].read(name, headers)
        return bool(names)
