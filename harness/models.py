"""A model of an experiment: which one it is, how it is reached, and what each request carries."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from listbias.errors import InputError, unknown
from listbias.harness.providers import PROVIDERS, Provider
from listbias.harness.settings import Amount, Count, Section, Temperatures
from listbias.records import Json

_RESERVED = (
    "model messages system temperature max_tokens max_completion_tokens stream n "
    "response_format tools tool_choice"
).split()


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

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.id.partition("/")[0]]

    @property
    def address(self) -> str | None:
        """Where its calls go. None: to the SDK's own address, or to no server."""
        return self.base_url or self.provider.base_url

    @property
    def most_in_flight(self) -> int:
        return self.concurrency or self.provider.concurrency

    @property
    def settings(self) -> Json:
        """What each request carries, besides its prompt and temperature."""
        cap = {self.provider.max_tokens_key: self.longest_reply}
        return {"model": self.name} | cap | self.provider.params | self.params

    @property
    def longest_reply(self) -> int:
        return self.max_tokens or self.provider.max_tokens

    @model_validator(mode="before")
    @classmethod
    def _labelled(cls, given: Any) -> Any:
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
    def _is_bare_url(cls, given: str | None) -> str | None:
        url = urlsplit(given or "http://none")
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise InputError("Give a whole URL, as in http://127.0.0.1:8000/v1.")
        if url.username or url.password or url.query:
            raise InputError("It is saved with the run, so take out its credentials or query.")
        return given

    @field_validator("api_key_env")
    @classmethod
    def _is_variable(cls, given: str | None) -> str | None:
        if given is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[A-Za-z_]\w{0,23}", given):
            raise InputError("Give the name of an environment variable, not the key itself.")
        return given

    @field_validator("params")
    @classmethod
    def _leaves_ours(cls, given: Json) -> Json:
        for key in given:
            if key in _RESERVED:
                raise InputError(f"listbias sets {key!r} itself. Take it out of `params`.")
            if key.lower().replace("-", "_") in ("api_key", "authorization", "x_api_key"):
                raise InputError("Keys do not belong in files. Use `api_key_env`.")
        return given
