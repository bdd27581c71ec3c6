"""Send as fast as an endpoint allows, without being told how fast that is.

Three things hold a call back: the number in flight, an even pace under each known limit, and,
once the endpoint has refused calls, a pace learned from how many got through.
"""

import math
import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import anyio

_SLACK = 0.05  # seconds of pace that a late timer may make up
_HEADROOM = 0.995
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_HEADERS = {
    "x-ratelimit-limit-requests": "requests",
    "x-ratelimit-limit-tokens": "tokens",
    "anthropic-ratelimit-requests-limit": "requests",
    "anthropic-ratelimit-input-tokens-limit": "input",
    "anthropic-ratelimit-output-tokens-limit": "output",
    "anthropic-ratelimit-tokens-limit": "tokens",
}


@dataclass
class Pace:
    """Spaces calls evenly, so that `rate` units of one resource are used each second."""

    resource: str
    rate: float = math.inf
    due: float = 0

    def charge(self, units: float, now: float) -> None:
        self.due = max(self.due, now - _SLACK) + units / self.rate


@dataclass
class Advertised(Pace):
    """A limit that an endpoint states in its headers: for a minute, unless they show otherwise."""

    period: float = 60
    longest_reset: float = 1

    def read(self, name: str, headers: Mapping[str, str]) -> None:
        limit = float(headers[name])
        if not limit > 0:
            return
        with suppress(KeyError, ValueError, ZeroDivisionError):
            used = limit - float(headers[name.replace("-limit-", "-remaining-")])
            reset = _seconds(headers[name.replace("-limit-", "-reset-")])
            self.longest_reset = max(self.longest_reset, reset)
            # What is used comes back at a rate that gives the period away.
            refill = (reset + 0.001) * limit / used
            if reset and 0 < used <= limit / 2 and refill < self.period / 3:
                self.period = 1 if refill < 3 else refill
            self.period = min(max(self.period, self.longest_reset), 60)
        self.rate = _HEADROOM * limit / self.period


class Learned(Pace):
    """Falls to just under what got through when calls are refused, and creeps up when none are."""

    def __init__(self) -> None:
        super().__init__("requests")
        self._since = anyio.current_time()
        self._sent = self._refused = self._calm = 0
        self._through: deque[float] = deque()  # when recent calls were sent, if not refused
        self._shares: deque[float] = deque([0], maxlen=3)

    def charge(self, units: float, now: float) -> None:
        if now - self._since > (1 if self._sent >= 50 else 10):
            self._review(now)
        self._sent += 1
        self._through.append(now)
        super().charge(units, now)

    def refused(self, sent: float, now: float) -> None:
        with suppress(ValueError):
            self._through.remove(sent)
        if sent < self._since:  # it went out at a pace that is already reviewed
            return
        self._refused += 1
        if self._refused >= 6 and self._too_many() and now - self._since > 0.25:
            self._review(now)

    def _too_many(self) -> bool:
        # Refusals that came at every recent pace are noise, and slowing down will not stop them.
        noise = min(*self._shares, 0.25)
        return self._refused > min(2 + 2 * noise * self._sent, (0.3 + noise) * self._sent)

    def _review(self, now: float) -> None:
        tried = self._sent / (now - self._since)
        share = self._refused / max(self._sent, 1)
        # At least a second, since a limit that is enforced by the second refuses in bursts.
        span = max(now - self._since, 1)
        while self._through and self._through[0] < now - span:
            self._through.popleft()
        if self._too_many():
            got = max(len(self._through) / span, 0.4 * min(tried, self.rate))
            self._calm = 4 if self.rate == math.inf else 0  # the first estimate is a rough one
            self.rate = max(0.97 * min(got, self.rate * max(1 - share, 0.92)), 1 / 60)
        elif tried > self.rate / 2:
            self.rate *= 1 + 0.0125 * 2 ** min(self._calm, 6)
            self._calm += 1
        self._shares.append(share)
        self._since, self._sent, self._refused = now, 0, 0


class Limiter:
    def __init__(
        self, ceiling: int, rpm: float | None = None, tpm: float | None = None, warm: bool = False
    ) -> None:
        self._ceiling = ceiling
        # A few calls go first, so that a wrong key or model costs a few requests.
        self._window, self._flying = ceiling if warm else min(4, ceiling), 0
        self._turn, self._freed = anyio.Lock(fast_acquire=True), anyio.Event()
        self._learned = Learned()
        self._paces: dict[str, Pace] = {"learned": self._learned}
        for resource, limit in (("requests", rpm), ("tokens", tpm)):
            if limit:
                self._paces[resource] = Pace(resource, limit / 60)
        self._usual = {"requests": 1.0, "tokens": 0.0, "input": 0.0, "output": 0.0}
        self._answers = 0
        self._paused_until = 0.0

    async def acquire(self, guess: int) -> tuple[float, dict[str, float]]:
        """Wait for a turn. `guess` stands for a call's tokens until a reply reports some."""
        async with self._turn:
            while True:
                now = anyio.current_time()
                wait = max(self._paused_until, *(pace.due for pace in self._paces.values())) - now
                if self._flying >= self._window:
                    self._freed = anyio.Event()
                    await self._freed.wait()
                elif wait > 0:
                    await anyio.sleep(min(wait, 1))
                else:
                    break
            self._flying += 1
            charged = self._usual | ({} if self._answers else {"tokens": guess, "input": guess})
            for pace in self._paces.values():
                pace.charge(charged[pace.resource], now)
            return now, charged

    def release(self) -> None:
        self._flying -= 1
        self._freed.set()

    def answered(
        self, charged: dict[str, float], headers: Mapping[str, str], tokens: tuple[int, int]
    ) -> None:
        used = {"tokens": sum(tokens), "input": tokens[0], "output": tokens[1]}
        self._answers += 1
        for resource, units in used.items():
            self._usual[resource] += (units - self._usual[resource]) / min(self._answers, 100)
        for pace in self._paces.values():
            if pace.resource in used:
                pace.due += (used[pace.resource] - charged[pace.resource]) / pace.rate
        stated = self._read(headers)
        self._window = self._ceiling if stated else min(self._window + 2, self._ceiling)

    def refused(self, sent: float, wait: float) -> None:
        now = anyio.current_time()
        if wait > 2:  # a short wait is one call's business; a long one is everyone's
            self._paused_until = max(self._paused_until, now + wait)
        self._learned.refused(sent, now)

    def timed_out(self) -> None:
        """A server that queues calls answers none in time unless it is sent fewer."""
        self._window = max(self._window * 4 // 5, 1)

    def _read(self, headers: Mapping[str, str]) -> bool:
        names = headers.keys() & _HEADERS.keys()
        # Beside those two, Anthropic's "tokens" only repeats whichever is tighter.
        if "anthropic-ratelimit-input-tokens-limit" in names:
            names.discard("anthropic-ratelimit-tokens-limit")
        for name in names:
            pace = self._paces.get(name) or self._paces.setdefault(name, Advertised(_HEADERS[name]))
            with suppress(ValueError):
                pace.read(name, headers)  # type: ignore[attr-defined]
        return bool(names)


def _seconds(duration: str) -> float:
    """OpenAI writes a reset as "6m0s" or "20ms"."""
    return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)(ms|s|m|h)", duration))
