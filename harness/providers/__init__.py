"""The providers, by the prefix of a model's id."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Protocol

from listbias.harness.exchange import Reply, Request
from listbias.harness.providers import anthropic_api, decisions_api, openai_api, responses_api
from listbias.records import EFFORTS, Json


class Api(Protocol):
    """A wire format: a module with these names."""

    NAME: str
    SDK: str
    ROUTE: str

    def encode(self, request: Request) -> Json: ...
    def decode(self, body: Json) -> Reply: ...
    def respond(self, reply: Reply) -> Json: ...


@dataclass(frozen=True, slots=True)
class Call:
    trial_id: str
    step: int
    request: Request
    body: str  # the JSON to send

    @property
    def key(self) -> str:
        return f"{self.trial_id}-{self.step}"


class Engine(ABC):
    """What answers one model's calls. A session makes it, and keeps it connected."""

    @property
    def facts(self) -> Json:
        """What a run records of where its replies came from."""
        return {}

    def connected(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    @abstractmethod
    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        """The response's body and headers. Raises a `Fault`."""


@dataclass(frozen=True)
class Provider:
    """How its models are reached, and what they can do."""

    api: Api = openai_api
    base_url: str | None = None  # None: the SDK's own
    key_env: str | None = None
    max_temperature: float = 2
    concurrency: int = 256
    max_tokens: int = 512
    max_tokens_key: str = "max_tokens"
    params: Json = field(default_factory=dict)
    in_process: bool = False
    logprobs: bool = True
    tools: bool = True
    enforces: tuple[str, ...] = ("correspondence", "correct_count")  # by its schemas
    efforts: tuple[str, ...] = EFFORTS  # the reasoning efforts that it can be asked for
    effort_field: str = "reasoning_effort"  # where a request gives one; a dot goes into an object
    batches: bool = False
    scoring: bool = False  # it gives the log-probability of any text: it answers a `Score`
    exact: bool = False  # it works out the exact probability of every reply under a schema
    soft_prompts: bool = False  # it trains them, and scores under them
    simulated: bool = False
    metered: bool = False  # its calls may cost money, although it takes no key
    method: str = "plain"  # for `audit`, `fix` and `select`, unless they are given one
    engine: str = "remote:Remote"  # an `Engine` in this package, made from the model
    fingerprint: str | None = None  # a function in this package that identifies a model's files
    needs: tuple[str, ...] = ()  # packages of the `local` extra
    placement: tuple[str, ...] = ()  # keys of `params` that say where it runs, so not in an id
    url_env: str | None = None  # the variable that may hold its address
    shared: bool = True  # False: each customer has an address, so any `base_url` is the service
    routing: Json = field(default_factory=dict)  # sent like `params`, and no part of a trial's id
    max_tools: int | None = None
    banned_enum_chars: str = ""  # characters that its schemas cannot hold
    cuts_prompts: bool = False  # it silently shortens a prompt that is too long for its context
    unreachable_hint: str = ""  # a likely cause, when nothing answers at its address


APIS: dict[str, Api] = {
    api.NAME: api for api in (openai_api, responses_api, anthropic_api, decisions_api)
}

# A server's default samplers would distort a temperature experiment, so presets switch them off.
_NEUTRAL = {"top_p": 1, "top_k": 0, "min_p": 0}

_OPENAI = Provider(max_tokens_key="max_completion_tokens", max_tools=128, banned_enum_chars='"\n')

PROVIDERS = {
    "openai": replace(_OPENAI, key_env="OPENAI_API_KEY", url_env="OPENAI_BASE_URL", batches=True),
    "azure": replace(
        _OPENAI,
        engine="azure:Azure",
        key_env="AZURE_OPENAI_API_KEY",
        url_env="AZURE_OPENAI_ENDPOINT",
        shared=False,
    ),
    "anthropic": Provider(
        anthropic_api,
        key_env="ANTHROPIC_API_KEY",
        url_env="ANTHROPIC_BASE_URL",
        max_temperature=1,
        logprobs=False,
        enforces=(),
        efforts=("low", "medium", "high", "xhigh", "max"),
        effort_field="output_config.effort",
        batches=True,
    ),
    "gemini": Provider(
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_env="GEMINI_API_KEY",
    ),
    "openrouter": Provider(
        base_url="https://openrouter.ai/api/v1",
        key_env="OPENROUTER_API_KEY",
        params=_NEUTRAL | {"repetition_penalty": 1},
        routing={"provider": {"require_parameters": True}},  # else it drops what a host lacks
        effort_field="reasoning.effort",
        logprobs=False,
    ),
    "ollama": Provider(
        base_url="http://127.0.0.1:11434/v1",
        concurrency=4,
        params=_NEUTRAL | {"frequency_penalty": 0, "presence_penalty": 0},
        cuts_prompts=True,
    ),
    "vllm": Provider(
        base_url="http://127.0.0.1:8000/v1",
        params=_NEUTRAL | {"top_k": -1, "repetition_penalty": 1},
        engine="vllm:Vllm",
        scoring=True,
    ),
    "sglang": Provider(
        base_url="http://127.0.0.1:30000/v1",
        params=_NEUTRAL | {"top_k": -1, "repetition_penalty": 1},
        engine="sglang:Sglang",
        scoring=True,
    ),
    "llamacpp": Provider(
        engine="llamacpp:LlamaCpp",
        scoring=True,
        base_url="http://127.0.0.1:8080/v1",
        concurrency=4,
        params=_NEUTRAL | {"repeat_penalty": 1},
        unreachable_hint="llama-server's default port is moving from 8080 to 9931, so try "
        "http://127.0.0.1:9931/v1.",
    ),
    "hf": Provider(
        engine="local.engine:Local",
        fingerprint="local.fingerprints:fingerprint",
        needs=("torch", "transformers", "llguidance"),
        placement=("device",),
        max_temperature=10,
        concurrency=64,
        max_tokens=128,
        in_process=True,
        tools=False,
        efforts=(),
        scoring=True,
        exact=True,
        soft_prompts=True,
        method="json-schema",  # models this small seldom keep to the task without a schema
    ),
    "sim": Provider(
        engine="sim:Simulated",
        simulated=True,
        efforts=(),
        max_temperature=10,
        concurrency=1,
        in_process=True,
        logprobs=False,
    ),
    "python": Provider(
        engine="function:Function",
        concurrency=1,
        in_process=True,
        logprobs=False,
        metered=True,
        efforts=(),
    ),
}
