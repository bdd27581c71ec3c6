"""A model behind HTTP, reached through its provider's SDK."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from typing import Any

import httpx2

from listbias.errors import InputError
from listbias.harness.design.models import Model
from listbias.harness.providers import Call, Engine, anthropic_api, faults, transport
from listbias.harness.providers.redaction import Redactor
from listbias.records import Json


class Remote(Engine):
    def __init__(self, model: Model) -> None:
        self.model, self.api = model, model.wire
        self._key, self._sdk = _read_key(model), import_module(self.api.SDK)
        self.redactor = Redactor(self._key)

    @property
    def facts(self) -> Json:
        return {"base_url": self.model.address}

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # What an SDK finds in the environment is meant for that SDK's own service.
        is_sdk_service = self.model.provider.url_env == f"{self.api.SDK.upper()}_BASE_URL"
        only = None if is_sdk_service and not self.model.base_url else self._credentials(self._key)
        async with transport.new_session(self.model.address) as connections:
            self.client, self._url = self._client(
                api_key=self._key or "none",
                max_retries=0,  # the SDK's own retries would hide 429s from the limiter
                http_client=transport.Client(connections, only),
            )
            # The SDK deep-copies or draws each option that a call leaves out. It sends none.
            unset = dict.fromkeys(("max_retries", "timeout", "post_parser"), self._sdk.NOT_GIVEN)
            self._options = unset | {"params": {}, "idempotency_key": ""}
            transport.proxy(self._url)  # one that cannot work is bad input, and no failed call
            yield

    def _client(self, **options: Any) -> tuple[Any, str]:
        """The SDK's client, and the URL of a call."""
        options["base_url"] = self.model.address
        if self.api is anthropic_api:
            version = {"anthropic-version": anthropic_api.VERSION}
            client = self._sdk.AsyncAnthropic(
                **options, default_headers=version, open_telemetry=False
            )
        else:
            client = self._sdk.AsyncOpenAI(**options)
        return client, str(client.base_url).rstrip("/") + self.api.ROUTE

    def _credentials(self, key: str) -> dict[str, str]:
        header = (
            {"x-api-key": key} if self.api is anthropic_api else {"authorization": f"Bearer {key}"}
        )
        return header if key else {}

    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        # `post` skips the type-walking of `create`, which costs more than all else in a call.
        with self.classifying_faults():
            try:
                response = await self.client.post(
                    self._url,
                    content=call.body.encode(),
                    cast_to=httpx2.Response,
                    options=self._options | {"headers": {transport.CALL_HEADER: call.key}},
                )
            except self._sdk.APIStatusError as error:
                response = error.response
                if not isinstance(
                    self._classify_response(response), faults.Filtered
                ):  # which is a reply
                    raise
        text = self.redactor.reply(response.content.decode(errors="replace"), call.body)
        return text, dict(response.headers.items())

    @contextmanager
    def classifying_faults(self) -> Iterator[None]:
        try:
            yield
        except faults.Fault as fault:  # a rejected batch quotes the provider
            fault.args = (self.redactor.error(str(fault)),)
            raise
        except self._sdk.APIStatusError as error:
            raise self._classify_response(error.response) from None
        except self._sdk.APIConnectionError as error:
            cause = error.__cause__
            if isinstance(cause, faults.Fault):
                raise cause from None
            said = self.redactor.error(str(cause))
            if isinstance(cause, httpx2.ProxyError):
                raise faults.Unreachable(
                    f"The proxy failed ({said}). Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY."
                ) from None
            if isinstance(cause, httpx2.ConnectError):
                hint = self.model.provider.unreachable_hint
                remedy = f"Start the server, or check `base_url`. {hint}"
                raise faults.Unreachable(
                    f"Nothing answers at {self.client.base_url} ({said}). {remedy.rstrip()}"
                ) from None
            raise faults.Transient(f"The connection broke: {said}.") from None

    def _classify_response(self, response: httpx2.Response) -> faults.Fault:
        body = self.redactor.error(response.text)
        fault = faults.classify(response.status_code, response.headers, body)
        if isinstance(fault, faults.Unauthorised):
            remedy = f"Check the API key in {self.model.key_env}, and its access to this model."
            unsent = "Check the API key: none is sent here unless `api_key_env` names its variable."
            fault.args = (f"{fault} {remedy if self._key else unsent}",)
        elif fault.status == 404 and self.model.api != "chat":
            remedy = f"If the server has no {self.model.api.title()} API, take out `api`."
            fault.args = (f"{fault} {remedy}",)
        return fault


def _read_key(model: Model) -> str:
    name = model.key_env
    key = os.environ.get(name or "", "").strip()
    if not key and (model.api_key_env or (name and not model.base_url)):
        raise InputError(f"{model.label} needs a key, and {name} is not set. Export it first.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds characters that no key has. Copy the key again.")
    if len(key) > 15 and key in f"{model.address} {model.params}":
        raise InputError(
            f"The address or `params` of {model.label} hold the key in {name}, and they are "
            "saved with the run. Take it out."
        )
    return key
