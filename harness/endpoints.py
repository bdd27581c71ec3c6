"""Turn the models of an experiment into callers."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import anyio

from listbias.errors import InputError
from listbias.harness.experiment import Model, Price
from listbias.harness.providers import Api
from listbias.harness.providers.sim import Simulated
from listbias.harness.running.caller import Caller
from listbias.harness.running.limiter import Limiter
from listbias.harness.running.money import Budget, price_of
from listbias.records import Json


@dataclass(frozen=True)
class Access:
    """How a model is reached: an engine in this process, or a URL and a key."""

    model: Model
    price: Price | None
    engine: Any = None
    base_url: str | None = None
    key: str | None = field(default=None, repr=False)


def check(model: Model) -> None:
    """Fail on a missing key or extra, before anything slow or costly begins."""
    if model.kind == "hf":
        if missing := [n for n in ("torch", "transformers", "llguidance") if not find_spec(n)]:
            raise InputError(
                f"{model.id} needs {missing[0]}, from the `local` extra. "
                'In your clone of listbias, run: pip install ".[local]"'
            )
    elif model.kind == "sim":
        Simulated(model.name, model.params)
    elif model.kind == "python":
        raise InputError(f"{model.id} is a Python function. Pass the function as `model`.")
    else:
        _key(model)


def access(model: Model, batch: bool = False, engine: Any = None) -> Access:
    if engine:
        return Access(model, price_of(model), engine)
    check(model)
    if model.kind == "hf":
        from listbias.harness.providers.local.engine import Local

        return Access(model, price_of(model), Local(model.name, model.params))
    if model.kind == "sim":
        return Access(model, price_of(model), Simulated(model.name, model.params))
    url = model.base_url or model.provider.base_url
    return Access(model, price_of(model, batch), base_url=url, key=_key(model))


def replayed(model: Model, url: str) -> Access:
    """The same model at the mock endpoint: no key, no weights, no limit, no cost."""
    quick = model.model_copy(update={"rpm": None, "tpm": None, "concurrency": 32})
    return Access(quick, Price(input=0, output=0), base_url=base_url(url, model.provider.api))


def base_url(root: str, api: Api) -> str:
    return root if api.ROUTE.startswith("/v1") else f"{root}/v1"


@asynccontextmanager
async def connected(
    accesses: list[Access], budget: Budget, save: Callable[[Json], None]
) -> AsyncIterator[Mapping[str, Caller]]:
    """A caller for each label. Labels that share an endpoint and a model share a limiter."""
    callers, limiters = {}, dict[object, Limiter]()
    async with AsyncExitStack() as stack:
        engines = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(engines.cancel_scope.cancel)
        for way in accesses:
            model, endpoint = way.model, way.engine
            if endpoint is None:
                from listbias.harness.providers import remote, transport

                session = await stack.enter_async_context(transport.new_session())
                endpoint = remote.Remote(model.provider.api, way.base_url, way.key, session)
            elif hasattr(endpoint, "serve"):
                engines.start_soon(endpoint.serve)
            limits = concurrency(model), model.rpm, model.tpm
            place = (way.engine, way.base_url, way.key, model.id, limits)
            limiter = limiters.setdefault(place, Limiter(*limits, warm=bool(way.engine)))
            callers[model.label] = Caller(model, endpoint, limiter, way.price, budget, save)
        try:
            yield callers
        except Exception as error:  # raised below, so that no task group wraps it
            failure = error
        else:
            return
    raise failure


def concurrency(model: Model) -> int:
    return model.concurrency or model.provider.concurrency


def _key(model: Model) -> str | None:
    """A model at its own `base_url` gets no key unless `api_key_env` names one."""
    name = model.api_key_env or (None if model.base_url else model.provider.key_env)
    if not name:
        return None
    key = os.environ.get(name, "").strip()
    if not key:
        raise InputError(f"{model.label} needs a key, and {name} is not set. Export it first.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds characters that no key has. Copy the key again.")
    return key
