"""What calls cost, and a budget that counts those in flight."""

import math
from pathlib import Path

import anyio
import polars as pl

from listbias.errors import InputError
from listbias.harness.models import Model, Price, is_loopback
from listbias.runs import folder

CACHE_WRITE = 1.25  # times the price of input, at both OpenAI and Anthropic


class OverBudget(Exception):
    pass


def price_of(model: Model, batch: bool = False) -> Price | None:
    price = _list_price(model)
    return Price(input=price.input / 2, output=price.output / 2) if price and batch else price


def _list_price(model: Model) -> Price | None:
    """The user's price, else nothing on this machine, else genai-prices' bundled table."""
    if model.price:
        return model.price
    if not model.hosted:  # another's server is at another's price
        here = not model.provider.key_env and (not model.address or is_loopback(model.address))
        return Price(input=0, output=0) if here and not model.provider.metered else None
    from genai_prices import Usage, calc_price

    provider = model.id.partition("/")[0]
    try:  # a thousand tokens stay in the lowest tier, as our prompts do
        quote = calc_price(
            Usage(input_tokens=1000, output_tokens=1000), model.name, provider_id=provider
        )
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
            raise InputError(f"{limit} is no budget. Give US dollars, from 0 up.")
        self.limit, self.spent = limit, 0.0
        self._counted: set[Path] = set()
        self._held = 0.0
        self._turn, self._settled = anyio.Lock(fast_acquire=True), anyio.Event()

    def cover(self, run: Path) -> None:
        """Count, once, what a folder has cost already."""
        if run not in self._counted:
            self._counted.add(run)
            self.spent += folder.scan_calls(run).select(pl.col("cost").sum()).collect().item()

    def allows(self, amount: float) -> bool:
        return self.limit is None or self.spent + self._held + amount <= self.limit

    async def hold(self, worst: float) -> float:
        """Set aside the most that a call can cost, waiting while calls in flight may leave room."""
        if worst and (self._turn.locked() or not self.allows(worst)):
            async with self._turn:
                while not self.allows(worst):
                    if self._held < 1e-9:  # only rounding is left
                        raise OverBudget(
                            f"The budget of ${self.limit:g} is reached, with ${self.spent:.4f} "
                            "spent. Raise --budget to go on."
                        )
                    self._settled = anyio.Event()
                    await self._settled.wait()
        self.commit(worst)
        return worst

    def commit(self, worst: float) -> None:
        self._held += worst

    def release(self, worst: float) -> None:
        self._held -= worst
        self._settled.set()
