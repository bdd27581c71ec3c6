"""The limiter against several kinds of limit, on a simulated clock."""

import asyncio
import random
import selectors
from collections import deque

import pytest

from listbias.harness.running.limiter import PATIENCE, Limiter


class Jumping(selectors.SelectSelector):
    now = 0.4

    def select(self, timeout=None):
        self.now += max(timeout, 1e-6)
        return []


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(Jumping())

    def time(self):
        return self._selector.now


def bucket(rate, size):
    level, last = size, 0

    def admit(now):
        nonlocal level, last
        level, last = min(size, level + (now - last) * rate), now
        level -= (allowed := level >= 1)
        return allowed, int(level), (size - level) / rate

    return admit


def window(rate, sliding):
    recent = deque()

    def admit(now):
        while recent and recent[0] < (now - 1 if sliding else int(now)):
            recent.popleft()
        if allowed := len(recent) < rate:
            recent.append(now)
        return allowed, rate - len(recent), (recent[0] if sliding else int(now)) + 1 - now

    return admit


KINDS = {
    "deep bucket": lambda: bucket(100, 100),
    "shallow bucket": lambda: bucket(100, 10),
    "fixed window": lambda: window(100, sliding=False),
    "sliding window": lambda: window(100, sliding=True),
}


def simulate(admit, stated=None, calls=3500, noise=0.0, latency=0.3, trip=0.01, passed=None):
    """Calls a second, and the share of requests refused. `passed` gets the times of the rest."""
    rng, refused = random.Random(0), 0

    async def work(limiter, turns):
        nonlocal refused
        for _ in turns:
            while True:
                sent, charged = await limiter.acquire(50)
                await asyncio.sleep(rng.uniform(trip / 2, trip))
                allowed, remaining, reset = admit(asyncio.get_running_loop().time())
                if allowed and rng.random() >= noise:
                    break
                refused += 1
                limiter.refused(sent, 1)
                limiter.release()
                await asyncio.sleep(rng.uniform(1.1, 1.25))
            if passed is not None:
                passed.append(sent)
            await asyncio.sleep(latency)
            limiter.release()
            values = {"limit": stated, "remaining": remaining, "reset": f"{reset * 1000:.0f}ms"}
            headers = {f"x-ratelimit-{name}-requests": str(v) for name, v in values.items()}
            limiter.answered(sent, charged, headers if stated else {}, (40, 10))

    async def main():
        limiter, turns, loop = Limiter(256), iter(range(calls)), asyncio.get_running_loop()
        start = loop.time()
        await asyncio.gather(*(work(limiter, turns) for _ in range(256)))
        return calls / (loop.time() - start), refused / (calls + refused)

    return on_simulated_clock(main)


def on_simulated_clock(main):
    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        return runner.run(main())


@pytest.mark.parametrize("kind", KINDS)
def test_a_stated_limit_is_held(kind):
    rate, refused = simulate(KINDS[kind](), 6000)
    assert rate >= 94 and refused < 0.02


@pytest.mark.parametrize("kind", ["deep bucket", "fixed window", "sliding window"])
def test_a_limit_stated_for_a_second_is_not_taken_for_a_minutes(kind):
    rate, refused = simulate(KINDS[kind](), 100)
    assert rate >= 90 and refused < 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_a_secret_limit_is_found(kind):
    rate, refused = simulate(KINDS[kind]())
    assert rate >= (95 if kind == "deep bucket" else 85) and refused < 0.02


def test_a_very_low_secret_limit_is_found():
    rate, refused = simulate(bucket(0.5, 3), calls=300)
    assert rate >= 0.47 and refused < 0.16


@pytest.mark.parametrize(("start", "share"), [(0, 1), (10, 1), (10, 0.9)])
def test_full_pace_returns_within_30_seconds_of_a_minute_of_refusals(start, share):
    limit, rng, passed, end = bucket(40, 40), random.Random(1), [], start + 60

    def admit(now):
        return (False, 0, 0) if start <= now < end and rng.random() < share else limit(now)

    simulate(admit, calls=2200, passed=passed)
    assert sum(end + 25 <= time < end + 30 for time in passed) >= 0.95 * 5 * 40


@pytest.mark.parametrize(
    ("rpm", "wait", "every", "stops_at"),
    [(None, 0, 5, 125), (None, 300, 300, 600), (0.25, 0, 240, 480)],
)
def test_patience_runs_out_later_where_a_wait_or_a_limit_explains_refusals(
    rpm, wait, every, stops_at
):
    async def main():
        limiter, waited = Limiter(4, rpm), 0
        while limiter.refused(0, wait) <= PATIENCE + 1:
            await asyncio.sleep(every)
            waited += every
        return waited

    assert on_simulated_clock(main) == stops_at


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.25])
def test_random_refusals_do_not_choke_the_pace(noise):
    assert simulate(bucket(1e6, 1e6), noise=noise, calls=2000)[0] > 50
