"""What calls need and share: an event loop, engines, connections, limiters and the budget."""

import atexit
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Self

from listbias.errors import InputError
from listbias.harness.design.models import Model, Price
from listbias.harness.providers import Engine
from listbias.harness.providers.function import Choose, Function
from listbias.harness.running.caller import Caller, Endpoint
from listbias.harness.running.cut_prompts import CutPromptDetector
from listbias.harness.running.dropped_params import DroppedParams
from listbias.harness.running.limiter import Limiter
from listbias.harness.running.money import Budget, price_of
from listbias.harness.running.threads import LoopThread


class Session:
    """The loop has a thread of its own, so that a notebook's running loop is no obstacle."""

    def __init__(
        self,
        budget: float | None = None,
        *,
        yes: bool = False,
        batch: bool = False,
        progress: bool = True,
        functions: Mapping[str, Choose] | None = None,  # the user's own choosers, by label
    ) -> None:
        self.budget, self.yes, self.batch, self.progress = Budget(budget), yes, batch, progress
        self._functions = functions or {}
        self._endpoints: dict[object, Endpoint] = {}
        self._limiters: dict[object, Limiter] = {}
        self._mocks: dict[Path, str] = {}
        self._stack = ExitStack()
        self.close = self._stack.close
        loop = LoopThread()
        self._stack.callback(loop.close)
        self.portal = loop.portal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def caller(self, model: Model, replay: Path | None = None, on_demand: bool = False) -> Caller:
        """Labels that share an endpoint and a model share its connections and its limiter.

        A run starts slowly, and speeds up as replies come. A program is waiting for `on_demand`
        calls, so they may use the model's whole `concurrency` at once.
        """
        model = self._at_replay_server(model, replay) if replay else model
        endpoint = model.id, model.address, model.api_key_env
        if (key := (endpoint, model.api, json.dumps(model.params))) not in self._endpoints:
            engine = self._make_engine(model, "remote:Remote" if replay else model.provider.engine)
            self._connect(engine, model.provider.in_process)
            context = (
                None
                if replay or model.provider.in_process
                else CutPromptDetector(model.provider.cuts_prompts)
            )
            self._endpoints[key] = Endpoint(engine, DroppedParams(model), context)
        limits = model.max_in_flight, model.rpm, model.tpm, on_demand or model.provider.in_process
        if (endpoint, limits) not in self._limiters:
            self._limiters[endpoint, limits] = self.portal.call(Limiter, *limits)
        limiter, price = self._limiters[endpoint, limits], price_of(model, self.batch)
        return Caller(model, self._endpoints[key], limiter, price, self.budget)

    def _connect(self, engine: Engine, in_process: bool) -> None:
        connection = self._stack.enter_context(ExitStack())
        connection.enter_context(self.portal.wrap_async_context_manager(engine.connected()))
        if in_process:  # Python aborts if it exits while a daemon thread is within torch
            at_exit = atexit.register(partial(_close_unless_forked, os.getpid(), connection))
            self._stack.callback(atexit.unregister, at_exit)

    def _make_engine(self, model: Model, name: str) -> Engine:
        if name == model.provider.engine:
            if model.label in self._functions:
                return Function(model, self._functions[model.label])
            if missing := [package for package in model.provider.needs if not find_spec(package)]:
                raise InputError(
                    f"{model.id} needs {missing[0]}, from the `local` extra. "
                    'In your clone of listbias, run: pip install ".[local]"'
                )
        engine: Engine = resolve_name(f"listbias.harness.providers.{name}")(model)
        return engine

    def _at_replay_server(self, model: Model, recording: Path) -> Model:
        """The same model at the mock endpoint: no key, no weights, no limit, no cost."""
        from listbias.harness.mock.replay import Recording
        from listbias.harness.mock.server import Server

        if recording not in self._mocks:
            self._mocks[recording] = self._stack.enter_context(Server(Recording(recording))).url
        url = self._mocks[recording]
        if not model.wire.ROUTE.startswith("/v1"):
            url += "/v1"
        free = {"api_key_env": None, "rpm": None, "tpm": None, "price": Price(input=0, output=0)}
        return model.model_copy(update=free | {"base_url": url, "concurrency": 32})


def _close_unless_forked(pid: int, connection: ExitStack) -> None:
    """A forked child has a copy of the connection, but not the thread that would close it."""
    if os.getpid() == pid:
        connection.close()
