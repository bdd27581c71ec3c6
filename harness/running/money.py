"""What calls cost, and a budget that counts those in flight."""

import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import anyio

from listbias.errors import InputError
from listbias.harness.design.models import Model, Price, is_loopback
from listbias.harness.exchange import Tier, tier_in
from listbias.runs import status, store

CACHE_WRITE = 1.25  # times the price of input, at both OpenAI and Anthropic
_DEAR_TIERS: list[Tier] = [
    *((("service_tier", name),) for name in ("priority", "fast", "ultrafast")),
    (("speed", "fast"),),
]


class OverBudget(Exception):
    pass


def price_of(model: Model, batch: bool = False) -> Price | None:
    price = _list_price(model)
    return Price(input=price.input / 2, output=price.output / 2) if price and batch else price


def _list_price(model: Model) -> Price | None:
    """The user's price if given, zero for a local model, or else genai-prices' table."""
    if model.price:
        return model.price
    if not model.hosted:  # the provider's prices do not apply to another server
        local = not model.provider.key_env and (not model.address or is_loopback(model.address))
        return Price(input=0, output=0) if local and not model.provider.metered else None
    return _look_up_price(model.price_id, tier_in(model.params))


def at_tier(model: Model, price: Price, tier: Tier) -> Price:
    """The price of a call that was served at this tier. A user's own price holds at any."""
    if model.price or not (tier and model.hosted):
        return price
    asked, served = (_look_up_price(model.price_id, t) for t in (tier_in(model.params), tier))
    if not (asked and served and asked.input and asked.output):
        return price
    return Price(
        input=price.input * served.input / asked.input,
        output=price.output * served.output / asked.output,
    )


def at_dearest_tier(model: Model, price: Price) -> Price:
    """An account's settings can choose the tier, and only a reply shows that."""
    prices = [price, *(at_tier(model, price, tier) for tier in _DEAR_TIERS)]
    return max(prices, key=lambda one: one.output)


@lru_cache(256)
def _look_up_price(model_id: str, tier: Tier) -> Price | None:
    from genai_prices import Usage, calc_price

    provider, _, name = model_id.partition("/")
    usage = Usage(input_tokens=1000, output_tokens=1000)  # below any surcharge for long prompts
    try:
        quote = calc_price(usage, name, provider_id=provider, price_context=dict(tier))
    except LookupError:
        return None
    return Price(input=float(quote.input_price) * 1000, output=float(quote.output_price) * 1000)


def cost(price: Price, input_tokens: float, output_tokens: float, written: float = 0) -> float:
    """`written` are those of the input tokens that went into a cache."""
    input_tokens += (CACHE_WRITE - 1) * written
    return (price.input * input_tokens + price.output * output_tokens) / 1e6


class Budget:
    def __init__(self, limit: float | None) -> None:
        if limit is not None and not 0 <= limit < math.inf:
            raise InputError(f"{limit} is not a budget. Give US dollars, from 0 up.")
        self.limit, self.spent = limit, 0.0
        self._counted: set[Path] = set()
        self._held = 0.0
        self._turn, self._settled = anyio.Lock(fast_acquire=True), anyio.Event()

    def count_spent_in(self, run: Path) -> None:
        """Count, once, what a folder has cost already."""
        if run not in self._counted:
            self._counted.add(run)
            for calls in (status.calls_so_far(run, ["cost"]), store.Store(run).unsaved_calls()):
                self.spent += float(calls["cost"].sum())

    def allows(self, amount: float) -> bool:
        return self.limit is None or self.spent + self._held + amount <= self.limit

    async def hold(self, max_cost: Callable[[], float]) -> float:
        """Set aside the most that a call can cost, waiting while calls in flight may leave room.

        Their replies may show that it can cost more or less, so `max_cost` is asked again.
        """
        if (amount := max_cost()) and (self._turn.locked() or not self.allows(amount)):
            async with self._turn:
                while not self.allows(amount := max_cost()):
                    if self._held < 1e-9:  # only rounding is left
                        raise OverBudget(
                            f"The budget of ${self.limit:g} is reached, with ${self.spent:.4f} "
                            f"spent, as the next call may cost ${amount:.4f}. A call that got no "
                            "reply counts at its highest cost. Raise --budget to go on."
                        )
                    self._settled = anyio.Event()
                    await self._settled.wait()
        self.commit(amount)
        return amount

    def commit(self, max_cost: float) -> None:
        self._held += max_cost

    def release(self, max_cost: float) -> None:
        self._held -= max_cost
        self._settled.set()
