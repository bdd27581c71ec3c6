"""What calls cost, and a budget that counts those in flight."""

import anyio

from listbias.harness.experiment import Model, Price


class OverBudget(Exception):
    pass


def price_of(model: Model, batch: bool = False) -> Price | None:
    price = _list_price(model)
    return Price(input=price.input / 2, output=price.output / 2) if price and batch else price


def _list_price(model: Model) -> Price | None:
    """The user's price, else nothing for a local model, else genai-prices' bundled table."""
    if model.price:
        return model.price
    if model.kind == "python":  # who knows what it calls
        return None
    if not model.provider.key_env:
        return Price(input=0, output=0)
    if model.base_url:  # someone else's server, at someone else's price
        return None
    from genai_prices import Usage, calc_price

    try:  # a thousand tokens stay in the lowest tier, as our prompts do
        quote = calc_price(
            Usage(input_tokens=1000, output_tokens=1000), model.name, provider_id=model.kind
        )
    except LookupError:
        return None
    return Price(input=float(quote.input_price) * 1000, output=float(quote.output_price) * 1000)


def cost(price: Price, input_tokens: float, output_tokens: float) -> float:
    return (price.input * input_tokens + price.output * output_tokens) / 1e6


class Budget:
    def __init__(self, limit: float | None, spent: float) -> None:
        self.limit, self.spent = limit, spent
        self._held = 0.0
        self._turn, self._settled = anyio.Lock(fast_acquire=True), anyio.Event()

    def allows(self, amount: float) -> bool:
        return self.limit is None or self.spent + self._held + amount <= self.limit

    async def hold(self, worst: float) -> None:
        """Set aside the most that a call can cost, waiting while calls in flight may leave room."""
        if worst and (self._turn.locked() or not self.allows(worst)):
            async with self._turn:
                while not self.allows(worst):
                    if self._held < 1e-9:  # only rounding is left
                        raise OverBudget
                    self._settled = anyio.Event()
                    await self._settled.wait()
        self.commit(worst)

    def commit(self, worst: float) -> None:
        self._held += worst

    def release(self, worst: float) -> None:
        self._held -= worst
        self._settled.set()

    @property
    def advice(self) -> str:
        return (
            f"The budget of ${self.limit:g} is reached, with ${self.spent:.4f} spent. "
            "Raise --budget to go on."
        )
