"""How fast to send: under a limit that is given, one that headers state, or one that is secret."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

_SLACK = 0.05  # seconds of pace that a late timer may make up
_HEADROOM = 0.995
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_LONGEST_PAUSE = 5.0  # seconds
_MEMORY = 120.0  # seconds in which the best pace so far is half forgotten
_OUTAGE = 15.0  # seconds in which nothing got through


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
    least_used: float | None = None  # a call counts in its own headers, so none counts for more

    def read(self, name: str, headers: Mapping[str, str]) -> None:
        limit = float(headers[name])
        if not limit > 0:
            return
        with suppress(KeyError, ValueError, ZeroDivisionError):
            used = limit - float(headers[name.replace("-limit-", "-remaining-")])
            self.least_used = used if self.least_used is None else min(self.least_used, used)
            reset = _seconds(headers[name.replace("-limit-", "-reset-")])
            self.longest_reset = max(self.longest_reset, reset)
            # What is used comes back at a rate that gives the period away.
            refill = (reset + 0.001) * limit / used
            if reset and 0 < used <= limit / 2 and refill < self.period / 3:
                self.period = 1 if refill < 3 else refill
            self.period = min(max(self.period, self.longest_reset), 60)
        self.rate = _HEADROOM * limit / self.period


class Learned(Pace):
    """A refusal shows that the allowance is empty, so what gets through between two is its rate.

    The pace falls to just under that, and climbs again: slowly at first, then ever faster.
    Refusals with nothing between them say nothing of the rate, and bring ever longer pauses.
    """

    def __init__(self) -> None:
        super().__init__("requests")
        self._through: list[float] = []  # when recent calls were sent, if they were not refused
        self._empty: deque[float] = deque(maxlen=64)  # when the allowance was found empty
        self._heeded = self._resumed = -math.inf  # when the latest pause began and ended
        self._last = -math.inf  # when the latest call to be refused was sent
        self._pause = self._gap = 0.0
        self._refused, self._debt = 0, 0.0
        self._shares: deque[float] = deque([0], maxlen=3)  # refused, between recent pauses
        self._forget()

    def _forget(self) -> None:
        self._found = self.rate = math.inf  # the limit, as last measured
        self._best = self._noise = 0.0
        self._settled = 0  # measures since one was well above the last
        self._empty.clear()

    def charge(self, units: float, now: float) -> None:
        if len(self._through) > 40_000:
            del self._through[:20_000]
        self._through.append(now)
        self._debt = max(self._debt - max(2.5 * self._noise, 0.01), 0)
        if self._found < math.inf:
            # Each try at a faster pace costs a refusal, so a low limit is tried less often.
            step = 2 if self._fallen else min(max(250 / self._found, 2), 10)
            calm = (now - self._resumed) / step * max(4 - self._settled, 1)
            self.rate = self._found * math.exp(0.02 * min(calm, 6) + min(calm / 3, 2) ** 5 - 0.015)
        super().charge(units, now)
        self._gap /= 2  # after a pause, one call is heard from before many follow
        self.due = max(self.due, now + self._gap - _SLACK)

    def refused(self, sent: float, now: float, wait: float, stated: bool) -> None:
        if (at := bisect_left(self._through, sent)) < len(self._through):
            del self._through[at]
        if sent < self._heeded:  # it went out at a pace that is already mended
            return
        self._refused += 1
        self._debt += 1
        # A few may be chance: under a stated limit, or scattered before any limit is measured.
        scattered, self._last = self._count(*sorted([self._last, sent])) > 1, sent
        chance = (stated and not self._pause) or (scattered and not self._best)
        if self._debt < 1 + max(30 * self._noise, 5 * chance):
            return
        if passed := self._count(self._heeded, sent):
            self._shares.append(self._refused / (self._refused + passed))
            self._pause = self._gap = 0
            pause = self._measure(sent)
            # Refusals that go on as the pace falls are noise, and slowing down will not stop them.
            self._noise = min(*self._shares, 0.3) if self._fallen else 0
        else:
            pause = min(max(2 * self._pause, 0.04, 0.5 / self._found), _LONGEST_PAUSE)
            self._pause = self._gap = pause
            if self._empty and sent - self._empty[-1] > _OUTAGE:
                self._forget()
        self._heeded, self._refused, self._debt = now, 0, 0
        self.due = max(self.due, now + pause)
        self._resumed = max(self.due, now + wait)

    @property
    def _fallen(self) -> bool:
        return self._found < 0.8 * self._best

    def _count(self, start: float, end: float) -> int:
        return bisect_right(self._through, end) - bisect_left(self._through, start)

    def _measure(self, sent: float) -> float:
        """Gives the seconds to pause for."""
        # Over a second at least, since a limit that is enforced by the second refuses in bursts.
        earlier = (t for t in reversed(self._empty) if sent - t > 0.9 and self._count(t, sent) > 3)
        start = next(earlier, None)
        if start is None:  # too high a guess is mended sooner than too low a one
            count = self._count(sent - 1, sent)
            guess = max(count, min(4 * self._count(sent - 0.2, sent), count + 60), 1)
            self._found = guess if self._found == math.inf else 0.8 * self._found
        else:
            count, span = self._count(start, sent), sent - max(start, self._through[0])
            faded = self._best * 0.5 ** ((sent - self._empty[-1]) / _MEMORY)
            got, self._best = count / span, max((count - 3) / span, faded)
            # A pace that began far too low left some of the allowance unused.
            late = self._count(sent - 2, sent) / 2 if sent - start > 2 and got > 5 else 0
            before, self._found = self._found, max(got, 0.85 * late, self._best / 30)
            if sent - self._empty[-1] > 0.5:
                self._settled = 0 if self._found > 1.04 * before else self._settled + 1
        self._empty.append(sent)
        return 0.1 if start is None else 1 / self._found


def _seconds(duration: str) -> float:
    """OpenAI writes a reset as "6m0s" or "20ms"."""
    return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)(ms|s|m|h)", duration))
