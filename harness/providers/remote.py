"""A model behind HTTP, reached through its provider's SDK."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from typing import Any

import aiohttp

from listbias.errors import InputError
from listbias.harness.models import Model
from listbias.harness.providers import Call, Engine, anthropic_api, faults
from listbias.harness.providers.transport import CALL_HEADER, new_client, new_session
from listbias.records import Json


class Remote(Engine):
    def __init__(self, model: Model) -> None:
        self.api, self._address, self._key = model.provider.api, model.address, _key(model)
        self._sdk = import_module(self.api.NAME)
        self._http = import_module("httpx2" if self.api is anthropic_api else "httpx")

    @property
    def facts(self) -> Json:
        return {"base_url": self._address} if self._address else {}

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with new_session() as connections:
            self._connect(connections)
            yield

    def _connect(self, connections: aiohttp.ClientSession) -> None:
        api, key = self.api, self._key
        options = {
            "api_key": key or "none",
            "base_url": self._address,
            "max_retries": 0,  # the SDK's own retries would hide 429s from the limiter
            "http_client": new_client(self._http, connections, anonymous=not key),
        }
        self.client: Any = (
            self._sdk.AsyncAnthropic(
                **options,
                default_headers={"anthropic-version": anthropic_api.VERSION},
                open_telemetry=False,
            )
            if api is anthropic_api
            else self._sdk.AsyncOpenAI(**options)
        )
        self._url = self._http.URL(str(self.client.base_url).rstrip("/") + api.ROUTE)  # parsed once

    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        # `post` skips the type-walking of `create`, which costs more than all else in a call.
        with self.sorting_faults():
            response = await self.client.post(
                self._url,
                content=call.body.encode(),
                cast_to=self._http.Response,
                options={"headers": {CALL_HEADER: call.key}},
            )
        return self.redact(response.content.decode(errors="replace")), dict(
            response.headers.items()
        )

    @contextmanager
    def sorting_faults(self) -> Iterator[None]:
        try:
            yield
        except self._sdk.APIStatusError as error:
            response = error.response
            body = self.redact(response.text)
            raise faults.classify(response.status_code, response.headers, body) from None
        except self._sdk.APIConnectionError as error:
            cause = error.__cause__
            if isinstance(cause, faults.Fault):
                raise cause from None
            said = self.redact(str(cause) or type(cause).__name__)
            if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                raise faults.Unreachable(
                    f"Nothing answers at {self.client.base_url} ({said}). "
                    "Start the server, or check `base_url`."
                ) from None
            raise faults.Transient(f"The connection broke: {said}.") from None

    def redact(self, text: str) -> str:
        # A placeholder key such as "EMPTY" is no secret, and may be an item.
        return text.replace(self._key, "[redacted]") if self._key and len(self._key) > 7 else text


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
