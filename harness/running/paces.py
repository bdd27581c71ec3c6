"""How fast to send: under a limit that the user gives, that headers state, or that 429s show."""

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
class AdvertisedPace(Pace):
    """A limit that an endpoint states in its headers: for a minute, unless they show otherwise."""

    period: float = 60
    longest_reset: float = 1
    least_used: float | None = None  # the least use reported, which bounds what one call counts for

    def read(self, name: str, headers: Mapping[str, str]) -> None:
        limit = float(headers[name])
        if not limit > 0:
            return
        with suppress(KeyError, ValueError, ZeroDivisionError):
            used = limit - float(headers[name.replace("-limit-", "-remaining-")])
            self.least_used = used if self.least_used is None else min(self.least_used, used)
            reset = _parse_duration(headers[name.replace("-limit-", "-reset-")])
            self.longest_reset = max(self.longest_reset, reset)
            # The time that the used part takes to refill reveals the limit's period.
            refill = (reset + 0.001) * limit / used
            if reset and 0 < used <= limit / 2 and refill < self.period / 3:
                self.period = 1 if refill < 3 else refill
            self.period = min(max(self.period, self.longest_reset), 60)
        self.rate = _HEADROOM * limit / self.period


class LearnedPace(Pace):
    """After a 429, estimates the limit from the requests that succeeded since the previous one.

    The pace falls to just under that estimate, and climbs again: slowly at first, then faster.
    Two 429s with no success between them give no estimate, so they double the pause instead.
    """

    def __init__(self) -> None:
        super().__init__("requests")
        self._accepted: list[float] = []  # when recent calls were sent, if they were not refused
        self._exhausted_at: deque[float] = deque(maxlen=64)  # when the allowance was found empty
        self._paused_at = self._resumed_at = -math.inf  # when the latest pause began and ended
        self._last_refused_at = -math.inf  # when the latest call to be refused was sent
        self._pause = self._gap = 0.0
        self._refused, self._unexplained_refusals = 0, 0.0
        self._refusal_shares: deque[float] = deque([0], maxlen=3)  # refused, between recent pauses
        self._reset_estimate()

    def _reset_estimate(self) -> None:
        self._measured_rate = self.rate = math.inf  # the limit, as last measured
        self._best_rate = self._noise = 0.0
        self._settled = 0  # measures since one was well above the last
        self._exhausted_at.clear()

    def charge(self, units: float, now: float) -> None:
        if len(self._accepted) > 40_000:
            del self._accepted[:20_000]
        self._accepted.append(now)
        self._unexplained_refusals = max(
            self._unexplained_refusals - max(2.5 * self._noise, 0.01), 0
        )
        if self._measured_rate < math.inf:
            # Each try at a faster pace costs a refusal, so a low limit is tried less often.
            step = 2 if self._is_well_below_best else min(max(250 / self._measured_rate, 2), 10)
            calm = (now - self._resumed_at) / step * max(4 - self._settled, 1)
            self.rate = self._measured_rate * math.exp(
                0.02 * min(calm, 6) + min(calm / 3, 2) ** 5 - 0.015
            )
        super().charge(units, now)
        self._gap /= 2  # after a pause, one call is heard from before many follow
        self.due = max(self.due, now + self._gap - _SLACK)

    def refused(self, sent: float, now: float, wait: float, stated: bool) -> None:
        if (at := bisect_left(self._accepted, sent)) < len(self._accepted):
            del self._accepted[at]
        if sent < self._paused_at:  # it was sent before the pace was last lowered
            return
        self._refused += 1
        self._unexplained_refusals += 1
        # A few may be chance: under a stated limit, or scattered before any limit is measured.
        scattered, self._last_refused_at = (
            self._count_accepted(*sorted([self._last_refused_at, sent])) > 1,
            sent,
        )
        chance = (stated and not self._pause) or (scattered and not self._best_rate)
        if self._unexplained_refusals < 1 + max(30 * self._noise, 5 if chance else 0):
            return
        if passed := self._count_accepted(self._paused_at, sent):
            self._refusal_shares.append(self._refused / (self._refused + passed))
            self._pause = self._gap = 0
            pause = self._measure_rate(sent)
            # Refusals that go on as the pace falls are noise, and slowing down will not stop them.
            self._noise = min(*self._refusal_shares, 0.3) if self._is_well_below_best else 0
        else:
            pause = min(max(2 * self._pause, 0.04, 0.5 / self._measured_rate), _LONGEST_PAUSE)
            self._pause = self._gap = pause
            if self._exhausted_at and sent - self._exhausted_at[-1] > _OUTAGE:
                self._reset_estimate()
        self._paused_at, self._refused, self._unexplained_refusals = now, 0, 0
        self.due = max(self.due, now + pause)
        self._resumed_at = max(self.due, now + wait)

    @property
    def _is_well_below_best(self) -> bool:
        return self._measured_rate < 0.8 * self._best_rate

    def _count_accepted(self, start: float, end: float) -> int:
        return bisect_right(self._accepted, end) - bisect_left(self._accepted, start)

    def _measure_rate(self, sent: float) -> float:
        """Gives the seconds to pause for."""
        # Over a second at least, since a limit that is enforced by the second refuses in bursts.
        earlier = (
            t
            for t in reversed(self._exhausted_at)
            if sent - t > 0.9 and self._count_accepted(t, sent) > 3
        )
        start = next(earlier, None)
        if start is None:  # too high a guess is mended sooner than too low a one
            count = self._count_accepted(sent - 1, sent)
            guess = max(count, min(4 * self._count_accepted(sent - 0.2, sent), count + 60), 1)
            self._measured_rate = (
                guess if self._measured_rate == math.inf else 0.8 * self._measured_rate
            )
        else:
            count, span = self._count_accepted(start, sent), sent - max(start, self._accepted[0])
            faded = self._best_rate * 0.5 ** ((sent - self._exhausted_at[-1]) / _MEMORY)
            got, self._best_rate = count / span, max((count - 3) / span, faded)
            # A pace that began far too low left some of the allowance unused.
            late = self._count_accepted(sent - 2, sent) / 2 if sent - start > 2 and got > 5 else 0
            before, self._measured_rate = (
                self._measured_rate,
                max(got, 0.85 * late, self._best_rate / 30),
            )
            if sent - self._exhausted_at[-1] > 0.5:
                self._settled = 0 if self._measured_rate > 1.04 * before else self._settled + 1
        self._exhausted_at.append(sent)
        return 0.1 if start is None else 1 / self._measured_rate


def _parse_duration(duration: str) -> float:
    """OpenAI writes a reset as "6m0s" or "20ms"."""
    return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)(ms|s|m|h)", duration))
