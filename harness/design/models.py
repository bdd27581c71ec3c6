"""A model of an experiment: which one it is, how it is reached, and what each request carries."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from listbias.errors import InputError, unknown
from listbias.harness.design.settings import Amount, Count, Section, Temperatures
from listbias.harness.exchange import Request
from listbias.harness.providers import (
    PROVIDERS,
    Api,
    Provider,
    decisions_api,
    openai_api,
    responses_api,
)
from listbias.records import DEFAULTS, EFFORTS, Json, Readout

_RESERVED = (
    "model messages system temperature max_tokens max_completion_tokens stream n "
    "response_format tools tool_choice input max_output_tokens questions"
).split()
_SECRET_NAME = re.compile(
    "(api|access|subscription).?key|authorization|secret|password|credential|headers"
    r"|(\b|(access|api|auth|bearer|hf|session)_?)token$|\bkey$",
    re.IGNORECASE,
)
# Each way in which `params` can set how much a model reasons.
_EFFORT_PARAM = re.compile(r"(effort|thinking_(level|budget)|reasoning\.max_tokens)$")
_SECRET_VALUE = re.compile(r"(Bearer |sk-|hf_|AIza)\S{12}")
_OPENAI_WIRES: dict[str, Api] = {"responses": responses_api, "decisions": decisions_api}
# What the Decisions API can do, whichever provider serves it.
_DECISIONS: Json = {
    "params": {},
    "routing": {},
    "logprobs": True,
    "tools": False,
    "efforts": (),
    "batches": False,
    "scoring": False,
    "method": "plain",
}


class Price(Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)


class Model(Section):
    id: str
    label: str = ""
    base_url: str | None = None
    api_key_env: str | None = None
    temperatures: Temperatures | None = None
    max_tokens: Count | None = None
    concurrency: Annotated[Count, Field(le=4096)] | None = None
    rpm: Amount | None = None
    tpm: Amount | None = None
    timeout: Amount = 120.0
    attempts: Count = 12
    logprobs: bool = True
    price: Price | None = None
    params: dict[str, JsonValue] = {}
    api: Literal["chat", "responses", "decisions"] = "chat"
    tool_choice: Literal["required", "auto"] = "required"

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    @property
    def provider(self) -> Provider:
        provider = PROVIDERS[self.id.partition("/")[0]]
        return replace(provider, **_DECISIONS) if self.api == "decisions" else provider

    @property
    def price_id(self) -> str:
        """As genai-prices lists it. Decisions have prices of their own."""
        return self.id.replace("/", "-decisions/", 1) if self.api == "decisions" else self.id

    @property
    def wire(self) -> Api:
        return _OPENAI_WIRES.get(self.api) or self.provider.api

    @property
    def address(self) -> str | None:
        """Where its calls go. None: to the SDK's own address, or to no server."""
        variable = None if self.base_url else self.provider.url_env
        if variable and (url := os.environ.get(variable, "").strip()):
            try:
                return _checked_url(url)
            except ValueError as error:
                raise InputError(f"{variable}: {error}") from None
        return self.base_url or self.provider.base_url

    @property
    def readout(self) -> Readout:
        if self.provider.scoring and self.api == "chat":  # the format that scores are saved in
            return "scores"
        return "logprobs" if self.provider.logprobs and self.logprobs else "text"

    @property
    def is_function(self) -> bool:
        return self.id.startswith("python/")

    @property
    def hosted(self) -> bool:
        """Whether it is its provider's paid service, and no other server that speaks the API."""
        return bool(self.provider.key_env and not (self.base_url and self.provider.shared))

    @property
    def key_env(self) -> str | None:
        return self.api_key_env or (self.provider.key_env if self.hosted else None)

    @property
    def max_in_flight(self) -> int:
        return self.concurrency or self.provider.concurrency

    @property
    def fields(self) -> Json:
        """What each request carries, besides its prompt and temperature."""
        limit = {} if self.api == "decisions" else {self.max_tokens_key: self.max_reply_tokens}
        return {"model": self.name} | limit | self.provider.params | self.own_fields

    @property
    def max_tokens_key(self) -> str:
        return "max_output_tokens" if self.api == "responses" else self.provider.max_tokens_key

    @property
    def own_fields(self) -> Json:
        """Those that the user has set in `params`."""
        given: Json = dict(self.params)
        for key in self.provider.placement:
            given.pop(key, None)
        if self.api == "responses" and (effort := given.pop("reasoning_effort", None)):
            given["reasoning"] = {"effort": effort} | given.get("reasoning", {})
        return given

    @property
    def settings(self) -> Json:
        """The settings that affect an answer. Defaults are left out, to keep stored trial ids."""
        return self.model_dump(include={"api", "tool_choice"}, exclude_defaults=True) | self.fields

    @property
    def max_reply_tokens(self) -> int:
        return self.max_tokens or self.provider.max_tokens

    def effort_fields(self, effort: str) -> Json:
        """What a request carries to ask for this reasoning effort."""
        if effort == DEFAULTS["effort"]:
            return {}
        path = "reasoning.effort" if self.api == "responses" else self.provider.effort_field
        outer, _, inner = path.partition(".")
        return {outer: {inner: effort} if inner else effort}

    def check_method(self, name: str, requests: Sequence[Request]) -> None:
        """Refuse a method whose requests its API cannot carry."""
        for request in requests if self.api == "decisions" else ():
            if request.body is None:
                decisions_api.check(request, repr(name))

    def check_temperature(self, temperature: float | None) -> None:
        if temperature is None:
            return
        if self.api == "decisions":
            raise InputError(
                f"The Decisions API takes no temperature. Leave it out, or give {self.label} "
                '`temperatures = ["default"]`.'
            )
        if temperature > (limit := self.provider.max_temperature):
            raise InputError(
                f"{self.label} takes temperatures from 0 to {limit:g}, not {temperature:g}. "
                "Give that model its own `temperatures`."
            )

    def check_effort(self, effort: str) -> None:
        if effort == DEFAULTS["effort"]:
            return
        if effort not in EFFORTS:
            raise unknown("effort", effort, [*EFFORTS, DEFAULTS["effort"]])
        if not self.provider.efforts:
            raise InputError(
                f"{self.id} has no reasoning effort to set. Run it without `efforts`, which may be "
                "into the same folder."
            )
        if effort not in self.provider.efforts:
            raise InputError(
                f"{self.id} takes the efforts {', '.join(self.provider.efforts)}, and not "
                f"{effort!r}. Take that one out of `efforts`."
            )
        for path, _ in _leaves(self.params, "params"):
            if _EFFORT_PARAM.search(path):
                raise InputError(
                    f"Both `efforts` and `{path}` set the reasoning effort of {self.label}. "
                    "Keep one."
                )

    @model_validator(mode="before")
    @classmethod
    def _default_label(cls, given: Any) -> Any:
        if callable(given):
            raise ValueError("only `audit`, `fix` and `select` take a function; give a model's id")
        given = {"id": given} if isinstance(given, str) else given
        if isinstance(given, dict) and not given.get("label"):
            return given | {"label": str(given.get("id"))}
        return given

    @field_validator("id")
    @classmethod
    def _has_provider(cls, given: str) -> str:
        kind, _, name = given.partition("/")
        if not name:
            raise InputError(f"Write {given!r} as PROVIDER/NAME, as in 'openai/{kind}'.")
        if kind not in PROVIDERS:
            raise unknown("provider", kind, PROVIDERS)
        return given

    @field_validator("base_url")
    @classmethod
    def _check_base_url(cls, given: str | None) -> str | None:
        return _checked_url(given) if given else given

    @field_validator("api_key_env")
    @classmethod
    def _check_variable_name(cls, given: str | None) -> str | None:
        if given is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[A-Za-z_]\w{0,23}", given):
            raise InputError("Give the name of an environment variable, not the key itself.")
        return given

    @field_validator("params")
    @classmethod
    def _check_params(cls, given: Json) -> Json:
        for key in given:
            if key in _RESERVED:
                raise InputError(f"listbias sets {key!r} itself. Take it out of `params`.")
        for path, value in _leaves(given, "params"):
            if isinstance(value, str) and (_SECRET_NAME.search(path) or _SECRET_VALUE.match(value)):
                raise InputError(
                    f"{path} looks like a key, and keys do not belong in files. Use `api_key_env`."
                )
        return given

    @model_validator(mode="after")
    def _check_api(self) -> Self:
        if self.api != "chat" and (self.provider.api is not openai_api or self.provider.in_process):
            raise InputError(f"{self.id} has no {self.api.title()} API. Take out `api`.")
        if self.api == "decisions" and self.max_tokens:
            raise InputError("The Decisions API writes no text. Take out `max_tokens`.")
        if self.provider.shared and "?" in (self.base_url or ""):
            raise InputError(f"An `api-version` is for Azure. Write the id as 'azure/{self.name}'.")
        return self


def is_loopback(url: str) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127\.[\d.]+", urlsplit(url).hostname or ""))


def _checked_url(given: str) -> str:
    try:
        url = urlsplit(given)
        whole = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:  # its message may quote a password
        whole = False
    if not whole:
        raise InputError("Give a whole URL, as in http://127.0.0.1:8000/v1.")
    if "@" in url.netloc or url.fragment or not re.fullmatch(r"(api-version=[\w-]+)?", url.query):
        raise InputError("It is saved with the run, so take out its credentials or query.")
    return given


def _leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    """Each plain value within nested dicts and lists, after the keys that lead to it."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, f"{path}.{key}")
    else:
        yield path, value
